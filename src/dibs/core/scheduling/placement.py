"""Starting a job now: choosing its nodes, its pool and its controller together."""

from collections.abc import Iterable, Iterator

from dibs.core import lifecycle
from dibs.core.jobs import Job
from dibs.core.resources import Amount
from dibs.core.scheduling.caps import Caps, Route
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.reach import Team
from dibs.core.state import Node, State, gang_of


def room_for(outlooks: Outlooks, job: Job, node: Node) -> Amount:
    return outlooks.of(node).room_now(job) if node.holders else node.free


def with_room(outlooks: Outlooks, job: Job, nodes: Iterable[Node]) -> Iterator[Node]:
    need = job.need
    return (node for node in nodes if node.spec.fits(need, room_for(outlooks, job, node)))


def best_first(caps: Caps, nodes: list[Node]) -> list[Node]:
    """The preferred pool, then a hybrid node, then the fullest, which leaves the large gaps and the GPUs to others."""
    job = caps.job
    if len(nodes) < 2:
        return nodes
    let_down_by = job.setback and job.setback.reason.details.get("node")
    has_levels = job.terms.nodes == 1 and any(share.level for share in job.terms.request.place.pools)

    def key(node: Node) -> tuple[int, ...]:
        level = caps.route([node]).pools[0].level if has_levels else 0
        return node.spec.name == let_down_by, level, not node.spec.controls, sum(node.free.gpus), node.free.cpu

    return sorted(nodes, key=key)


def start_on(state: State, outlooks: Outlooks, job: Job, team: Team, route: Route) -> None:
    if job.live:
        lifecycle.thaw(state, job)
    else:
        # All are carved first, since a start ends the gang's holds and so changes what the nodes seem to have.
        amounts = [node.spec.carve(job.need, room_for(outlooks, job, node)) for node in team]
        for rank, node, amount, share in zip(gang_of(state, job) or [job], team, amounts, route.pools, strict=True):
            pool = None if job.terms.request.place.housekeeping else share.pool
            lifecycle.launch(state, rank, node, amount, node if node.spec.controls else route.controller, pool)
    for node in team:
        outlooks.discard(node)
        if node.holders:
            state.wake(node)
