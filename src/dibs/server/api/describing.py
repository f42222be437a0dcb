"""The OpenAPI document: what FastAPI makes of the routes, and what holds in front of them all."""

from collections.abc import Iterable
from typing import Any

from fastapi import FastAPI

from dibs.server.api import replica
from dibs.server.api.replies import STATUSES, ErrorView, described_header
from dibs.server.api.routing import Route

_ABOUT = """Over TCP, every request needs a token. On the server's Unix socket, the caller is the process's user.

A refusal has changed nothing, unless a 503 says otherwise. Unknown parameters and keys are refused by name.
Answers may gain fields and errors may gain codes, so pass over those that you do not know."""

_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer", "description": "From `dibs token create`."},
    "replica": {"type": "http", "scheme": "bearer", "description": "A replica's DIBS_REPLICA_TOKEN."},
}
_ACTING_AS = {"name": "Dibs-As", "in": "header", "description": "For a site administrator: the user to act as."}
_HEADERS_OF = {
    401: {"WWW-Authenticate": described_header("Always `Bearer`.")},
    429: {"Retry-After": described_header("Seconds to wait before sending it again.", "integer")},
}


def openapi_of(routes: Iterable[Route], version: str) -> dict[str, Any]:
    described = FastAPI(title="Dibs", version=version, description=_ABOUT, responses={422: {"model": ErrorView}})
    for route in routes:
        kept = {
            name: getattr(route, name) for name in ("methods", "status_code", "tags", "responses", "response_class")
        }
        described.add_api_route(
            route.path, route.endpoint, response_model=route.answer, operation_id=route.name, **kept
        )
    document = described.openapi()
    document["components"] |= {
        "securitySchemes": _SCHEMES,
        "parameters": {"ActingAs": {**_ACTING_AS, "schema": {"type": "string"}}},
        "responses": {str(status): _error(status) for status in STATUSES},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _complete(operation, is_for_replicas=path.startswith(f"{replica.router.prefix}/"))
    return document


def _error(status: int) -> dict[str, Any]:
    meaning, codes = STATUSES[status]
    return {
        "description": f"{meaning} Codes: {', '.join(f'`{code}`' for code in codes.split())}.",
        "headers": _HEADERS_OF.get(status, {}),
        "content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{ErrorView.__name__}"}}},
    }


def _complete(operation: dict[str, Any], *, is_for_replicas: bool) -> None:
    operation["security"] = [{"replica" if is_for_replicas else "token": []}]
    operation["responses"] |= {str(status): {"$ref": f"#/components/responses/{status}"} for status in STATUSES}
    for parameter in operation.get("parameters", ()):
        _drop_null(parameter["schema"])
    if not is_for_replicas:
        operation.setdefault("parameters", []).append({"$ref": "#/components/parameters/ActingAs"})


def _drop_null(schema: dict[str, Any]) -> None:
    """A parameter can be left out, but there is no way to write null."""
    if choices := [each for each in schema.pop("anyOf", ()) if each != {"type": "null"}]:
        schema.update(choices[0] if len(choices) == 1 else {"anyOf": choices})
