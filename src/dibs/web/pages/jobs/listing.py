"""The list of jobs, and cancelling several of them."""

from starlette.responses import Response

from dibs.core.jobs.model import JobState
from dibs.core.reasons import Refusal, jobs_listing
from dibs.web.api import Refused
from dibs.web.pages.jobs.paging import NO_JOBS, page_of
from dibs.web.routing import Router
from dibs.web.visit import Visit

PAGE = 40
REFUSALS_SPELT_OUT = 10
UNFINISHED = "unfinished"

router = Router()


@router.get("/jobs", live=True)
async def jobs(visit: Visit) -> Response:
    chosen, problem = visit.query.given("search", "state", "user", "app"), None
    wanted = {**chosen, "state": None} if chosen.get("state") == UNFINISHED else {**chosen, "all": True}
    try:
        page = await page_of(visit, "/jobs", size=PAGE, **wanted)
    except Refused as refused:
        if refused.status not in (404, 422):
            raise
        page, problem = NO_JOBS, refused.reason.message
    known = [app["name"] for app in await visit.api.get("/apps")]
    apps = _choices(sorted({*known, *filter(None, [chosen.get("app"), *(job["app"] for job in page.jobs)])}))
    states = _choices([UNFINISHED, *JobState])
    return visit.page("jobs/list.html", page=page, chosen=chosen, problem=problem, apps=apps, states=states)


def _choices(names: list[str]) -> list[tuple[str, str]]:
    return [("", "Any"), *((name, name) for name in names)]


@router.post("/jobs/cancel")
async def cancel_several(visit: Visit) -> Response:
    if not (ids := visit.form.all("id")):
        raise Refusal("invalid", "No job was selected. Tick the ones to cancel.")
    outcomes = await visit.api.post("/jobs/cancel", body={"ids": ids})
    refused = [each for each in outcomes if each["error"]]
    warnings = [f"Job {each['id']} was not cancelled. {each['error']['message']}" for each in refused]
    if rest := [each["id"] for each in refused[REFUSALS_SPELT_OUT:]]:
        warnings[REFUSALS_SPELT_OUT:] = [f"Nor could {jobs_listing(rest)} be cancelled."]
    notices = []
    if cancelled := [each["id"] for each in outcomes if each["changed"]]:
        notices.append(f"Cancelled {jobs_listing(cancelled)}.")
    if too_late := [each["id"] for each in outcomes if not (each["changed"] or each["error"])]:
        notices.append(f"There was nothing left to cancel of {jobs_listing(too_late)}.")
    return visit.go_back(" ".join(notices), warnings=warnings) if notices else visit.go_back(warnings=warnings)
