"""Start something: a job, or a service such as a notebook."""

import hashlib
import json
import secrets
import time
from typing import NamedTuple

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.web.addresses import url
from dibs.web.api import Json, Refused
from dibs.web.forms import Form, Typed, refusal_at
from dibs.web.pages.jobs.refusals import refusals_at_fields
from dibs.web.pages.start.again import typed_like
from dibs.web.pages.start.form import Offered, offered_for, request_in, usual_name
from dibs.web.routing import Router
from dibs.web.visit import Visit

APPS_SHOWN = 11
STAND_IN = ["true"]  # So that a size can be tried before there is a command.

router = Router()


class Verdict(NamedTuple):
    rehearsal: Json = None
    problems: list[Json] | None = None
    running: Json = None  # The service that has the name.


@router.get("/start")
async def start(visit: Visit) -> Response:
    typed = visit.form_named("start").typed
    if typed is None and (like := visit.query.text("like")):
        typed = await typed_like(visit, like)
    elif typed is None:  # A link must not be able to slip in a command or a variable.
        typed = Typed(visit.query.given("app", "profile", "service").items())
    return await _page(visit, "start/start.html", typed)


@router.post("/start/preview")
async def preview(visit: Visit) -> Response:
    return await _page(visit, "start/preview.html", visit.form, form=Form("start", visit.form))


@router.post("/start")
async def begin(visit: Visit) -> Response:
    typed = visit.form
    offered = await offered_for(visit, typed)
    body = request_in(typed, offered)
    if not (body["command"] or offered.takes_arguments):
        raise refusal_at("command", "Type the command to run, such as: python3 train.py")
    return await (_start_service if offered.is_service else _submit)(visit, body)


async def _submit(visit: Visit, body: Json) -> Response:
    """The same form, sent twice, is one job. Sent again with a change, it is another."""
    key = hashlib.sha256(json.dumps([visit.form.text("_once") or secrets.token_hex(), body]).encode()).hexdigest()
    with refusals_at_fields(body):
        job = json.loads((await visit.api.ask("POST", "/jobs", body=body, headers={"Idempotency-Key": key})).body)
    return visit.go_to(url("/jobs/{}", job["id"]), warnings=job["notices"])


async def _start_service(visit: Visit, body: Json) -> Response:
    address = url("/services/{}/{}", visit.me["user"], body["name"])
    with refusals_at_fields(body):
        try:
            return visit.go_to(address, warnings=(await visit.api.post("/services", body=body))["notices"])
        except Refused as refused:
            if refused.reason.code != "already_running":
                raise
    if (await _own_service(visit, body["name"]))["started"] >= visit.form.number("_drawn"):
        return visit.go_to(address)  # By an earlier press of the same button.
    raise refusal_at("name", f"You are already running {body['name']}. To start another, give it another name.")


async def _own_service(visit: Visit, name: str) -> Json:
    return await visit.api.get("/services/{}", name, owner=visit.me["user"])


async def _page(visit: Visit, template: str, typed: Typed, **context: object) -> Response:
    offered, find = await offered_for(visit, typed), visit.query.text("find")
    newest = list({app["name"]: app for app in reversed(offered.apps)}.values())[::-1]
    found = [app for app in newest if find.casefold() in f"{app['name']} {app['description']}".casefold()]
    shown = found[:APPS_SHOWN]
    if offered.app and all(app["name"] != offered.app["name"] for app in shown):
        shown = [offered.app, *shown[: APPS_SHOWN - 1]]
    return visit.page(
        template,
        typed=typed,
        offered=offered,
        verdict=await _verdict(visit, typed, offered),
        usual_name=usual_name(typed, offered),
        apps=shown,
        apps_found=len(found),
        has_many_apps=len(newest) > APPS_SHOWN,
        once=secrets.token_hex(16),
        drawn=int(time.time()),
        **context,
    )


async def _verdict(visit: Visit, typed: Typed, offered: Offered) -> Verdict:
    try:
        body = request_in(typed, offered)
        if not (body["command"] or offered.takes_arguments):
            body["command"] = STAND_IN
        with refusals_at_fields(body):
            try:
                kind = "services" if offered.is_service else "jobs"
                return Verdict(await visit.api.post("/{}/dry-run", kind, body=body))
            except Refused as refused:
                if refused.reason.code != "already_running":
                    raise
        return Verdict(running=await _own_service(visit, body["name"]))
    except Refusal as refusal:
        problems: Json = refusal.reason.details.get("problems")
        return Verdict(problems=problems or [{"field": "", "message": refusal.reason.message}])
