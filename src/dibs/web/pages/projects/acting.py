"""Running, sharing and deleting a project."""

from starlette.responses import Response

from dibs.core.text.units import format_count
from dibs.web.addresses import url
from dibs.web.forms import refusals_at
from dibs.web.pages.projects.looking import jobs_to_retry
from dibs.web.pages.services.acting import recipients_in
from dibs.web.routing import Router
from dibs.web.visit import Visit

MOST_WARNINGS = 5

router = Router()


@router.post("/projects/{owner}/{name}/run")
async def run(visit: Visit, owner: str, name: str) -> Response:
    started = await visit.api.post("/projects/{}/run", name, owner=owner, body=visit.form.given("fit", "directory"))
    notices = started["notices"]
    if (more := len(notices) - MOST_WARNINGS) > 1:
        notices[MOST_WARNINGS:] = [f"There are {more} more of these."]
    return visit.go_to(url("/projects/{}/{}", owner, name), f"{name} is started.", warnings=notices)


@router.post("/projects/{owner}/{name}/retry")
async def retry(visit: Visit, owner: str, name: str) -> Response:
    jobs = jobs_to_retry(await visit.api.get("/projects/{}", name, owner=owner))
    for job in jobs:
        await visit.api.post("/jobs/{}/retry", job)
    return visit.go_back(f"{format_count(len(jobs), 'step')} will be run again.")


@router.post("/projects/{owner}/{name}/share/review")
async def review_sharing(visit: Visit, owner: str, name: str) -> Response:
    people = recipients_in(visit.form)
    with refusals_at("people"):
        report = await visit.api.post("/projects/{}/share", name, owner=owner, body={"people": people, "dry_run": True})
    short = {each["user"] for each in report["shortfalls"]}
    context = {"shortfalls": report["shortfalls"], "short": sorted(short)}
    fine = [user for user in report["people"] if user not in short]
    return visit.page("projects/share.html", owner=owner, name=name, people=people, fine=fine, **context)


@router.post("/projects/{owner}/{name}/share")
async def share(visit: Visit, owner: str, name: str) -> Response:
    people = recipients_in(visit.form)
    with refusals_at("people"):
        await visit.api.post("/projects/{}/share", name, owner=owner, body={"people": people})
    return visit.go_back(f"{name} is shared with {people}. It runs under the limits of whoever runs it.")


@router.post("/projects/{owner}/{name}/unshare")
async def unshare(visit: Visit, owner: str, name: str) -> Response:
    people = recipients_in(visit.form)
    await visit.api.post("/projects/{}/unshare", name, owner=owner, body={"people": people})
    return visit.go_back(f"{name} is no longer shared with {people.removeprefix('user:')}.")


@router.post("/projects/{owner}/{name}/delete")
async def delete(visit: Visit, owner: str, name: str) -> Response:
    await visit.api.delete("/projects/{}", name, owner=owner)
    return visit.go_to("/projects", f"{name} is deleted. Jobs that it has started go on.")
