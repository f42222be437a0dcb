"""What a form's outcome leaves for the page that the browser is sent on to."""

from collections.abc import Sequence
from typing import NamedTuple

from dibs.web.forms import Form

MOST_WAITING = 64


class Message(NamedTuple):
    notices: Sequence[str] = ()
    warnings: Sequence[str] = ()
    refused: Form | None = None


class Messages:
    """Each is collected a moment after it is left, so memory will do."""

    def __init__(self) -> None:
        self._by_session: dict[str, Message] = {}

    def leave(self, session: str, message: Message) -> None:
        self._by_session[session] = message
        if len(self._by_session) > MOST_WAITING:
            del self._by_session[next(iter(self._by_session))]

    def collect(self, session: str) -> Message:
        return self._by_session.pop(session, Message())
