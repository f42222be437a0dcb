"""Who comes before whom, and who must give way to whom. Smaller keys come first."""

import math

from dibs.core.accounts import has_shares
from dibs.core.jobs import PRIORITY_LEVEL, Job, JobState, Preempt
from dibs.core.policy.model import QueueOrder
from dibs.core.scheduling.guarantees import entitlements, is_shielded, reclaimed_for
from dibs.core.state import State

Key = tuple[float, ...]


def overdue_at(state: State, job: Job) -> float:
    return math.inf if job.waiting_since is None else job.waiting_since + state.policy.scheduling.max_wait


def is_overdue(state: State, job: Job) -> bool:
    return overdue_at(state, job) <= state.now


def standing(state: State, job: Job) -> Key:
    """Only better standing takes a hold from another job: overdue jobs by age, guarantees, then the priorities."""
    due = overdue_at(state, job)
    if due <= state.now:
        return 0, due, *job.id
    entitled = state.accounts_of(job.user).guaranteed and entitlements(state, job)
    return 1 if entitled else 2, -PRIORITY_LEVEL[job.terms.priority], 0, 0


def rank(state: State, job: Job) -> Key:
    """The order of the queue. Within one standing: holders, then the fair or first-come order."""
    since, scheduling = job.waiting_since, state.policy.scheduling
    assert since is not None
    if job.holds:
        place: Key = (0, min(hold.sequence for hold in job.holds.values()))
    elif job.passed_over or scheduling.order is QueueOrder.FIFO:
        place = (1, 0)
    else:
        load = state.load_of(job.user)
        # Age discounts what a user has had, by up to half just before max_wait.
        place = (2, _load_by_share(state, job.user, load), load / (1 + (state.now - since) / scheduling.max_wait))
    return (*standing(state, job), *place, since, *job.id)


def _load_by_share(state: State, user: str, own_load: float) -> float:
    """The same for all members of a group, so that their own loads decide among them."""
    if not has_shares(state.policy):
        return 0
    loads = [state.load_of(account.key) / (account.share or 1) for account in state.accounts_of(user).weighted]
    return min(loads) if loads else own_load


def turn_ends(state: State, job: Job) -> float:
    """When a running job has had its quantum."""
    assert job.attempt is not None
    started = job.attempt.turn_started
    # Never the instant that it started, whatever the rounding: two jobs would swap for ever within one pass.
    return max(started + math.ldexp(state.policy.scheduling.quantum, job.doublings), math.nextafter(started, math.inf))


def outranks_at_once(state: State, waiter: Job, running: Job) -> bool:
    assert running.attempt is not None
    if running.attempt.protected or is_shielded(state, running, waiter):
        return False
    higher = PRIORITY_LEVEL[waiter.terms.priority] > PRIORITY_LEVEL[running.terms.priority]
    return higher or reclaimed_for(state, running, waiter) is not None


def might_give_way(state: State, running: Job, level: float) -> bool:
    """False only if it gives way now to no waiter of that priority level, whoever's that is."""
    if running.terms.preempt is Preempt.NEVER:
        return False
    return level > PRIORITY_LEVEL[running.terms.priority] or turn_ends(state, running) <= state.now


def gives_way_at(state: State, running: Job, waiter: Job) -> float:
    if running.terms.preempt is Preempt.NEVER or (running.replica and running.replica.protected):
        return math.inf
    if running.state is JobState.UNKNOWN:
        return math.inf  # No order would reach it.
    if outranks_at_once(state, waiter, running):
        return state.now
    not_lower = PRIORITY_LEVEL[waiter.terms.priority] >= PRIORITY_LEVEL[running.terms.priority]
    takes_turns = not_lower and not is_shielded(state, running, waiter)
    if takes_turns or is_overdue(state, waiter) or reclaimed_for(state, running, waiter):
        return max(state.now, turn_ends(state, running))
    return math.inf
