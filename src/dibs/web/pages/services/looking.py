"""The list of services, and one service."""

from starlette.responses import Response

from dibs.web.api import Json
from dibs.web.pages.services.paging import Paging
from dibs.web.routing import Router
from dibs.web.visit import Visit

ROWS = 50
EVENTS, EVENTS_READ = 12, 60
_MINOR_EVENTS = ("controller_chosen", "node_chosen")  # A replica's own page has them.

router = Router()


@router.get("/services", live=True)
async def list_services(visit: Visit) -> Response:
    paging = Paging(visit, ROWS)
    found = await visit.api.get("/services", all=True, brief=True, skip=paging.skip, limit=ROWS + 1)
    links = paging.links(has_more=len(found) > ROWS)
    return visit.page("services/list.html", services=found[:ROWS], links=links, note_on=note_on)


@router.get("/services/{owner}/{name}", live=True)
async def show_service(visit: Visit, owner: str, name: str) -> Response:
    paging = Paging(visit, ROWS)
    service = await visit.api.get("/services/{}", name, owner=owner, skip=paging.skip, limit=ROWS)
    events = await visit.api.get("/services/{}/events", name, owner=owner, limit=EVENTS_READ)
    events = [each for each in reversed(events) if each["kind"] not in _MINOR_EVENTS][:EVENTS]
    links = paging.links(has_more=paging.skip + ROWS < service["tally"]["replicas"])
    context = {"service": service, "events": events, "note": note_on(service), "skip": paging.skip}
    return visit.page("services/service.html", **context, links=links)


def note_on(service: Json) -> str:
    """What is not as wanted, without the counts that the page has as figures."""
    counts = f"{service['wanted']} wanted, {service['tally']['running']} running."
    return str(service["reason"]["message"]).removeprefix(counts).strip()
