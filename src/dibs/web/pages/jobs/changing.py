"""Changing what a job asks for: by a form, or as its page suggests."""

from contextlib import suppress

from starlette.responses import Response

from dibs.core.reasons import listing
from dibs.web.addresses import url
from dibs.web.api import Json, Refused
from dibs.web.pages.jobs.figures import typed_terms
from dibs.web.pages.jobs.refusals import refusals_at_fields
from dibs.web.routing import Router
from dibs.web.visit import Visit

CHANGEABLE = ("name", "cpu", "memory", "gpu", "gpu_model", "time_limit", "priority", "preempt", "retries")
WHEN_EMPTIED = {"gpu_model": "any"}

router = Router()


@router.get("/jobs/{id}/change")
async def change_form(visit: Visit, id: str) -> Response:
    job = await visit.api.get("/jobs/{}", id)
    values, limits = await _values_of(visit, job), await _limits_of(visit, job)
    return visit.page("jobs/change.html", job=job, values=values, limits=limits)


async def _values_of(visit: Visit, job: Json) -> dict[str, str]:
    """The running tasks of an array keep their size, so it is those that wait which a change is measured from."""
    waiting = await visit.api.get("/jobs/{}/tasks", job["id"], state="pending", limit=1) if job["array"] else []
    return typed_terms(waiting[0] if waiting else job)


async def _limits_of(visit: Visit, job: Json) -> Json:
    app = f"{job['app']}@{job['app_version']}" if job["app_version"] else job["app"]
    with suppress(Refused):  # Its app or its profile may have left the policy.
        return await visit.api.get("/limits", user=job["user"], app=app, profile=job["profile"])
    return await visit.api.get("/limits", user=job["user"])


@router.post("/jobs/{id}/change")
async def change(visit: Visit, id: str) -> Response:
    typed = visit.form
    changed = typed.changed(*CHANGEABLE)
    changes = {name: text for name in changed if (text := changed[name] or WHEN_EMPTIED.get(name))}
    if changes:
        with refusals_at_fields(changes):
            await visit.api.patch("/jobs/{}", id, body=changes)
    if "retry" in typed:
        await visit.api.post("/jobs/{}/retry", id, failed=typed.text("retry") == "failed")
    told = listing([name.replace("_", " ").replace("cpu", "CPUs").replace("gpu", "GPU") for name in changes])
    return visit.go_to(url("/jobs/{}", id), *([f"Changed its {told}."] if changes else []))
