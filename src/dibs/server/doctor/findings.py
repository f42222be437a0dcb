"""What a check has found."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

from typing_extensions import TypedDict

T = TypeVar("T")

MOST_OF_A_KIND = 10


class Finding(TypedDict):
    """A `problem` stops work or puts it at risk. A `warning` may be as intended. `fix` says what to do about it."""

    check: str
    level: Literal["ok", "warning", "problem"]
    message: str
    fix: str | None
    details: dict[str, object]


def ok(check: str, message: str) -> Finding:
    return {"check": check, "level": "ok", "message": message, "fix": None, "details": {}}


def warning(check: str, message: str, fix: str | None, **details: object) -> Finding:
    return {"check": check, "level": "warning", "message": message, "fix": fix, "details": details}


def problem(check: str, message: str, fix: str | None, **details: object) -> Finding:
    return {"check": check, "level": "problem", "message": message, "fix": fix, "details": details}


def the_first_of(things: Sequence[T], describe: Callable[[T], Finding]) -> Iterator[Finding]:
    """The last stands for all that are left out."""
    yield from map(describe, things[:MOST_OF_A_KIND])
    if more := things[MOST_OF_A_KIND:]:
        message = f"The same goes for {len(more)} more."
        yield describe(more[0]) | {"message": message, "fix": None, "details": {"more": len(more)}}
