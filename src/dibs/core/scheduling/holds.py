"""Who has room held on which node, and who has a claim on which quota."""

import math
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from dibs.core.jobs.model import Job
from dibs.core.jobs.waiting import drop_hold, grant_hold, set_claim
from dibs.core.nodes.model import Node
from dibs.core.scheduling.budgets import spent_budget
from dibs.core.scheduling.caps import Cap, Caps, full_pools, has_caps
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.plans import Plan, no_sooner_than
from dibs.core.scheduling.quotas import Shortage, missing_after_stops, quotas_of, shortages
from dibs.core.scheduling.ranking import is_overdue, standing
from dibs.core.scheduling.reach import Team, could_run_on, names_for, possible_nodes, teams
from dibs.core.scheduling.survey import Survey, by_position
from dibs.core.state.model import State

MANY_NODES = 16
NODES_WEIGHED = 64


class _Prospect(NamedTuple):
    capped: bool
    starts: list[float]  # Latest first.
    team: Team


def own_plans(state: State, outlooks: Outlooks, job: Job) -> dict[Node, Plan]:
    held = (state.nodes[name] for name in job.holds or ())
    return {node: plan for node in held if (plan := outlooks.of(node).plan_for(job))}


def hold(state: State, outlooks: Outlooks, job: Job, survey: Survey) -> None:
    """Has room gathered for the job where it would start soonest. A gang holds a node for each rank, or none."""
    if job.terms.nodes == 1 and job.holds and survey.nodes.keys() <= job.holds.keys():
        return
    rivals = _rivals(state, job)
    names = _left_by(state, outlooks, job, survey, rivals)
    if job.terms.nodes == 1 and not names:
        return
    own = own_plans(state, outlooks, job)
    if job.terms.nodes > 1 or (own and is_overdue(state, job) and all(p.start == math.inf for p in own.values())):
        nodes = survey.open_to(job, names)
    else:  # It moves its hold to any node that later offers a sooner start.
        nodes = sorted(survey.nearest(job, names, NODES_WEIGHED), key=by_position)
    open_to_it = [node for node in nodes if node not in own and _may_hold(state, outlooks, job, node, rivals)]
    if len(open_to_it) > MANY_NODES and job.terms.nodes == 1 and not state.policy.capped_pools:
        open_to_it = _soonest_of(outlooks, job, open_to_it)
    options = {node: plan for node in open_to_it if (plan := outlooks.of(node).plan_for(job))}
    if not options and job.terms.nodes == 1:
        return
    plans = own | options

    def preference(node: Node) -> tuple[object, ...]:
        """Nobody is evicted while room is already on its way, so that is the room to hold."""
        start, evicts = plans[node].start, plans[node].start <= state.now and bool(plans[node].victims)
        return start, evicts, node not in own, node.spec.distance(job.need, node.free)

    def soonest(among: Iterable[Node]) -> _Prospect | None:
        prospects = (
            _Prospect(bool(full_pools(state, job, team)), sorted((plans[n].start for n in team), reverse=True), team)
            for team in teams(state.policy, job.terms, sorted(among, key=preference))
        )
        return min(prospects, key=lambda each: each[:2], default=None)

    best, mine = soonest(plans), soonest(own)
    if best is None:
        drop_holds(state, outlooks, job)
        return
    if mine is None or (best.starts < mine.starts and best.capped <= mine.capped):
        drop_holds(state, outlooks, job, keeping=best.team)
        chosen = best.team
    elif is_overdue(state, job) and mine.starts[0] == math.inf:
        chosen = list(options)  # The work on its own node may never end.
    else:  # A full pool may open at any time, so the room there is not given up for room in another.
        chosen = best.team if mine.capped and not best.capped else []
    for node in (node for node in chosen if node not in own):
        grant_hold(state, job, node)
        if any(standing(state, job) < standing(state, other) for other in node.holders.values()):
            state.wake(node)
        outlooks.discard(node)


def _soonest_of(outlooks: Outlooks, job: Job, nodes: list[Node]) -> list[Node]:
    """All those where it would start first, found without a plan for every node."""
    need, soonest, starts = job.need, math.inf, {}
    bounds = {node: no_sooner_than(node, need) for node in nodes}
    for node in sorted(nodes, key=bounds.__getitem__):
        if bounds[node] > soonest:
            break
        if bounds[node] == math.inf:
            return nodes
        if plan := outlooks.of(node).plan_for(job):
            starts[node], soonest = plan.start, min(soonest, plan.start)
    return [node for node in nodes if starts.get(node) == soonest]


def _rivals(state: State, job: Job) -> dict[Job, set[Cap]]:
    """The holders in front that compete for the same thing, each with the caps of the full pool that it waits for."""
    rivals = {}
    for other in state.queue.holders.values():
        if other is not job and lane_of(other) == lane_of(job) and standing(state, other) <= standing(state, job):
            team = next(_held_teams(state, other), None) if state.policy.capped_pools else None
            rivals[other] = full_pools(state, other, team) if team else set()
    return rivals


