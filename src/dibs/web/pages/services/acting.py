"""The buttons on a service's page."""

from starlette.responses import Response

from dibs.web.addresses import url
from dibs.web.forms import Typed, refusal_at, refusals_at
from dibs.web.routing import Router
from dibs.web.visit import Visit

router = Router()


@router.post("/services/{owner}/{name}/open")
async def open_service(visit: Visit, owner: str, name: str) -> Response:
    return visit.go_to((await visit.api.post("/services/{}/link", name, owner=owner))["url"])


@router.post("/services/{owner}/{name}/start")
async def start_again(visit: Visit, owner: str, name: str) -> Response:
    started = await visit.api.post("/services", owner=owner, body={"name": name})
    warnings = started["notices"]
    return visit.go_to(url("/services/{}/{}", owner, name), f"{name} is started again.", warnings=warnings)


@router.post("/services/{owner}/{name}/protect")
async def protect(visit: Visit, owner: str, name: str) -> Response:
    return await _mark(visit, owner, name, protected=True)


@router.post("/services/{owner}/{name}/unprotect")
async def unprotect(visit: Visit, owner: str, name: str) -> Response:
    return await _mark(visit, owner, name, protected=False)


async def _mark(visit: Visit, owner: str, name: str, *, protected: bool) -> Response:
    replica = visit.form.text("replica")
    await visit.api.patch("/services/{}/replicas/{}", name, replica, owner=owner, body={"protected": protected})
    return visit.go_back(f"Replica {replica} is {'' if protected else 'no longer '}protected.")


@router.post("/services/{owner}/{name}/range")
async def set_range(visit: Visit, owner: str, name: str) -> Response:
    given = visit.form.given("min_replicas", "max_replicas")
    change = given if "max_replicas" in given else {"unset": "max_replicas"}
    await visit.api.patch("/services/{}", name, owner=owner, body=change)
    return visit.go_back("Its autoscaling is saved." if "max_replicas" in given else "Autoscaling is off.")


def recipients_in(typed: Typed) -> str:
    if not typed.text("people").strip(", "):
        raise refusal_at("people", "Name a user or a group.")
    return typed.text("people")


@router.post("/services/{owner}/{name}/share")
async def share(visit: Visit, owner: str, name: str) -> Response:
    people = recipients_in(visit.form)
    with refusals_at("people"):
        await visit.api.post("/services/{}/share", name, owner=owner, body={"people": people})
    return visit.go_back(f"{name} is shared with {people}.")


@router.post("/services/{owner}/{name}/unshare")
async def unshare(visit: Visit, owner: str, name: str) -> Response:
    people = recipients_in(visit.form)
    await visit.api.post("/services/{}/unshare", name, owner=owner, body={"people": people})
    return visit.go_back(f"{name} is no longer shared with {people.removeprefix('user:')}.")
