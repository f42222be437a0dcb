"""Routes, and what is checked for every one of them."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query
from fastapi.routing import APIRoute

from dibs.core.reasons import Refusal, suggestion_among
from dibs.server.request_limits.sizes import check_json

PREFIX = "/api/v1"
INTERNAL = "/internal"  # Routes that are shaped for Dibs's own pages and commands, and that any release may change.

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class Route(APIRoute):
    """Its `response_model` is only for the document. Building them all at the start would cost every server 6 MB."""

    def __init__(self, path: str, endpoint: Callable[..., Any], *, response_model: Any, **options: Any) -> None:
        super().__init__(path, endpoint, response_model=None, **options)
        self.answer = response_model

    def get_route_handler(self) -> Handler:
        handle = self.unchecked_handler()
        known = [each.alias for each in get_flat_params(self.dependant) if isinstance(each.field_info, Query)]

        async def check_and_handle(request: Request) -> Response:
            for name in request.query_params if request.scope["query_string"] else ():
                if name not in known:
                    hint = suggestion_among(name[:200], known, "parameters")
                    raise Refusal("invalid", f"There is no parameter {name[:200]!r}. {hint}", parameter=name[:200])
            if self.body_field:
                check_json(await request.body())
            return await handle(request)

        return check_and_handle

    def unchecked_handler(self) -> Handler:
        return super().get_route_handler()


def router_for(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=PREFIX + prefix, tags=[tag], route_class=Route)
