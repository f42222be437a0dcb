"""One node: what it holds, what it offers, and emptying it."""

from starlette.responses import Response

from dibs.web.charts.colours import COLOURS, colours_of
from dibs.web.charts.holdings import node_gauges
from dibs.web.routing import Router
from dibs.web.visit import Visit

JOBS_ON_A_PAGE = 50

router = Router()


@router.get("/nodes")
async def all_nodes(visit: Visit) -> Response:
    return visit.go_to("/#nodes")


@router.get("/nodes/{name}", live=True)
async def node(visit: Visit, name: str) -> Response:
    skip = visit.query.number("skip")
    found = await visit.api.get("/nodes/{}", name, skip=skip, limit=JOBS_ON_A_PAGE)
    colours = await _colours(visit, [each["user"] for each in (*found["users"], *found["slots_by_user"])])
    return visit.page(
        "overview/node.html",
        node=found,
        colours=colours,
        gauges=list(node_gauges(found, colours)),
        page_size=JOBS_ON_A_PAGE,
    )


async def _colours(visit: Visit, people: list[str]) -> dict[str, str]:
    """The Overview's, if it has one for each of them."""
    largest = [each["user"] for each in (await visit.api.get("/occupancy", limit=0, users=COLOURS))["users"]]
    named = list(dict.fromkeys(people))[:COLOURS]
    colours = colours_of(largest if set(named) <= set(largest) else named)
    return {person: colours[person] for person in named}


@router.post("/nodes/{name}/drain")
async def drain(visit: Visit, name: str) -> Response:
    drained = await visit.api.post("/nodes/{}/drain", name, body=visit.form.given("deadline", "note"))
    return visit.go_back(f"{name} is {drained['state']}.")


@router.post("/nodes/{name}/resume")
async def resume(visit: Visit, name: str) -> Response:
    resumed = await visit.api.post("/nodes/{}/resume", name)
    return visit.go_back(f"{name} is {resumed['state']}.")


@router.post("/nodes/{name}/forget")
async def forget(visit: Visit, name: str) -> Response:
    await visit.api.delete("/nodes/{}", name)
    return visit.go_to("/", f"{name} is forgotten. If its process has died, end by hand what it was running.")
