"""The server as the pages see it."""

import asyncio
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dibs.core.reasons import Refusal
from dibs.server.auth.access import Site
from dibs.server.auth.sessions import Sessions
from dibs.server.request_limits.turns import Line, Lines
from dibs.server.writer.loop import Writer
from dibs.store.database import Unreachable
from dibs.web.guards import SESSION_COOKIE, Cookies
from dibs.web.host import Answer, Question

if TYPE_CHECKING:
    from dibs.web.provider_port import Provider


class PagesHost:
    """Sends /api/ and /metrics to the API, and the rest to the pages, which are loaded when a browser first comes."""

    def __init__(
        self, api: ASGIApp, writer: Writer, site: Site, sessions: Sessions, lines: Lines, proxy_url: str
    ) -> None:
        self._api, self._writer, self._site, self._sessions, self._lines = api, writer, site, sessions, lines
        self.redeem, self.sign_out = sessions.redeem, sessions.end
        self.turn_after = writer.watchers.turn_after
        self.site_id = writer.store.site_id()
        self.is_secure = (site.pages_url or "").startswith("https:")
        self.services_origin = proxy_url.replace("://", "://*.", 1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith("/api/") or scope["path"] == "/metrics":
            return await self._api(scope, receive, send)
        try:
            await self._line_of(scope).serve(self._pages, scope, receive, send)
        except Refusal as refusal:
            when = {"Retry-After": str(refusal.reason.details["retry_after"])}
            await PlainTextResponse(refusal.reason.message, 429, when)(scope, receive, send)

    def _line_of(self, scope: Scope) -> Line:
        with suppress(Refusal, Unreachable):
            if session := Cookies(self).read(Request(scope), SESSION_COOKIE):
                return self._lines.of_user(self._sessions.caller_with(session).user)
        return self._lines.of_stranger(scope)

    @cached_property
    def _pages(self) -> ASGIApp:
        from dibs.web.app import create_pages

        return create_pages(self)

    @cached_property
    def provider(self) -> "Provider | None":
        from dibs.server.auth.provider import OpenIdProvider

        return OpenIdProvider(self._writer, self._site) if self._site.provider else None

    @property
    def turns(self) -> int:
        return self._writer.watchers.turns

    @property
    def is_stopping(self) -> bool:
        return self._writer.watchers.dismissed

    async def ask(self, session: str, question: Question) -> Answer:
        unread: list[Message] = [{"type": "http.request", "body": question.body}]
        sent: list[Message] = []

        async def receive() -> Message:
            return unread.pop() if unread else await asyncio.Future[Message]()

        async def send(message: Message) -> None:
            sent.append(message)

        scope = {
            "type": "http",
            "method": question.method,
            "path": question.path,
            "query_string": question.query.encode(),
            "headers": [(name.encode(), value.encode()) for name, value in question.headers.items()],
            "state": {"peer": None, "session": session},
        }
        await self._api(scope, receive, send)
        start, *parts = sent
        headers = {name.decode(): value.decode() for name, value in start["headers"]}
        return Answer(start["status"], headers, b"".join(part.get("body", b"") for part in parts))
