"""Routes that show the whole site at a glance."""

import math
from collections.abc import Mapping
from typing import Annotated

from fastapi import Query, Request, Response

from dibs.core.nodes.draining import node_named
from dibs.core.reasons import Refusal
from dibs.core.text.units import DAY, HOUR, WHOLE, parse_duration
from dibs.documents.jobs.views import ResourcesView
from dibs.server.api.call import Call, Id
from dibs.server.api.paging import Skip
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.overview.history import step_for
from dibs.server.overview.holdings import occupied_node
from dibs.server.overview.occupancy import matching_nodes, totals_and_users
from dibs.server.overview.use import use_of
from dibs.server.overview.views import HistoryView, OccupancyView, OccupiedNodeView, PeriodView, QueueView, UseView

Most = Annotated[int, Query(ge=0, le=1000)]

router = router_for("site")


@router.get("/occupancy", response_model=OccupancyView)
async def show_occupancy(
    call: Call,
    pool: str | None = None,
    state: Annotated[str | None, Query(description="ready, draining, drained, closed or unreachable.")] = None,
    name: Annotated[str | None, Query(description="Any part of a node's name.")] = None,
    skip: Skip = 0,
    limit: Most = 50,
    holders: Annotated[Most, Query(description="The most jobs to list on each node.")] = 24,
    users: Annotated[Most, Query(description="The most users to list for the site.")] = 20,
) -> Response:
    """Who holds what, and what is held but idle: the site's totals, and a page of its nodes, controllers first."""
    writer = call.writer
    writer.gauge.look()
    matching = matching_nodes(writer.state, pool, state, name)
    totals, largest = totals_and_users(writer, users)
    view: OccupancyView = {
        "totals": totals,
        "users": largest,
        "user_count": len(writer.state.ledger.users),
        "matching": len(matching),
        "nodes": [occupied_node(writer, node, skip=0, limit=holders) for node in matching[skip : skip + limit]],
    }
    return reply(view)


@router.get("/occupancy/history", response_model=HistoryView)
async def occupancy_history(call: Call, span: Annotated[str, Query(description="From 1h to 30d.")] = "1d") -> Response:
    """What was offered, held and waiting, as means in which every job counts for as long as it lasted."""
    seconds, now = _read_span(span), call.writer.clock.now()
    step = step_for(seconds)
    first = math.ceil((now - seconds) / step) * step
    periods = [_period(start, means) for start, means in call.writer.history.means(step, first, now).items()]
    view: HistoryView = {"start": first, "end": now, "step": step, "periods": periods}
    return reply(view)


@router.get("/nodes/{name}", response_model=OccupiedNodeView)
async def show_node(call: Call, name: str, skip: Skip = 0, limit: Most = 200) -> Response:
    """One node, with a page of the jobs on it, largest first."""
    node = node_named(call.writer.state, name)
    call.writer.gauge.look()
    return reply(occupied_node(call.writer, node, skip=skip, limit=limit))


@router.get("/queue", response_model=QueueView)
async def show_queue(call: Call, request: Request, limit: Annotated[int, Query(ge=1, le=100)] = 20) -> Response:
    """The first waiting jobs in the scheduler's order, each with its reason and expected start."""
    writer = call.writer
    writer.state.advance(writer.clock.now())
    return reply(request.app.state.queue_front.view(writer.state, writer.watchers.turns, limit))


@router.get("/jobs/{id}/use", response_model=UseView)
async def job_use(call: Call, job: Id) -> Response:
    """What a running job is using. Asking starts the measuring, so the first answer may have no figures yet."""
    return reply(use_of(call.writer, job))


def _read_span(text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise Refusal("invalid", f"span: {error}") from None
    if not HOUR <= seconds <= 30 * DAY:
        raise Refusal("invalid", f"span: {text!r} is not between 1h and 30d.")
    return seconds


def _period(start: int, means: Mapping[str, float]) -> PeriodView:
    def resources(kind: str) -> ResourcesView:
        cpu, gpu = (round(means[f"{kind}_{name}"] / WHOLE, 4) for name in ("cpu", "gpu"))
        return {"cpu": cpu, "memory": round(means[f"{kind}_memory"]), "gpu": gpu}

    return {
        "start": start,
        "offered": resources("offered"),
        "used": resources("held"),
        "waiting": resources("waiting"),
        "running_jobs": round(means["held_jobs"], 4),
        "waiting_jobs": round(means["waiting_jobs"], 4),
    }
