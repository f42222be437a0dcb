"""A request to the API in a form that can wait for a leader, cross to it, and be sent again."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Scope

from dibs.server.api.site import OwnView

# Bytes travel as text, one character for each.
BYTES = "latin-1"


class CutOff(Exception):
    """The leader went away. It may or may not have done what was asked."""


class Asked(NamedTuple):
    method: str
    path: str
    query: str
    headers: list[tuple[str, str]]
    body: str
    peer: str | None  # The user on the server's socket.
    server: OwnView  # That it came to.

    @classmethod
    def read(cls, scope: Scope, body: bytes, server: OwnView) -> "Asked":
        headers = [(name.decode(BYTES), value.decode(BYTES)) for name, value in scope["headers"]]
        query = scope["query_string"].decode(BYTES)
        return cls(scope["method"], scope["path"], query, headers, body.decode(BYTES), scope["state"]["peer"], server)

    @property
    def can_be_repeated(self) -> bool:
        is_keyed = self.path.endswith("/jobs") and any(name == "idempotency-key" for name, _ in self.headers)
        return self.method == "GET" or is_keyed or "/replica/leases/" in self.path


class Part(NamedTuple):
    """Of an answer. Only the first has a status and headers."""

    body: str
    more: bool
    status: int = 0
    headers: tuple[tuple[str, str], ...] = ()


Deliver = Callable[[Part], Awaitable[None]]


async def answer(
    app: ASGIApp, asked: Asked, deliver: Deliver, hung_up: asyncio.Event, stop: Callable[[], None]
) -> None:
    """`stop` stops the server that was asked."""
    unread: list[Message] = [{"type": "http.request", "body": asked.body.encode(BYTES)}]
    start: Message = {}

    async def receive() -> Message:
        if unread:
            return unread.pop()
        await hung_up.wait()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            start.update(message)
            return
        headers = tuple((name.decode(BYTES), value.decode(BYTES)) for name, value in start.pop("headers", ()))
        body, more = message.get("body", b"").decode(BYTES), message.get("more_body", False)
        await deliver(Part(body, more, start.pop("status", 0), headers))

    scope = {
        "type": "http",
        "method": asked.method,
        "path": asked.path,
        "query_string": asked.query.encode(BYTES),
        "headers": [(name.encode(BYTES), value.encode(BYTES)) for name, value in asked.headers],
        "state": {"peer": asked.peer, "server": asked.server, "stop": stop},
    }
    await app(scope, receive, send)