def _left_by(state: State, outlooks: Outlooks, job: Job, survey: Survey, rivals: dict[Job, set[Cap]]) -> frozenset[str]:
    """Rules out at one stroke most of the nodes that `_may_hold` would refuse."""
    left = names_for(state, job)
    for other, full in rivals.items():
        if not full:
            held = [state.nodes[name] for name in other.holds or () if name in left and name in survey.nodes]
            left = _without(left, names_for(state, other))
            if stuck_on := [node.spec.name for node in held if outlooks.is_stuck(other, node)]:
                left = left.union(stuck_on)
    return left


@lru_cache(maxsize=256)
def _without(names: frozenset[str], others: frozenset[str]) -> frozenset[str]:
    return names - others


def could_take_a_hold(state: State, outlooks: Outlooks, job: Job, survey: Survey) -> bool:
    names = _left_by(state, outlooks, job, survey, _rivals(state, job))
    return bool(names) and not survey.nodes.keys().isdisjoint(names)


def _may_hold(state: State, outlooks: Outlooks, job: Job, node: Node, rivals: dict[Job, set[Cap]]) -> bool:
    """One hold at a time among rivals, so that the holder has first pick.

    A holder that may be stuck for ever does not count, or those behind it could starve over room that it spares.
    Nor does one that waits for a full pool, if this job does not.
    """
    return not any(
        could_run_on(state, other, node)
        and not outlooks.is_stuck(other, node)
        and not (full and full.isdisjoint(full_pools(state, job, [node] * job.terms.nodes)))
        for other, full in rivals.items()
    )


def _held_teams(state: State, job: Job) -> Iterator[Team]:
    return teams(state.policy, job.terms, possible_nodes(state, job, (state.nodes[name] for name in job.holds or ())))


def is_capped(state: State, caps: Caps) -> bool:
    """Wherever it holds room, and even after the jobs that are stopping have gone."""
    return has_caps(state) and all(caps.route_after_stops(team).full for team in _held_teams(state, caps.job))


def revise_who_may_pass(state: State, outlooks: Outlooks, job: Job) -> None:
    """A frozen job keeps its part of a cap. If the holder needs that, it must not keep the CPU from that job."""
    held = [state.nodes[name] for name in job.holds or ()]
    caps, lets_by = Caps(state, outlooks, job), False
    if not job.promised and is_capped(state, caps) and any(j.frozen_on for node in held for j in node.tenants.values()):
        will_end = [other for other in state.live_jobs() if not other.frozen_on]
        lets_by = all(caps.route(team, will_end).full for team in _held_teams(state, job))
    if job.holds and any(hold.lets_frozen_by != lets_by for hold in job.holds.values()):
        job.holds = {name: hold._replace(lets_frozen_by=lets_by) for name, hold in job.holds.items()}
        state.touch(job)
        state.wake(*held)


def lane_of(job: Job) -> Hashable:
    """A job that lacks a GPU or a whole node may wait for days, and must not keep the rest from holding room."""
    request = job.terms.request
    frozen_on = job.attempt and job.frozen_on
    return frozen_on or (bool(request.gpu), request.gpu_model, request.place.dedicated, request.place.housekeeping)


def drop_holds(state: State, outlooks: Outlooks, job: Job, keeping: Collection[Node] = ()) -> None:
    for node in [state.nodes[name] for name in job.holds or ()]:
        if node not in keeping:
            drop_hold(state, job, node)
            outlooks.discard(node)


def drop_hopeless_holds(state: State, outlooks: Outlooks, changed: Mapping[str, Node]) -> None:
    held = {changed[name] for job in state.queue.holders.values() for name in job.holds or () if name in changed}
    for node in sorted(held, key=by_position):
        for job in outlooks.of(node).hopeless:
            drop_hold(state, job, node)


def is_kept_back(state: State, job: Job) -> bool:
    """By a budget or a quota, other than by jobs that are stopping for it."""
    if spent_budget(state, job):
        return True
    short = shortages(state, job)
    return any(missing_after_stops(state, shortage) > 0 for shortage in short) if job.promised else bool(short)


def drop_holds_of_those_kept_back(state: State, outlooks: Outlooks) -> None:
    for job_id in sorted(state.queue.holders):
        if is_kept_back(state, job := state.queue.holders[job_id]):
            drop_holds(state, outlooks, job)


def revise_claim(state: State, job: Job, short: list[Shortage]) -> None:
    """A holder claims all that it needs, and any other job what it lacks in the first account that it is short in.

    So someone who is at their own cap keeps nothing of their group's quota idle.
    """
    if not (job.claim or state.accounts_of(job.user).capped):
        return
    usable = quotas_of(state, job)
    if job.holds:
        set_claim(state, job, usable)
        return
    lacking = [shortage for shortage in short if shortage.account is short[0].account]
    more = [] if any(shortage.claimants for shortage in lacking) else [shortage.key for shortage in lacking]
    kept = [quota for quota in job.claim.quotas if quota in usable] if job.claim else []
    if kept or more:
        nodes = (node for node in state.nodes.values() if node.is_open_to(job) and could_run_on(state, job, node))
        can_run = any(teams(state.policy, job.terms, nodes))
        set_claim(state, job, kept + more if can_run else ())
    else:
        set_claim(state, job, ())
