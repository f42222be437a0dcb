"""Who comes before whom, and who must give way to whom. Smaller keys come first."""

import math

from dibs.core.accounting.accounts import has_shares
from dibs.core.jobs.model import PRIORITY_LEVEL, Job, JobState, Preempt
from dibs.core.policy.model import QueueOrder
from dibs.core.scheduling.fairness import LARGEST_HELPING, dominant_share
from dibs.core.scheduling.guarantees import entitlements, is_shielded, reclaimed_for
from dibs.core.state.model import State

Key = tuple[float, ...]

_BY_AGE, _BY_FAIR_SHARE = 2**62, 2**63  # Both come after the sequence of any hold.


def overdue_at(state: State, job: Job) -> float:
    return math.inf if job.waiting_since is None else job.waiting_since + state.policy.scheduling.max_wait


def is_overdue(state: State, job: Job) -> bool:
    return overdue_at(state, job) <= state.now


def standing(state: State, job: Job) -> Key:
    """Only better standing takes a hold from another job: overdue jobs by age, guarantees, then the priorities."""
    since = job.waiting_since
    if since is not None and (due := since + state.policy.scheduling.max_wait) <= state.now:
        return 0, due, *job.id
    entitled = state.accounts_of(job.user).guaranteed and entitlements(state, job)
    return 1 if entitled else 2, -PRIORITY_LEVEL[job.terms.priority], 0, 0


def precedence_at(state: State, job: Job, sequence: float, *, is_promised: bool) -> Key:
    """Among holds or claims: promises in the order that they were made, then the rest by standing and in order."""
    return (0, sequence) if is_promised else (1, *standing(state, job), sequence)


def place_of(state: State, job: Job) -> Key:
    """The order of one user's jobs. Within one standing: holders, those passed over, then the oldest."""
    assert job.waiting_since is not None
    if job.holds:
        tier = min(job.holds.values()).sequence
    else:
        tier = _BY_AGE if job.passed_over or state.policy.scheduling.order is QueueOrder.FIFO else _BY_FAIR_SHARE
    return standing(state, job) + (tier, job.waiting_since) + job.id  # noqa: RUF005


def rank(state: State, job: Job) -> Key:
    """The order of the queue."""
    return rank_from(state, place_of(state, job), job)


def rank_from(state: State, place: Key, job: Job) -> Key:
    """Fair share comes in just before age."""
    if place[4] != _BY_FAIR_SHARE:
        return place
    load, scheduling = state.load_of(job.user), state.policy.scheduling
    # Age discounts what a user has had, by up to half just before max_wait.
    due = (load + _next_helping(state, job.user)) / (1 + (state.now - place[5]) / scheduling.max_wait)
    return place[:5] + (_load_by_share(state, job.user, load), due) + place[5:]  # noqa: RUF005


def _next_helping(state: State, user: str) -> float:
    """What the user's oldest job could add to their load. So between equal users, small and short work goes first."""
    job = state.queue.oldest_of(user)
    if job is None:
        return 0
    lasts = min(job.time_left or math.inf, state.policy.scheduling.half_life)
    return min(dominant_share(job.terms.request, state.capacity) * job.terms.nodes * lasts, LARGEST_HELPING)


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
