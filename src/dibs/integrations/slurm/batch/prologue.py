"""The command and the environment of a job that sets the scene as Slurm would, and then becomes its script.

The script and the shell code both travel in the environment, so that the command stays short enough to list and read.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dibs.client.calls import surroundings
from dibs.core.text.units import parse_signal
from dibs.integrations.slurm import ids, links
from dibs.integrations.slurm.batch.flags import Given
from dibs.integrations.slurm.batch.patterns import for_the_shell
from dibs.integrations.slurm.batch.script import Script
from dibs.integrations.slurm.batch.terms import Request
from dibs.integrations.slurm.batch.variables import exported, job_variables, without_outer_job
from dibs.integrations.slurm.dispatch import COMMANDS

_CHUNK = 30_000  # Characters. Linux takes 128 KiB in one variable.
_USUAL_LEAD = 60
_PORTS = range(20_000, 31_000)  # With a gang's ranks added, still below those that Linux deals out.
_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_LOGIN_SHELL = re.compile(r"\b(ba|da|k|z)?sh\s(.*\s)?(-[a-z]*l[a-z]*|--login)(\s|$)")
_PATH_AGAIN = 'PATH="${DIBS_SLURM_FOLDER:+$DIBS_SLURM_FOLDER:}$PATH"; '


class Launch(NamedTuple):
    command: list[str]
    environment: dict[str, str]


class _Alarm(NamedTuple):
    to_script: bool
    number: int
    lead: int


def for_script(
    given: Given, request: Request, script: Script, shown: Sequence[str], arguments: Sequence[str]
) -> Launch:
    """`shown` stands before the script's arguments in the command, for whoever looks at the job."""
    text = _keeping_path(script)
    chunks = {f"DIBS_SLURM_SCRIPT_{start}": text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)}
    lines = [
        "dibs_write slurm_script " + " ".join(f'"${name}"' for name in chunks),
        f"unset {' '.join(chunks)}; shift {len(shown)}",
        *_redirections(given),
        f"dibs_note_a_stop {int(request.time_limit or 0)}",
        f'set -- {shlex.join(script.interpreter)} "$DIBS_SLURM_FOLDER/slurm_script" "$@"',
    ]
    return _launch(given, request, ["sbatch", *shown, *arguments], lines, chunks | {"ENVIRONMENT": "BATCH"})


def for_step(given: Given, request: Request, arguments: Sequence[str]) -> Launch:
    """A job that is one srun with these arguments."""
    return _launch(given, request, ["srun", *arguments], ['set -- "$DIBS_SLURM_FOLDER/srun" "$@"'], {})


def parse_open_mode(text: str) -> str:
    if not (mode := text.strip().lower()) or not any(each.startswith(mode) for each in ("a", "append", "truncate")):
        raise ValueError(f"{text!r} is neither append nor truncate.")
    return mode[0]


def _launch(given: Given, request: Request, words: list[str], lines: list[str], own: Mapping[str, str]) -> Launch:
    users = without_outer_job(exported(given, surroundings(None, None)["environment"]))
    # sh drops a variable whose name it cannot spell, such as that of the bash function `module`.
    odd = [f"{name}={value}" for name, value in users.items() if not _SHELL_NAME.fullmatch(name)]
    carriers = {f"DIBS_SLURM_ODD_{place}": each for place, each in enumerate(odd)}
    mode = given.read("open-mode", parse_open_mode)
    code = [
        Path(__file__).with_suffix(".sh").read_text(),
        f"dibs_first_number={ids.numeric('0_0')} dibs_tasks_to_a_job={ids.HIGHEST_TASK + 1}",
        f"export SLURM_OPEN_MODE={mode or 't'}",
        *([] if mode else ['[ "$DIBS_ATTEMPT" = 1 ] || SLURM_OPEN_MODE=a']),
        "dibs_identify; unset DIBS_SLURM_PROLOGUE",
        *_meeting(request),
        "dibs_make_folder",
        *(f"dibs_write {name} {shlex.quote(links.text_of(name))}" for name in COMMANDS),
        *lines,
        'chmod 700 "$DIBS_SLURM_FOLDER"/*',
        *_alarm(given, request),
        *(f'set -- "${name}" "$@"; unset {name}' for name in carriers),
        'exec env -- "$@"',
    ]
    ours = {"DIBS_SLURM_PROLOGUE": "\n".join(code), "DIBS_SLURM_SHAPE": json.dumps(request.shape)}
    if len(request.shape.tasks) > 1:
        ours["DIBS_SLURM_MEETING"] = f"{_PORTS[int.from_bytes(os.urandom(2)) % len(_PORTS)]} {os.urandom(16).hex()}"
    environment = {name: value for name, value in users.items() if _SHELL_NAME.fullmatch(name)}
    environment |= {**job_variables(given, request), **carriers, **own, **ours}
    return Launch(["sh", "-c", 'eval "${DIBS_SLURM_PROLOGUE:?}"', *words], environment)


def _keeping_path(script: Script) -> str:
    """A login shell may set PATH afresh. Ours goes back in front of the first command, so that no line moves."""
    lines, first = script.text.split("\n"), script.header_length
    if _LOGIN_SHELL.search(" ".join(script.interpreter)) and first < len(lines):
        lines[first] = _PATH_AGAIN + lines[first].removeprefix(_PATH_AGAIN)
    return "\n".join(lines)


def _redirections(given: Given) -> Iterator[str]:
    """Both files are opened for appending, so they may be the same one, and the tasks of an array may share it."""
    output, source = for_the_shell(given["output"]), for_the_shell(given.get("input") or "none")
    errors = for_the_shell(given.get("error") or given["output"])
    yield f"dibs_check_input {source}"
    yield f"dibs_prepare output {output}"
    if errors != output:
        yield f"dibs_prepare errors {errors}"
    yield f"exec <{source} >>{output} 2>>{errors}"


def _meeting(request: Request) -> Iterator[str]:
    """The other nodes of a gang only serve the first one's steps."""
    if len(request.shape.tasks) > 1:
        meet = shlex.join(links.python_running("dibs.integrations.slurm.steps.gang"))
        yield f'[ "$DIBS_RANK" = 0 ] || exec {meet}'
        yield f"{meet} || exit"


def _alarm(given: Given, request: Request) -> Iterator[str]:
    if (alarm := given.read("signal", _parse_alarm)) and (limit := request.time_limit):
        delay = limit - alarm.lead if limit > alarm.lead else limit / 2  # Not before it has set its handler.
        yield f"dibs_warn_{'script' if alarm.to_script else 'tasks'} {alarm.number} {int(delay)}"


def _parse_alarm(text: str) -> _Alarm:
    if not (match := re.fullmatch(r"(?:([RB]{1,2}):)?(\w+)(?:@([0-9]{1,5}))?", text.strip().upper())):
        raise ValueError(f"{text!r} is not a signal and a time. Write it like USR1@120 or B:USR1@120.")
    return _Alarm("B" in (match[1] or ""), parse_signal(match[2]).value, int(match[3] or _USUAL_LEAD))
