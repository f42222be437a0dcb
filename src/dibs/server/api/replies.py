"""How answers and refusals go out."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from dibs.core.reasons import Reason, Refusal
from dibs.documents.jobs.views import ReasonView, reason_view
from dibs.documents.problems import Problem, problems_in
from dibs.store.store import Unreachable

_STATUS_OF = {
    "unauthenticated": 401,
    **dict.fromkeys(("forbidden", "not_permitted", "over_limit"), 403),
    **dict.fromkeys(("unknown_job", "unknown_token", "unknown_project", "unknown_version"), 404),
    **dict.fromkeys(("unknown_service", "unknown_replica", "unknown_node"), 404),
    **dict.fromkeys(("invalid", "too_large", "unknown_app", "unknown_profile", "unknown_pool", "unsupported"), 422),
    "unavailable": 503,
}
_CONFLICT = 409
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

DATABASE_AWAY = Reason("unavailable", "The database is away. Running jobs go on; try again.", {"no_leader": True})


class ErrorView(TypedDict):
    error: ReasonView


ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorView, "description": "Refused, with the reason. Nothing was changed."},
    503: {"model": ErrorView, "description": "The change could not be saved. Nothing was changed."},
}


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """ASCII JSON, which unlike FastAPI's own can carry a command that is not UTF-8."""
    return Response(_encode(content), status, headers, "application/json")


def reply_in_lines(items: Iterable[object]) -> Response:
    """A JSON list with one item to a line, so that a client can take it apart without reading it."""
    return Response("[" + ",\n".join(map(_encode, items)) + "]", media_type="application/json")


def refusal_reply(reason: Reason) -> Response:
    status = _STATUS_OF.get(reason.code, _CONFLICT)
    return reply({"error": reason_view(reason)}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> Response:
        reason = refusal.reason
        if reason.code == "too_large" and (troubles := app.state.writer.fleet.troubles()):  # Nodes may be missing.
            reason = replace(reason, message=" ".join([reason.message, *troubles]))
        return refusal_reply(reason)

    @app.exception_handler(Unreachable)
    async def database_away(_: Request, __: Unreachable) -> Response:
        return refusal_reply(DATABASE_AWAY)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        problems = list(map(_without_source, problems_in(error.errors()), error.errors()))
        listed = [{"field": problem.field, "message": problem.message} for problem in problems]
        return refusal_reply(Reason("invalid", "\n".join(map(str, problems)), {"problems": listed}))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        message = f"{error.detail}: {request.method} {request.url.path}. {app.openapi_url} describes the API."
        return reply({"error": reason_view(Reason("bad_request", message))}, error.status_code, error.headers)


def _without_source(problem: Problem, error: Mapping[str, Any]) -> Problem:
    """FastAPI begins each path with "body", "query" or the like, and puts a position there for broken JSON."""
    source, *path = problem.path
    if source == "body" and error["type"] != "value_error" and not any(isinstance(part, str) for part in path):
        return Problem((), "The body must be a JSON object, sent with Content-Type: application/json.")
    return Problem(tuple(path), problem.message)
