"""Turns what pydantic found wrong into sentences that hold the fix."""

from collections.abc import Callable, Iterable, Mapping
from graphlib import CycleError
from typing import Any, NamedTuple

from dibs.core.reasons import suggestion_among
from dibs.documents.fields import tidy_key

Path = tuple[str | int, ...]

LONGEST_MESSAGE = 600

_EXPECTED = {
    "model_type": "keys with values, such as {key: value}",
    "model_attributes_type": "keys with values, such as {key: value}",
    "dict_type": "keys with values, such as {key: value}",
    "list_type": "a list, such as [a, b]",
    "string_type": "text",
}


class Problem(NamedTuple):
    path: Path
    message: str

    @property
    def field(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.path else self.message


def cycle_problem(error: CycleError, path_of: Callable[[str], Path]) -> Problem:
    cycle = error.args[1][::-1]
    message = f"This makes a cycle: {' after '.join(cycle)}. Leave one of these dependencies out."
    return Problem((*path_of(cycle[0]), "after"), message)


def shortened(message: str) -> str:
    """The middle goes, which is where a long value is quoted. The end holds the fix."""
    half = LONGEST_MESSAGE // 2
    return message if len(message) <= LONGEST_MESSAGE else f"{message[:half]} ... {message[-half:]}"


def problems_in(errors: Iterable[Mapping[str, Any]]) -> list[Problem]:
    return list(map(problem_in, errors))


def problem_in(error: Mapping[str, Any]) -> Problem:
    """Never quotes pydantic's `input`, which may hold a job's environment."""
    path, kind = tuple(part for part in error["loc"] if part != "[key]"), error["type"]
    if kind == "unknown_key":
        key = error["ctx"]["key"]
        return Problem((*path, tidy_key(key)), _unknown_key(str(key), error["ctx"]["known"]))
    if kind == "repeated_key":
        return Problem((*path, error["ctx"]["key"]), "It is given twice. Keep one.")
    if kind == "value_error":
        return Problem(path, str(error["ctx"]["error"]))
    if kind == "missing":
        return Problem(path, "It is missing, and has no default.")
    if kind == "too_long":
        return Problem(path, f"There may be at most {error['ctx']['max_length']} of these.")
    if kind in _EXPECTED:
        return Problem(path, f"This must be {_EXPECTED[kind]}.")
    return Problem(path, f"{error['msg']}.")


def _unknown_key(key: str, known: list[str]) -> str:
    if key[:1].isdigit():
        return f"The comma before {key!r} has split a number. Use a point for decimals and nothing between thousands."
    if ":" in key:
        return f"{key!r} needs a space after the colon."
    if tidy_key(key) == "resources" and "cpu" in known:
        return "There is no such key. Give cpu, memory and gpu by themselves, one level up."
    return f"There is no such key. {suggestion_among(tidy_key(key), known, 'keys')}"
