"""One step: what is saved on it, beside the default and the maximum."""

from typing import cast

from starlette.responses import Response

from dibs.core.reasons import Refusal
from dibs.web.addresses import url
from dibs.web.api import Json
from dibs.web.forms import refusal_at
from dibs.web.pages.services.sizes import FIGURES, size_context
from dibs.web.routing import Router
from dibs.web.visit import Visit
from dibs.web.wording import as_typed

_IN_THE_FORM = (*FIGURES, "profile")
_OF_ITS_SIZE = (*_IN_THE_FORM, "cpu_limit", "memory_limit", "gpu_model")

router = Router()


@router.get("/projects/{owner}/{name}/steps/{step}")
async def show_step(visit: Visit, owner: str, name: str, step: str) -> Response:
    project = await visit.api.get("/projects/{}", name, owner=owner)
    if (found := next((each for each in project["steps"] if each["name"] == step), None)) is None:
        raise Refusal("not_found", f"{name} has no step called {step}.")
    user = owner if project["may_change"] else visit.me["user"]
    context = {
        **await size_context(visit, visit.form_named("step"), user, found["app"], found["profile"]),
        "saved": {key: as_typed(value, key) for key, value in found["overrides"].items()},
        "versions": await _versions_of(visit, found["app"]) if found["app"] else [],
        "has_own_size": bool(found["profile"] or found["overrides"].keys() & _OF_ITS_SIZE),
    }
    return visit.page("projects/step.html", project=project, step=found, figures=FIGURES, **context)


async def _versions_of(visit: Visit, saved: str) -> list[tuple[str, str]]:
    name = saved.partition("@")[0]
    versions = [app["version"] for app in await visit.api.get("/apps") if app["name"] == name and app["version"]]
    options = {name: "Always the newest", **{f"{name}@{version}": version for version in versions}}
    return list((options | {saved: options.get(saved, saved)}).items())


@router.post("/projects/{owner}/{name}/steps/{step}")
async def save_step(visit: Visit, owner: str, name: str, step: str) -> Response:
    given = visit.form.given(*_IN_THE_FORM, "app")
    blank = [field for field in _IN_THE_FORM if field in visit.form and field not in given]
    return await _change(visit, owner, name, step, {**given, "unset": blank}, f"Step {step} is saved.")


@router.post("/projects/{owner}/{name}/steps/{step}/default")
async def reset_step(visit: Visit, owner: str, name: str, step: str) -> Response:
    return await _change(visit, owner, name, step, {"unset": _OF_ITS_SIZE}, f"Step {step} is back to the default.")


async def _change(visit: Visit, owner: str, name: str, step: str, change: Json, notice: str) -> Response:
    try:
        saved = await visit.api.patch("/projects/{}/steps/{}", name, step, owner=owner, body=change)
    except Refusal as refusal:
        raise _about_the_step(refusal, step) from None
    return visit.go_to(url("/projects/{}/{}", owner, name), notice, warnings=saved["notices"])


def _about_the_step(refusal: Refusal, step: str) -> Refusal:
    """The step's own reason says which field is at fault."""
    if (reason := cast(Json, refusal.reason.details).get("steps", {}).get(step)) is None:
        return refusal
    if "profile" in reason["details"]:
        return refusal_at("profile", reason["message"])
    return Refusal(reason["code"], reason["message"], **reason["details"])
