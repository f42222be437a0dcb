"""The list of projects, and one project."""

from collections import Counter

from starlette.responses import Response

from dibs.web.api import Json
from dibs.web.routing import Router
from dibs.web.step_graph import lay_out
from dibs.web.visit import Visit

PROJECTS, STEPS = 25, 50
_NEED_NO_REASON = ("running", "succeeded")

router = Router()


@router.get("/projects", live=True)
async def list_projects(visit: Visit) -> Response:
    skip = visit.query.number("skip")
    found = await visit.api.get("/projects", brief=True, skip=skip, limit=PROJECTS + 1)
    paging = {"page_size": PROJECTS, "read": skip + len(found)}
    return visit.page("projects/list.html", projects=found[:PROJECTS], tally_of=_tally_of, **paging)


@router.get("/projects/{owner}/{name}", live=True)
async def show_project(visit: Visit, owner: str, name: str) -> Response:
    project = await visit.api.get("/projects/{}", name, owner=owner)
    steps, ran = project["steps"], project["run"]["steps"] if project["run"] else {}
    rows = steps[visit.query.number("skip") :][:STEPS]
    context = {
        "layout": lay_out({step["name"]: step["after"] for step in steps}),
        "steps": {step["name"]: step for step in steps},
        "reasons": await _reasons(visit, [ran[step["name"]] for step in rows if step["name"] in ran]),
        "page_size": STEPS,
        "tally": _tally_of(project),
        "can_retry": bool(jobs_to_retry(project)),
        "directory": await _directory_of(visit, ran),
    }
    return visit.page("projects/project.html", project=project, ran=ran, rows=rows, **context)


def _tally_of(project: Json) -> Counter[str]:
    return Counter(each["state"] for each in project["run"]["steps"].values()) if project["run"] else Counter()


def jobs_to_retry(project: Json) -> list[int]:
    """In the order of their numbers, since a job cannot be retried before those that it comes after."""
    ran = project["run"]["steps"].values() if project["run"] else ()
    return sorted(int(each["job"]) for each in ran if each["job"] and each["state"] in ("failed", "cancelled"))


async def _directory_of(visit: Visit, ran: Json) -> str | None:
    """That of the latest run. It is never taken from the address, since it decides whose files are run."""
    job = next((each["job"] for each in ran.values() if each["job"]), None)
    return job and (await visit.api.get("/jobs/{}", job))["directory"]


async def _reasons(visit: Visit, ran: list[Json]) -> dict[str, str]:
    """Why a job waits or did not succeed, by its id."""
    ids = [each["job"] for each in ran if each["job"] and each["state"] not in _NEED_NO_REASON]
    jobs = await visit.api.get("/jobs", id=ids) if ids else []
    return {job["id"]: job["reason"]["message"] for job in jobs if job["reason"]}
