"""The pages, put together."""

import asyncio
import importlib
import pkgutil

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dibs.core.reasons import Refusal
from dibs.web import pages
from dibs.web.drawing import compile_templates, static_files, static_version
from dibs.web.guards import Cookies, safety_headers
from dibs.web.host import Host
from dibs.web.messages import Messages
from dibs.web.pacing import Pacer
from dibs.web.routing import is_signed_in, refusal_page
from dibs.web.visit import Shared, Visit


def create_pages(host: Host) -> ASGIApp:
    routes = [Route("/static/{version}/{name}", _static_file), *routes_of_pages()]
    app = Starlette(routes=routes, exception_handlers={404: _no_such_page, 405: _no_such_page, 500: _our_fault})
    app.router.redirect_slashes = False  # It would guess the scheme and host.
    app.state.shared = Shared(host, Cookies(host), Messages(), pacer := Pacer())
    app.state.compiling = asyncio.create_task(compile_templates(pacer))
    return _with_headers(app, safety_headers(host))


def routes_of_pages() -> list[Route]:
    """Those of each module under `pages` that has a `router`."""
    names = [found.name for found in pkgutil.walk_packages(pages.__path__, f"{pages.__name__}.")]
    routers = [getattr(importlib.import_module(name), "router", None) for name in names]
    return [route for router in routers if router for route in router.routes]


def _with_headers(app: ASGIApp, defaults: dict[str, str]) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in defaults.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return guarded


async def _static_file(request: Request) -> Response:
    if (file := static_files().get(request.path_params["name"])) is None:
        return Response(status_code=404)
    kept = "max-age=31536000, immutable" if request.path_params["version"] == static_version() else "no-store"
    return Response(file.content, headers={"Cache-Control": kept}, media_type=file.media_type)


async def _no_such_page(request: Request, _: Exception) -> Response:
    await is_signed_in(visit := Visit(request))
    return refusal_page(visit, Refusal("not_found", "There is no page at this address."))


async def _our_fault(request: Request, _: Exception) -> Response:
    return refusal_page(Visit(request), Refusal("failed", "This page failed. The server's log has the details."))
