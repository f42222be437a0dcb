"""Starting a job now: choosing its nodes, its pool and its controller together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter

from dibs.core import lifecycle
from dibs.core.jobs import Job
from dibs.core.resources import Amount
from dibs.core.scheduling.caps import Caps, Route
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.reach import Team
from dibs.core.scheduling.vacancies import Shelves, shelved
from dibs.core.state import Node, State, gang_of

SHELVES_WEIGHED = 16
_LEVEL = attrgetter("level")


def room_for(outlooks: Outlooks, job: Job, node: Node) -> Amount:
    return outlooks.of(node).room_now(job) if node.holders else node.free


def with_room(outlooks: Outlooks, job: Job, nodes: Iterable[Node]) -> Iterator[Node]:
    """Out of nodes that have the space, the ones where no hold keeps it from the job."""
    for node in nodes:
        if not node.holders or node.spec.fits(job.need, outlooks.of(node).room_now(job)):
            yield node


def best_first(state: State, outlooks: Outlooks, caps: Caps, shelves: Shelves) -> Iterator[Node]:
    """Those with room. The preferred pool comes first, then a hybrid node, the least waste of GPUs, and the fullest."""
    job = caps.job
    if job.setback or any(map(_LEVEL, job.terms.request.place.pools)):
        return chain.from_iterable(_in_order(state, outlooks, job, each) for each in _by_preference(caps, shelves))
    return _in_order(state, outlooks, job, shelves)


def _in_order(state: State, outlooks: Outlooks, job: Job, shelves: Shelves) -> Iterator[Node]:
    if state.ledger.gpu_mix.jobs:
        return _least_waste_first(state, job, (with_room(outlooks, job, shelf) for shelf in shelves))
    return with_room(outlooks, job, chain.from_iterable(shelves))


def _by_preference(caps: Caps, shelves: Shelves) -> list[Shelves]:
    job = caps.job
    let_down_by = job.setback and job.setback.reason.details.get("node")
    groups: dict[tuple[bool, int], list[Node]] = defaultdict(list)
    for node in chain.from_iterable(shelves):
        level = caps.route([node]).pools[0].level if job.terms.nodes == 1 and not job.live else 0
        groups[node.spec.name == let_down_by, level].append(node)
    return [shelved(groups[key]) for key in sorted(groups)]


def _least_waste_first(state: State, job: Job, shelves: Iterator[Iterator[Node]]) -> Iterator[Node]:
    """One node from each of the fullest shelves is weighed. Weighing more packs hardly any better."""
    weighed: list[tuple[Node, Iterator[Node]]] = []
    for shelf in shelves:
        if node := next(shelf, None):
            weighed.append((node, shelf))
            if len(weighed) == SHELVES_WEIGHED or not any(node.free.gpus):  # None beats one that has no GPU to waste.
                break
    if len(weighed) > 1:
        need, gauge = job.need, state.ledger.gpu_mix.gauge
        weighed.sort(key=lambda each: (not each[0].spec.controls, gauge.waste_added(need, each[0].free)))
    for node, rest in weighed:
        yield node
        yield from rest
    yield from chain.from_iterable(shelves)


def start_on(state: State, outlooks: Outlooks, job: Job, team: Team, route: Route) -> None:
    upset = [node for node in team if node.holders and not outlooks.of(node).is_indifferent_to(job)]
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
        if node.holders and node in upset:
            state.wake(node)
