"""One job: where it stands, and its buttons."""

from starlette.responses import Response

from dibs.core.jobs.model import JobState
from dibs.web.addresses import url
from dibs.web.api import Json
from dibs.web.command_lines import line_of
from dibs.web.pages.jobs.log import opening_of_log
from dibs.web.pages.jobs.paging import page_of
from dibs.web.routing import Router
from dibs.web.visit import Visit

TASKS_ON_A_PAGE = 25
EVENTS_ON_A_PAGE = 20

router = Router()


@router.get("/jobs/{id}", live=True)
async def show_job(visit: Visit, id: str) -> Response:
    job = await visit.api.get("/jobs/{}", id)
    id, tasks, use, log = job["id"], None, None, None
    if job["array"]:
        state = visit.query.text("state") if visit.query.text("state") in list(JobState) else None
        tasks = await page_of(visit, "/jobs/{}/tasks", id, size=TASKS_ON_A_PAGE, state=state)
    else:
        use = await visit.api.get("/jobs/{}/use", id) if job["node"] and job["finished"] is None else None
        log = await opening_of_log(visit, job)
    skip = visit.query.number("events")
    events = await visit.api.get("/jobs/{}/events", id, latest=True, skip=skip, limit=EVENTS_ON_A_PAGE + 1)
    return visit.page(
        "jobs/job.html",
        job=job,
        line=job["command"] and line_of(job["command"]),
        why=await _why(visit, job),
        use=use,
        log=log,
        tasks=tasks,
        events=events[-EVENTS_ON_A_PAGE:][::-1],
        later_events=visit.here_with(events=max(0, skip - EVENTS_ON_A_PAGE) or None) if skip else None,
        earlier_events=visit.here_with(events=skip + EVENTS_ON_A_PAGE) if len(events) > EVENTS_ON_A_PAGE else None,
    )


async def _why(visit: Visit, job: Json) -> Json:
    """Of an array, about the first task that waits. Asked of the whole, it would add up all its tasks again."""
    if job["array"] and job["array"]["states"].get("pending"):
        waiting = await visit.api.get("/jobs/{}/tasks", job["id"], state="pending", after=job["id"], limit=1)
        return await visit.api.get("/jobs/{}/why", waiting[0]["id"]) if waiting else None
    waits = job["state"] in ("pending", "suspended") and not job["array"]
    return await visit.api.get("/jobs/{}/why", job["id"]) if waits else None


@router.post("/jobs/{id}/cancel")
async def cancel(visit: Visit, id: str) -> Response:
    await visit.api.post("/jobs/{}/cancel", id)
    return visit.go_back()


@router.post("/jobs/{id}/suspend")
async def suspend(visit: Visit, id: str) -> Response:
    await visit.api.post("/jobs/{}/suspend", id)
    return visit.go_back()


@router.post("/jobs/{id}/resume")
async def resume(visit: Visit, id: str) -> Response:
    await visit.api.post("/jobs/{}/resume", id)
    return visit.go_back()


@router.post("/jobs/{id}/retry")
async def retry(visit: Visit, id: str) -> Response:
    await visit.api.post("/jobs/{}/retry", id, failed="failed" in visit.form)
    return visit.go_to(url("/jobs/{}", id))
