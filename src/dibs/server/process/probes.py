"""/healthz and /readyz. Each server answers for itself, from memory, to anyone, and says no more than yes or no."""

from collections.abc import Callable

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class Probes:
    def __init__(self, app: ASGIApp, is_ready: Callable[[], bool]) -> None:
        self._app, self._is_ready = app, is_ready

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["path"] in ("/healthz", "/readyz") and scope["method"] in ("GET", "HEAD"):
            text, status = ("ok\n", 200) if scope["path"] == "/healthz" or self._is_ready() else ("not ready\n", 503)
            app = PlainTextResponse(text, status, {"Cache-Control": "no-store"})
        await app(scope, receive, send)
