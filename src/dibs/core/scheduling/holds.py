"""Who has room held on which node, and who has a claim on which quota."""

import math
from collections.abc import Hashable, Iterable

from dibs.core.jobs import Job
from dibs.core.scheduling.budgets import spent_budget
from dibs.core.scheduling.outlook import Outlooks, could_run_on
from dibs.core.scheduling.plans import Plan
from dibs.core.scheduling.quotas import Shortage, missing_after_stops, quotas_of, shortages
from dibs.core.scheduling.ranking import is_overdue, standing
from dibs.core.state import Node, State
from dibs.core.waiting import drop_hold, grant_hold, set_claim


def own_plans(state: State, outlooks: Outlooks, job: Job) -> dict[Node, Plan]:
    held = (state.nodes[name] for name in job.holds or ())
    return {node: plan for node in held if (plan := outlooks.of(node).plan_for(job))}


def hold(state: State, outlooks: Outlooks, job: Job, nodes: list[Node]) -> None:
    """Has room gathered for the job on the node where it would start soonest."""
    own = own_plans(state, outlooks, job)
    options = [
        (node, plan)
        for node in nodes
        if node not in own and _may_hold(state, outlooks, job, node) and (plan := outlooks.of(node).plan_for(job))
    ]
    if not options:
        return

    def preference(option: tuple[Node, Plan]) -> tuple[object, ...]:
        """Nobody is evicted while room is already on its way, so that is the room to hold."""
        node, plan = option
        return plan.start, plan.start <= state.now and bool(plan.victims), node.spec.distance(job.need, node.free)

    node, plan = min(options, key=preference)
    soonest = min((plan.start for plan in own.values()), default=math.inf)
    if not own or plan.start < soonest:
        drop_holds(state, outlooks, job)
        chosen = [node]
    elif soonest == math.inf and is_overdue(state, job):
        chosen = [node for node, _ in options]  # The work on its own node may never end.
    else:
        return
    for node in chosen:
        grant_hold(state, job, node)
        if any(standing(state, job) < standing(state, other) for other in node.holders.values()):
            state.wake(node)
        outlooks.discard(node)


def _may_hold(state: State, outlooks: Outlooks, job: Job, node: Node) -> bool:
    """One hold at a time among the jobs that compete for the same thing, so that the holder has first pick.

    A holder that may be stuck for ever does not count, or those behind it could starve over room that it spares.
    """
    lane, mine = _lane(job), standing(state, job)
    return not any(
        other is not job
        and _lane(other) == lane
        and standing(state, other) <= mine
        and could_run_on(other, node)
        and not outlooks.of(node).is_stuck(other)
        for other in state.queue.holders.values()
    )


def _lane(job: Job) -> Hashable:
    """A job that lacks a GPU or a whole node may wait for days, and must not keep the rest from holding room."""
    request = job.terms.request
    return job.frozen_on or (bool(request.gpu), request.gpu_model, request.place.dedicated)


def drop_holds(state: State, outlooks: Outlooks, job: Job, keeping: Node | None = None) -> None:
    for node in [state.nodes[name] for name in job.holds or ()]:
        if node is not keeping:
            drop_hold(state, job, node)
            outlooks.discard(node)


def drop_hopeless_holds(state: State, outlooks: Outlooks, nodes: Iterable[Node]) -> None:
    for node in nodes:
        for job in outlooks.of(node).hopeless if node.holders else ():
            drop_hold(state, job, node)


def is_kept_back(state: State, job: Job) -> bool:
    """By a budget or a quota, other than by jobs that are stopping for it."""
    if spent_budget(state, job):
        return True
    short = shortages(state, job)
    return any(missing_after_stops(state, shortage) > 0 for shortage in short) if job.promised else bool(short)


def drop_holds_of_those_kept_back(state: State, outlooks: Outlooks) -> None:
    for job in sorted(state.queue.holders.values(), key=lambda job: job.id):
        if is_kept_back(state, job):
            drop_holds(state, outlooks, job)


def revise_claim(state: State, job: Job, short: list[Shortage]) -> None:
    """A holder claims all that it needs, and any other job what it lacks in the first account that it is short in.

    So someone who is at their own cap keeps nothing of their group's quota idle.
    """
    usable = quotas_of(state, job)
    if job.holds:
        set_claim(state, job, usable)
        return
    lacking = [shortage for shortage in short if shortage.account is short[0].account]
    more = [] if any(shortage.claimants for shortage in lacking) else [shortage.key for shortage in lacking]
    kept = [quota for quota in job.claim.quotas if quota in usable] if job.claim else []
    if kept or more:
        can_run = any(node.is_open_to(job) and could_run_on(job, node) for node in state.nodes.values())
        set_claim(state, job, kept + more if can_run else ())
    else:
        set_claim(state, job, ())
