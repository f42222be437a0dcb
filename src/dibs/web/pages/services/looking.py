"""The list of services, and one service."""

from starlette.responses import Response

from dibs.web.api import Json
from dibs.web.routing import Router
from dibs.web.visit import Visit

ROWS = 50
EVENTS, EVENTS_READ = 12, 60
_MINOR_EVENTS = ("controller_chosen", "node_chosen")  # A replica's own page has them.

router = Router()


@router.get("/services", live=True)
async def list_services(visit: Visit) -> Response:
    skip = visit.query.number("skip")
    found = await visit.api.get("/services", all=True, brief=True, skip=skip, limit=ROWS + 1)
    notebook = next((app["name"] for app in await visit.api.get("/apps") if app["listen"]), None)
    paging = {"page_size": ROWS, "read": skip + len(found)}
    return visit.page("services/list.html", services=found[:ROWS], notebook=notebook, note_on=note_on, **paging)


@router.get("/services/{owner}/{name}", live=True)
async def show_service(visit: Visit, owner: str, name: str) -> Response:
    skip = visit.query.number("skip")
    service = await visit.api.get("/services/{}", name, owner=owner, skip=skip, limit=ROWS)
    events = await visit.api.get("/services/{}/events", name, owner=owner, limit=EVENTS_READ)
    events = [each for each in reversed(events) if each["kind"] not in _MINOR_EVENTS][:EVENTS]
    return visit.page("services/service.html", service=service, events=events, note=note_on(service), page_size=ROWS)


def note_on(service: Json) -> str:
    """What is not as wanted, without the counts that the page has as figures."""
    counts = f"{service['wanted']} wanted, {service['tally']['running']} running."
    return str(service["reason"]["message"]).removeprefix(counts).strip()
