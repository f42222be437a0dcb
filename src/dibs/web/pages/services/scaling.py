"""Scaling and stopping, each with a look at what it would do first."""

from starlette.responses import Response

from dibs.core.reasons import Refusal, listing
from dibs.core.text.units import format_count
from dibs.web.addresses import url
from dibs.web.api import Json
from dibs.web.forms import Form, Typed, refusal_at
from dibs.web.routing import Router
from dibs.web.visit import Visit

MOST_NAMED = 5

router = Router()


@router.get("/services/{owner}/{name}/scale")
async def plan_scale(visit: Visit, owner: str, name: str) -> Response:
    asked = Typed([*(pair for pair in visit.query.pairs if pair[0] in ("replicas", "remove")), ("when", "wait")])
    return await _plan_page(visit, owner, name, visit.form_named("scale").typed or asked)


@router.post("/services/{owner}/{name}/scale/preview")
async def preview_scale(visit: Visit, owner: str, name: str) -> Response:
    return await _plan_page(visit, owner, name, visit.form)


async def _plan_page(visit: Visit, owner: str, name: str, typed: Typed) -> Response:
    form = visit.form_named("scale")
    try:
        service, reason = await _scale(visit, owner, name, typed, dry_run=True), None
    except Refusal as refusal:
        if refusal.reason.code == "forbidden":
            raise
        service, reason = await visit.api.get("/services/{}", name, owner=owner, limit=0), refusal.reason
    plan = service.get("plan")
    whys = {each["id"]: each for each in plan["going"]} if plan else {}
    staying = [
        each
        for each in service["replicas"]
        if plan and each["id"] not in whys and (not each["leaving"] or each["id"] in plan["taken_back"])
    ]
    context = {
        "form": form if form.is_refused else Form("scale", typed, reason),
        "going": [each | whys[each["id"]] for each in service["replicas"] if each["id"] in whys],
        "staying": sorted(staying, key=lambda each: not (each["busy"] or each["protected"])),
    }
    return visit.page("services/scale.html", service=service, plan=plan, **context)


@router.post("/services/{owner}/{name}/scale")
async def scale(visit: Visit, owner: str, name: str) -> Response:
    wanted = (await visit.api.get("/services/{}", name, owner=owner, limit=0))["wanted"]
    if wanted != visit.form.number("_seen", wanted):
        raise refusal_at("replicas", f"It has been scaled to {wanted} since you looked. See what would happen now.")
    service = await _scale(visit, owner, name, visit.form, dry_run=False)
    said = [f"{name} is scaled to {format_count(service['wanted'], 'replica')}."]
    if going := [each["id"] for each in service["plan"]["going"]]:
        said.append(f"{listing(going, most=MOST_NAMED)} {'goes' if len(going) == 1 else 'go'}.")
    return visit.go_to(url("/services/{}/{}", owner, name), " ".join(said))


async def _scale(visit: Visit, owner: str, name: str, typed: Typed, *, dry_run: bool) -> Json:
    body = {"replicas": typed.text("replicas"), "remove": typed.all("remove"), "dry_run": dry_run, **_urgency(typed)}
    try:
        return await visit.api.post("/services/{}/scale", name, owner=owner, body=body)
    except Refusal as refusal:
        reason = refusal.reason
        if reason.code in ("invalid", "over_limit") and "problems" not in reason.details:
            raise refusal_at("replicas", reason.message) from None
        raise


def _urgency(typed: Typed) -> dict[str, object]:
    if typed.text("when") != "deadline":
        return {"force": typed.text("when") == "force"}
    if not typed.text("deadline"):
        raise refusal_at("deadline", "Say how long to wait, as in 30m or 2h.")
    return {"deadline": typed.text("deadline")}


@router.get("/services/{owner}/{name}/stop")
async def plan_stop(visit: Visit, owner: str, name: str) -> Response:
    service = await visit.api.get("/services/{}", name, owner=owner, limit=0)
    if not service["may_change"] or service["state"] == "stopped":
        return visit.go_to(url("/services/{}/{}", owner, name))
    return visit.page("services/stop.html", service=service)


@router.post("/services/{owner}/{name}/stop")
async def stop(visit: Visit, owner: str, name: str) -> Response:
    await visit.api.post("/services/{}/stop", name, owner=owner, body=_urgency(visit.form))
    return visit.go_to(url("/services/{}/{}", owner, name))
