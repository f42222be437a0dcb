"""Routes, and the OpenAPI document that is made from them."""

from collections.abc import Callable, Iterable
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from dibs.server.api.replies import ERRORS

PREFIX = "/api/v1"


class Route(APIRoute):
    """Its `response_model` is only for the document. Building them all at the start would cost every server 6 MB."""

    def __init__(self, path: str, endpoint: Callable[..., Any], *, response_model: Any, **options: Any) -> None:
        super().__init__(path, endpoint, response_model=None, **options)
        self.answer = response_model


def router_for(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=PREFIX + prefix, tags=[tag], route_class=Route)


def openapi_of(routes: Iterable[Route], version: str) -> dict[str, Any]:
    token = Depends(HTTPBearer(auto_error=False))
    described = FastAPI(title="Dibs", version=version, responses=ERRORS, dependencies=[token])
    for route in routes:
        kept = {
            name: getattr(route, name) for name in ("methods", "status_code", "tags", "responses", "response_class")
        }
        described.add_api_route(
            route.path, route.endpoint, response_model=route.answer, operation_id=route.name, **kept
        )
    return described.openapi()
