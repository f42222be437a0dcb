"""The script that a task runs: the supervisor, and a user's words quoted so that neither sh nor Nomad reads them."""

import math
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files

from dibs.backends.contract import HealthCommand, Program

# What supervisor.sh takes each signal to mean.
GO, ASK_TO_STOP, KILL_ALL, EVICT = "SIGWINCH", "SIGPROF", "SIGXCPU", "SIGSYS"
TRAILER = b"\x1e[dibs: end]"  # Nomad copies output some time after a task has ended. This shows that it all has been.

PART_LENGTH = 30_000  # In characters. Linux takes at most 128 KiB in one variable.

_SUPERVISOR = re.sub(r"(?m)^ *(#.*\n|\n)?", "", files(__package__).joinpath("supervisor.sh").read_text())
_EXPORTABLE = re.compile(r"(?!(E?UID|PPID|SHELLOPTS|BASH\w*|OPTIND|RANDOM|LINENO|_)$)[A-Za-z_][A-Za-z0-9_]*")


def quote(text: str) -> str:
    """Nomad would fill in `${name}` even here, and its JSON cannot carry bytes that are not UTF-8."""
    inner = text.replace("'", "'\\''").replace("${", "$''{")
    return "'" + re.sub("[\udc80-\udcff]", lambda byte: f"'\"$(printf '\\{ord(byte[0]) & 0xFF:o}')\"'", inner) + "'"


def script_for(
    user: str,
    program: Program,
    from_node: Mapping[str, str],
    *,
    grace: float,
    observed: bool = False,
    health: HealthCommand | None = None,
) -> str:
    """`from_node` has the variables whose values are shell words, which only the node can fill in."""
    variables = {name: value for name, value in program.environment.items() if name != "PWD"}
    # A command line is for all to see, so env is given only what a shell cannot export.
    exported = [quote(f"{name}={value}") for name, value in variables.items() if _EXPORTABLE.fullmatch(name)]
    odd = " ".join(quote(f"{name}={value}") for name, value in variables.items() if not _EXPORTABLE.fullmatch(name))
    lines = [
        f"user={quote(user)} directory={quote(program.directory)} trailer={quote(TRAILER.decode())}",
        f"grace={math.ceil(grace)} observed={'1' if observed else ''}",
        f"health_interval={health.interval if health else ''}",
        "set_variables() {",
        *(f"{name}={word}; export {name}" for name, word in from_node.items()),
        f"export PWD {' '.join(exported)}; }}",
        f"run_command() {{ launch {odd} {_words(program.command)}; }}",
    ]
    if health:
        lines.append(f'run_health() {{ launch {odd} "$timeout" -s KILL {health.timeout:g} {_words(health.command)}; }}')
    return _SUPERVISOR + "\n".join([*lines, "supervise"])


def packed(script: str) -> tuple[list[str], dict[str, str]]:
    """A command, and the variables that carry the script to it."""
    starts = range(0, len(script), PART_LENGTH)
    parts = {f"DIBS_SCRIPT_{number}": script[start : start + PART_LENGTH] for number, start in enumerate(starts)}
    return ["/bin/sh", "-c", f'eval "unset {" ".join(parts)}; ${"$".join(parts)}"', "dibs"], parts


def _words(command: Sequence[str]) -> str:
    """env would take a program with "=" in its name for one more variable."""
    return " ".join(map(quote, ["/bin/sh", "-c", 'exec "$@"', "sh", *command] if "=" in command[0] else command))
