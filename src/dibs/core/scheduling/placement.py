"""Starting a job now: choosing its nodes, its pool and its controller together."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter

from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import Job
from dibs.core.nodes.model import Node
from dibs.core.resources import Amount
from dibs.core.scheduling.caps import Caps, Route
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.reach import Team, names_for, names_that_could_hold, teams
from dibs.core.scheduling.survey import Survey
from dibs.core.scheduling.vacancies import Shelves
from dibs.core.state.model import State, gang_of

SHELVES_WEIGHED = 16
_LEVEL = attrgetter("level")


def room_for(outlooks: Outlooks, job: Job, node: Node) -> Amount:
    return outlooks.of(node).room_now(job) if node.holders else node.free


def with_room(outlooks: Outlooks, job: Job, nodes: Iterable[Node]) -> Iterator[Node]:
    """Out of nodes that have the space, the ones where no hold keeps it from the job."""
    for node in nodes:
        if not node.holders or node.spec.fits(job.need, outlooks.of(node).room_now(job)):
            yield node


def ways_to_start(state: State, outlooks: Outlooks, caps: Caps, survey: Survey) -> Iterator[tuple[Team, Route]]:
    """Teams that have room, best first, whether or not a cap is in their way."""
    job = caps.job
    if job.terms.nodes > 1:
        for team in teams(state.policy, job.terms, best_first(state, outlooks, job, survey.shelves_for(job))):
            yield team, caps.route(team)
        return
    for level, names in _by_preference(state, job):
        for node in best_first(state, outlooks, job, survey.shelves_for(job, names)):
            route = caps.route([node])
            if level is None or route.pools[0].level <= level:  # Or the preferred of its pools is full.
                yield [node], route
            if route.full and caps.is_full_for_all_like(node, route):
                break


def _by_preference(state: State, job: Job) -> Iterator[tuple[int | None, frozenset[str] | None]]:
    """The nodes of each level of its pools in turn. One whose engine has let it down comes after them all."""
    terms, place = job.terms, job.terms.request.place
    if job.live or not any(map(_LEVEL, place.pools)):
        yield None, None
        return
    for level, shares in groupby(sorted(place.pools, key=_LEVEL), key=_LEVEL):
        request = terms.request._replace(place=place._replace(pools=tuple(shares)))
        names = names_that_could_hold(state, terms._replace(request=request))
        yield level, names - {avoided} if (avoided := _let_down_by(job)) else names
    if avoided := _let_down_by(job):
        yield None, names_for(state, job) & {avoided}


def _let_down_by(job: Job) -> object:
    return job.setback and job.setback.reason.details.get("node")


def best_first(state: State, outlooks: Outlooks, job: Job, shelves: Shelves) -> Iterator[Node]:
    """Those with room: a hybrid node, then the one where it wastes least of the GPUs, then the fullest."""
    if state.ledger.gpu_mix.jobs:
        nodes = _least_waste_first(state, job, (with_room(outlooks, job, shelf) for shelf in shelves))
    else:
        nodes = with_room(outlooks, job, chain.from_iterable(shelves))
    return iter(sorted(nodes, key=lambda node: node.spec.name == avoided)) if (avoided := _let_down_by(job)) else nodes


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
