"""For commands that only look, and must not be held up by a server that hangs."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from dibs.client import Client, DibsError
from dibs.core.units import format_duration


def look_up(client: Client, path: str, **query: object) -> Any:
    """The JSON of a route, or of a form of one, that the client has no method for."""
    return client._connection.request("GET", path, query=query).json()


@contextmanager
def answered_within(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise DibsError("no_answer", f"The server gave no answer in {format_duration(seconds)}.")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
