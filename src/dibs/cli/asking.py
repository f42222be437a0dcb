"""What the commands ask of a server beyond the client's public methods, and a limit on how long they wait."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from dibs.client import Client, DibsError
from dibs.client.site import REPLAY_WAIT
from dibs.core.text.units import format_duration


def look_up(client: Client, path: str, **query: object) -> Any:
    """The JSON of a route, or of a form of one, that the client has no method for."""
    return client._connection.request("GET", path, query=query).json()


def job_texts(client: Client, limit: int | None, **query: object) -> list[str]:
    """As `Client.jobs`, for long lists: each is left as JSON text."""
    return client._newest_texts("/jobs", query, limit)


def site_history(client: Client, since: str = "7d") -> dict[str, Any]:
    """The latest jobs, the nodes and the policy, as the simulator takes them."""
    return client._object("GET", "/history", query={"since": since, "wait": REPLAY_WAIT})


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
