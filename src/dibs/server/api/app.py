"""The API, put together, with the pages in front."""

from collections.abc import Callable
from functools import cache, partial

from fastapi import FastAPI
from starlette.types import ASGIApp

from dibs.server.api import (
    doctor,
    jobs,
    limits,
    metrics,
    overview,
    policy,
    profiles,
    projects,
    replays,
    replica,
    services,
    session,
    site,
    tasks,
    tokens,
    usage,
    webhooks,
)
from dibs.server.api.callers import KnownCallersOnly
from dibs.server.api.describing import openapi_of
from dibs.server.api.pages_host import PagesHost
from dibs.server.api.replies import explain_errors
from dibs.server.api.routing import PREFIX, Route
from dibs.server.api.site import OwnView
from dibs.server.auth.access import Site
from dibs.server.auth.sessions import Sessions
from dibs.server.overview.waiting import QueueFront
from dibs.server.policy.applying import Policies
from dibs.server.policy.replays import Replays
from dibs.server.projects.saving import Projects
from dibs.server.request_limits.turns import Lines
from dibs.server.services.visiting import Visits
from dibs.server.writer.loop import Writer

_MODULES = (
    replica,
    jobs,
    tasks,
    services,
    limits,
    profiles,
    projects,
    usage,
    policy,
    replays,
    tokens,
    webhooks,
    site,
    overview,
    doctor,
    session,
)


def create_app(writer: Writer, server: OwnView, site: Site, visits: Visits, stop: Callable[[], None]) -> ASGIApp:
    routes = [route for module in _MODULES for route in module.router.routes if isinstance(route, Route)]
    # Both of FastAPI's own pages load their scripts from outside.
    app = FastAPI(openapi_url=f"{PREFIX}/openapi.json", docs_url=None, redoc_url=None, redirect_slashes=False)
    app.router.routes += routes
    app.add_api_route(metrics.PATH, metrics.metrics)
    app.openapi = cache(partial(openapi_of, routes, server["version"]))  # type: ignore[method-assign]
    app.state.writer, app.state.server, app.state.site, app.state.stop = writer, server, site, stop
    app.state.policies, app.state.projects, app.state.visits = Policies(writer, site), Projects(writer, site), visits
    app.state.replays, app.state.queue_front = Replays(writer, app.state.policies), QueueFront(writer.store)
    app.state.sessions = sessions = Sessions(writer, site)
    explain_errors(app)
    lines = Lines()
    app.add_middleware(KnownCallersOnly, writer, site, sessions, lines)
    return PagesHost(app, writer, site, sessions, lines, server["proxy_url"])
