"""The front page: who holds what, who waits, and how busy the site has been."""

from starlette.responses import Response

from dibs.core.text.units import HOUR
from dibs.web.api import Json
from dibs.web.charts.colours import COLOURS, colours_of
from dibs.web.charts.history import history_of
from dibs.web.charts.holdings import node_gauges, site_gauges
from dibs.web.routing import Router
from dibs.web.visit import Visit

NODES_IN_FULL = 2
NODES_ON_A_PAGE = 12
JOBS_NAMED = 24
QUEUE_LENGTHS = (8, 100)
SPANS = {"1h": "Hour", "1d": "Day", "7d": "Week", "30d": "Month"}

router = Router()


@router.get("/", live=True)
async def overview(visit: Visit) -> Response:
    skip, filters = visit.query.number("skip"), visit.query.given("name", "pool", "state")
    occupancy = await _occupancy(visit, skip, filters)
    colours = colours_of(_people_to_colour(occupancy, visit.me["user"]))
    span, history = await _history(visit)
    whole_queue = "queue" in visit.query
    return visit.page(
        "overview/overview.html",
        occupancy=occupancy,
        colours=colours,
        gauges=list(site_gauges(occupancy, colours)),
        nodes=[(node, list(node_gauges(node, colours))) for node in occupancy["nodes"]],
        in_full=occupancy["matching"] <= NODES_IN_FULL,
        filters=filters,
        can_filter=bool(filters) or occupancy["totals"]["nodes"] > NODES_IN_FULL,
        page_size=NODES_ON_A_PAGE,
        troubles=(await visit.api.get("/server"))["troubles"],
        queue=await visit.api.get("/queue", limit=QUEUE_LENGTHS[whole_queue]),
        whole_queue=whole_queue,
        history=history_of(history),
        span=span,
        spans=SPANS,
    )


async def _occupancy(visit: Visit, skip: int, filters: dict[str, str]) -> Json:
    """A few nodes are divided by job. Many are divided by person, which needs no list of their jobs."""
    page = {"skip": skip, "limit": NODES_ON_A_PAGE, "users": COLOURS, **filters}
    found = await visit.api.get("/occupancy", holders=0, **page)
    if found["matching"] <= NODES_IN_FULL:
        return await visit.api.get("/occupancy", holders=JOBS_NAMED, **page)
    return found


def _people_to_colour(occupancy: Json, me: str) -> list[str]:
    """Those who hold most, and the reader wherever they are to be seen."""
    largest = [each["user"] for each in occupancy["users"]]
    if me not in largest and any(each["user"] == me for node in occupancy["nodes"] for each in node["users"]):
        return [*largest[: COLOURS - 1], me]
    return largest


async def _history(visit: Visit) -> tuple[str, Json]:
    """Unless a span is chosen: a day, or an hour while there is no more than that to show."""
    chosen = visit.query.text("span")
    span = chosen if chosen in SPANS else "1d"
    history = await visit.api.get("/occupancy/history", span=span)
    if span != chosen and all(period["start"] > history["end"] - HOUR for period in history["periods"]):
        return "1h", await visit.api.get("/occupancy/history", span="1h")
    return span, history
