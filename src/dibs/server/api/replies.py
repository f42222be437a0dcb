"""How answers and refusals go out."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route
from typing_extensions import TypedDict

from dibs.core.reasons import Reason, Refusal
from dibs.documents.jobs.views import ReasonView, reason_view
from dibs.documents.problems import Problem, problems_in
from dibs.server.writer.failures import refusal_after
from dibs.store.database import Unreachable

MOST_PROBLEMS = 20

STATUSES = {
    400: ("It is not HTTP, or its body cannot be read.", "bad_request"),
    401: ("The caller is not known.", "unauthenticated"),
    403: ("The caller may not do this.", "forbidden not_permitted over_limit over_quota"),
    404: (
        "There is no such thing, or the caller may not see it.",
        "unknown_job unknown_service unknown_replica unknown_node unknown_project unknown_token unknown_version "
        "unknown_route",
    ),
    405: ("The route takes other methods.", "wrong_method"),
    409: (
        "It cannot be done as things stand.",
        "wrong_state not_immediate capacity_held dependency_cycle dependency_failed key_reused conflict "
        "already_running protected retiring too_many_leases",
    ),
    413: ("The body is over its limit.", "body_too_large"),
    414: ("The URL is over its limit.", "url_too_long"),
    422: ("It cannot be right as it is.", "invalid too_large unsupported unknown_app unknown_profile unknown_pool"),
    429: ("The caller is over their share of the server.", "too_many_requests"),
    431: ("The headers are over their limit.", "headers_too_large"),
    500: ("A fault in Dibs, which its log tells of.", "failed"),
    503: ("The server cannot answer for now.", "unavailable busy"),
}
_STATUS_OF = {code: status for status, (_, codes) in STATUSES.items() for code in codes.split()}
_CONFLICT = 409
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

DATABASE_AWAY = Reason("unavailable", "The database is away. Running jobs go on; try again.", {"no_leader": True})


class ErrorView(TypedDict):
    error: ReasonView


def described_header(description: str, kind: str = "string") -> dict[str, object]:
    """For the OpenAPI document."""
    return {"description": description, "required": True, "schema": {"type": kind}}


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """ASCII JSON, which unlike FastAPI's own can carry a command that is not UTF-8."""
    return Response(_encode(content), status, headers, "application/json")


def reply_in_lines(items: Iterable[object]) -> Response:
    """A JSON list with one item to a line, so that a client can take it apart without reading it."""
    return Response("[" + ",\n".join(map(_encode, items)) + "]", media_type="application/json")


def refusal_reply(reason: Reason) -> Response:
    answer = reply({"error": reason_view(reason)}, _STATUS_OF.get(reason.code, _CONFLICT))
    if reason.code == "unauthenticated":
        answer.headers["WWW-Authenticate"] = "Bearer"
    if reason.code == "too_many_requests":
        answer.headers["Retry-After"] = str(reason.details["retry_after"])
    return answer


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> Response:
        reason = refusal.reason
        if reason.code == "too_large" and (troubles := app.state.writer.fleet.troubles()):  # Nodes may be missing.
            reason = replace(reason, message=" ".join([reason.message, *troubles]))
        return refusal_reply(reason)

    @app.exception_handler(Unreachable)
    async def database_away(request: Request, error: Unreachable) -> Response:
        if request.method == "GET":
            return refusal_reply(DATABASE_AWAY)
        # The read that failed may be the one for the answer, after the commit.
        return refusal_reply(replace(DATABASE_AWAY, message=refusal_after(error).reason.message))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        errors = error.errors()[:MOST_PROBLEMS]
        problems = list(map(_without_source, problems_in(errors), errors))
        listed = [{"field": problem.field, "message": problem.message} for problem in problems]
        return refusal_reply(Reason("invalid", "\n".join(map(str, problems)), {"problems": listed}))

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        code = {404: "unknown_route", 405: "wrong_method"}.get(error.status_code, "bad_request")
        message = f"{error.detail}: {request.method} {request.scope['path']}. {app.openapi_url} describes the API."
        answer = refusal_reply(Reason(code, message))
        if code == "wrong_method":  # Starlette names those of the first route alone.
            routes = (each for each in app.routes if isinstance(each, Route))
            fitting = (each for each in routes if each.path_regex.match(request.scope["path"]))
            answer.headers["Allow"] = ", ".join(sorted({method for each in fitting for method in each.methods or ()}))
        return answer

    @app.exception_handler(ClientDisconnect)
    async def cut_short(_: Request, __: ClientDisconnect) -> Response:
        return refusal_reply(Reason("bad_request", "The body was cut short."))

    @app.exception_handler(Exception)
    async def our_fault(_: Request, __: Exception) -> Response:
        return refusal_reply(Reason("failed", "The server failed over this request. Its log has the details."))


def _without_source(problem: Problem, error: Mapping[str, Any]) -> Problem:
    """FastAPI begins each path with "body", "query" or the like, and puts a position there for broken JSON."""
    source, *path = problem.path
    if source == "body" and error["type"] != "value_error" and not any(isinstance(part, str) for part in path):
        return Problem((), "The body must be a JSON object, sent with Content-Type: application/json.")
    return Problem(tuple(path), problem.message)
