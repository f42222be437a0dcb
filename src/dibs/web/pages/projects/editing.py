"""A project as text: a new one, a copy, or a change."""

import hashlib
from contextlib import suppress

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.web.addresses import url
from dibs.web.api import Refused
from dibs.web.forms import refusal_at
from dibs.web.routing import Router
from dibs.web.visit import Visit

EXAMPLE = """\
name: my-study
description: Prepare, analyse two samples, and report
steps:
  prepare:
    command: echo preparing
  sample-a:
    command: sleep 10
    after: prepare
  sample-b:
    command: sleep 5
    after: prepare
    memory: 256Mi
  report:
    command: echo done
    after: [sample-a, sample-b]
"""
_FILE_NAME = "this text"  # It cannot be a project's name, so the text has to give one.

router = Router()


@router.get("/projects/new")
async def new_project(visit: Visit) -> Response:
    return await _editor(visit, EXAMPLE, replaces="")


@router.get("/projects/{owner}/{name}/edit")
async def edit_project(visit: Visit, owner: str, name: str) -> Response:
    """The API saves a text as the caller's, so from someone else's project this makes a copy."""
    project = await visit.api.get("/projects/{}", name, owner=owner, text=True)
    return await _editor(visit, project["text"], replaces=name if owner == visit.me["user"] else "", project=project)


async def _editor(visit: Visit, text: str, replaces: str, project: object = None) -> Response:
    apps = list(dict.fromkeys(app["name"] for app in await visit.api.get("/apps")))
    return visit.page(
        "projects/edit.html", project=project, text=text, replaces=replaces, apps=apps, seen=_digest(text)
    )


@router.post("/projects")
async def save_project(visit: Visit) -> Response:
    body = {"text": visit.form.raw("text"), "file_name": _FILE_NAME, "replaces": visit.form.text("_replaces")}
    if body["replaces"] and await _has_changed(visit, body["replaces"]):
        message = f"{body['replaces']} has been changed since you opened it. Saving again would undo that change."
        raise refusal_at("text", message)
    try:
        saved = await visit.api.put("/projects", body=body)
    except Refusal as refusal:
        raise refusal_at("text", refusal.reason.message.replace(f"{_FILE_NAME}:", "Line ")) from None
    address = url("/projects/{}/{}", saved["owner"], saved["name"])
    beside = "" if body["replaces"] in ("", saved["name"]) else f" as a new project, beside {body['replaces']}"
    return visit.go_to(address, f"{saved['name']} is saved{beside}.", warnings=saved["notices"])


async def _has_changed(visit: Visit, name: str) -> bool:
    with suppress(Refused):  # If it has been deleted, saving brings it back.
        project = await visit.api.get("/projects/{}", name, owner=visit.me["user"], text=True)
        return _digest(project["text"]) != visit.form.text("_seen")
    return False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
