"""File names such as logs/%x-%j.out."""

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

NO_TASK = "4294967294"  # What Slurm puts for %a outside an array.
_WIDEST = 10
_NUMBERS = "AaJjnt"
_IN_A_SCRIPT = {
    "A": "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
    "a": f"${{SLURM_ARRAY_TASK_ID:-{NO_TASK}}}",
    "J": "${SLURM_JOB_ID}",
    "j": "${SLURM_JOB_ID}",
    "N": "${SLURMD_NODENAME}",
    "n": "0",
    "s": "batch",
    "t": "0",
    "u": "${SLURM_JOB_USER}",
    "x": "${SLURM_JOB_NAME}",
}


class _Field(NamedTuple):
    letter: str
    width: int


def for_the_shell(pattern: str) -> str:
    """One word, which the job expands as it starts."""
    return "".join(shlex.quote(each) if isinstance(each, str) else _shell_word(each) for each in _pieces(pattern))


def for_a_task(pattern: str, variables: Mapping[str, str]) -> str:
    job, step = variables["SLURM_JOB_ID"], variables["SLURM_STEP_ID"]
    values = {
        "A": variables.get("SLURM_ARRAY_JOB_ID", job),
        "a": variables.get("SLURM_ARRAY_TASK_ID", NO_TASK),
        "J": f"{job}.{step}",
        "j": job,
        "N": variables["SLURMD_NODENAME"],
        "n": variables["SLURM_NODEID"],
        "s": step,
        "t": variables["SLURM_PROCID"],
        "u": variables["SLURM_JOB_USER"],
        "x": variables["SLURM_JOB_NAME"],
    }
    return "".join(
        each if isinstance(each, str) else values[each.letter].zfill(each.width) for each in _pieces(pattern)
    )


def _pieces(pattern: str) -> Iterator[str | _Field]:
    if pattern.lower() == "none":
        yield "/dev/null"
    elif "\\" in pattern:  # Slurm's way to turn all of them off.
        yield pattern.replace("\\", "")
    else:
        for piece in re.finditer(r"%([0-9]{0,4})([AaJjNnstux])|(%%)|.[^%]*", pattern, re.DOTALL):
            if letter := piece[2]:
                yield _Field(letter, min(int(piece[1] or 0), _WIDEST) if letter in _NUMBERS else 0)
            else:
                yield "%" if piece[3] else piece[0]


def _shell_word(field: _Field) -> str:
    value = f'"{_IN_A_SCRIPT[field.letter]}"'
    return f'"$(printf %0{field.width}d {value})"' if field.width else value
