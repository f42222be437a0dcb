"""The list of projects, and one project."""

from collections import Counter

from starlette.responses import Response

from dibs.web.api import Json
from dibs.web.pages.services.paging import Paging
from dibs.web.routing import Router
from dibs.web.step_graph import lay_out
from dibs.web.visit import Visit

PROJECTS, STEPS = 25, 50
_NEED_NO_REASON = ("running", "succeeded")

router = Router()


@router.get("/projects", live=True)
async def list_projects(visit: Visit) -> Response:
    paging = Paging(visit, PROJECTS)
    found = await visit.api.get("/projects", brief=True, skip=paging.skip, limit=PROJECTS + 1)
    links = paging.links(has_more=len(found) > PROJECTS)
    return visit.page("projects/list.html", projects=found[:PROJECTS], links=links, tally_of=_tally_of)


@router.get("/projects/{owner}/{name}", live=True)
async def show_project(visit: Visit, owner: str, name: str) -> Response:
    project, paging = await visit.api.get("/projects/{}", name, owner=owner), Paging(visit, STEPS)
    steps, ran = project["steps"], project["run"]["steps"] if project["run"] else {}
    rows = steps[paging.skip :][:STEPS]
    context = {
        "layout": lay_out({step["name"]: step["after"] for step in steps}),
        "steps": {step["name"]: step for step in steps},
        "reasons": await _reasons(visit, [ran[step["name"]] for step in rows if step["name"] in ran]),
        "links": paging.links(has_more=paging.skip + STEPS < len(steps)),
        "tally": _tally_of(project),
    }
    return visit.page("projects/project.html", project=project, ran=ran, rows=rows, **context)


def _tally_of(project: Json) -> Counter[str]:
    return Counter(each["state"] for each in project["run"]["steps"].values()) if project["run"] else Counter()


async def _reasons(visit: Visit, ran: list[Json]) -> dict[str, str]:
    """Why a job waits or did not succeed, by its id."""
    ids = [each["job"] for each in ran if each["job"] and each["state"] not in _NEED_NO_REASON]
    jobs = await visit.api.get("/jobs", id=ids) if ids else []
    return {job["id"]: job["reason"]["message"] for job in jobs if job["reason"]}
