"""The API, put together."""

from collections.abc import Callable

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from dibs.server.access import Site
from dibs.server.api import jobs, limits, policy, profiles, projects, replica, services, tokens, usage
from dibs.server.api import site as site_routes
from dibs.server.api.callers import KnownCallersOnly
from dibs.server.api.replies import ERRORS, explain_errors
from dibs.server.engine import Engine
from dibs.server.policies import Policies
from dibs.server.projects import Projects
from dibs.server.services.visiting import Visits

PREFIX = "/api/v1"
FOR_REPLICAS = PREFIX + replica.router.prefix


def create_app(
    engine: Engine, server: site_routes.ServerView, site: Site, visits: Visits, stop: Callable[[], None]
) -> FastAPI:
    app = FastAPI(
        title="Dibs",
        version=server["version"],
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # Both of FastAPI's own pages load their scripts from outside.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.engine, app.state.server, app.state.site, app.state.stop = engine, server, site, stop
    app.state.policies, app.state.projects = Policies(engine, site), Projects(engine, site)
    app.state.visits = visits
    documented_token = Depends(HTTPBearer(auto_error=False))  # `KnownCallersOnly` does the checking.
    for routes in (replica, jobs, services, limits, profiles, projects, usage, policy, tokens, site_routes):
        app.include_router(routes.router, prefix=PREFIX, responses=ERRORS, dependencies=[documented_token])
    explain_errors(app)
    app.add_middleware(KnownCallersOnly, engine=engine, site=site, for_replicas=f"{FOR_REPLICAS}/")
    return app
