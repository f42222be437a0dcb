"""The API of one server among several. It hands each request to whoever leads, and waits out a take-over."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol

from starlette.types import Receive, Scope, Send

from dibs.core.reasons import Reason
from dibs.server.api.replies import refusal_reply, reply
from dibs.server.api.routing import PREFIX
from dibs.server.api.site import OwnView, ServerView
from dibs.server.peers.requests import BYTES, Asked, CutOff, Deliver, Part

PATIENCE, PATIENCE_ABOUT_US = 20, 3


class Way(Protocol):
    async def pass_on(self, asked: Asked, deliver: Deliver, hung_up: asyncio.Event) -> None:
        """Raises CutOff."""


class Front:
    def __init__(
        self, view: OwnView, owner: str, stop: Callable[[], None], way: Callable[[float], Awaitable[Way | str | None]]
    ):
        """`way` waits so many seconds for a leader, or says why there is none. It gives None if we are stopping."""
        self._view, self._owner, self._stop, self._way = view, owner, stop, way

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body, more = bytearray(), True
        while more:
            if (message := await receive())["type"] == "http.disconnect":
                return
            body += message["body"]
            more = message.get("more_body", False)
        hung_up = asyncio.Event()
        listening = asyncio.ensure_future(receive())
        listening.add_done_callback(lambda _: hung_up.set())
        try:
            await self._serve(Asked.read(scope, bytes(body), self._view), scope, receive, send, hung_up)
        finally:
            listening.cancel()

    async def _serve(self, asked: Asked, scope: Scope, receive: Receive, send: Send, hung_up: asyncio.Event) -> None:
        has_begun = False

        async def deliver(part: Part) -> None:
            nonlocal has_begun
            if part.status:
                has_begun = True
                headers = [(name.encode(BYTES), value.encode(BYTES)) for name, value in part.headers]
                await send({"type": "http.response.start", "status": part.status, "headers": headers})
            await send({"type": "http.response.body", "body": part.body.encode(BYTES), "more_body": part.more})

        is_about_us = asked.peer == self._owner and (asked.method, asked.path) in _ABOUT_US
        while not isinstance(way := await self._way(PATIENCE_ABOUT_US if is_about_us else PATIENCE), str):
            with suppress(CutOff):
                if way is not None:
                    return await way.pass_on(asked, deliver, hung_up)
            if way is None or has_begun or not asked.can_be_repeated:
                # Just as a server that was alone would have gone, so that the caller decides whether to try again.
                scope["state"]["hang_up"]()
                await hung_up.wait()
                return None
        if not is_about_us:
            return await refusal_reply(Reason("unavailable", way, {"no_leader": True}))(scope, receive, send)
        if asked.method == "POST":
            self._stop()
        view: ServerView = {**self._view, "leader": None, "servers": [], "troubles": [way]}
        return await reply(view)(scope, receive, send)


_ABOUT_US = {("GET", f"{PREFIX}/server"), ("POST", f"{PREFIX}/server/stop")}
