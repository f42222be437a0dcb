"""The API, put together."""

import os
from collections.abc import Callable

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from dibs.server.api import jobs, site
from dibs.server.api.callers import OwnerOnly
from dibs.server.api.replies import ERRORS, explain_errors
from dibs.server.engine import Engine

PREFIX = "/api/v1"


def create_app(engine: Engine, server: site.ServerView, token: str, stop: Callable[[], None]) -> FastAPI:
    app = FastAPI(
        title="Dibs",
        version=server["version"],
        openapi_url=f"{PREFIX}/openapi.json",
        docs_url=None,  # Both of FastAPI's own pages load their scripts from outside.
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.engine, app.state.server, app.state.stop = engine, server, stop
    documented_token = Depends(HTTPBearer(auto_error=False))  # `OwnerOnly` does the checking.
    for router in (jobs.router, site.router):
        app.include_router(router, prefix=PREFIX, responses=ERRORS, dependencies=[documented_token])
    explain_errors(app)
    app.add_middleware(OwnerOnly, owner=os.geteuid(), token=token)
    return app
