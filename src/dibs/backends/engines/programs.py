"""The programs that no engine can be handed."""

import re
from collections.abc import Callable

from dibs.backends.contract import Program
from dibs.backends.programs import problem_anywhere
from dibs.core.reasons import Refusal
from dibs.core.text.units import format_bytes

LARGEST_PROGRAM = 512 * 1024  # Both engines keep it in a database that is made for small records.
_UNSPEAKABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # The other surrogates stand for bytes that are not UTF-8.


def check_user(user: str, owner: str | None) -> None:
    if owner not in (None, user):
        raise Refusal("invalid", f"Only a server that was started with --shared can run work as {user}.")


def check_program(program: Program, quote: Callable[[str], str]) -> None:
    """`quote` gives a text as it is sent to the engine."""
    if problem := problem_anywhere(program):
        raise Refusal("invalid", problem)
    size = 0
    for what, text in texts_of(program):
        if _UNSPEAKABLE.search(text):
            raise Refusal("invalid", f"{what} holds a NUL or half of a surrogate pair. Take it out.")
        size += len(quote(text).encode(errors="surrogateescape"))
    if size > LARGEST_PROGRAM:
        message = f"The command and environment come to more than {format_bytes(LARGEST_PROGRAM)}, too much"
        raise Refusal("invalid", f"{message} for a cluster. Put the bulk in a file.")


def texts_of(program: Program) -> list[tuple[str, str]]:
    """Each with what to call it."""
    return [
        *(("The command", word) for word in program.command),
        ("The directory's name", program.directory),
        *((f"The variable {name!a}", f"{name}={value}") for name, value in program.environment.items()),
    ]
