"""Who comes before whom, and who must give way to whom. Smaller keys come first."""

import math

from dibs.core.jobs import PRIORITY_LEVEL, Job, Preempt
from dibs.core.policy.model import QueueOrder
from dibs.core.state import State

Key = tuple[float, ...]


def overdue_at(state: State, job: Job) -> float:
    return math.inf if job.waiting_since is None else job.waiting_since + state.policy.scheduling.max_wait


def is_overdue(state: State, job: Job) -> bool:
    return overdue_at(state, job) <= state.now


def standing(state: State, job: Job) -> Key:
    """Only better standing takes a hold from another job: overdue jobs by age, then the priorities."""
    due = overdue_at(state, job)
    return (0, due, *job.id) if due <= state.now else (1, -PRIORITY_LEVEL[job.terms.priority], 0, 0)


def rank(state: State, job: Job) -> Key:
    """The order of the queue. Within one standing: holders, then the fair or first-come order."""
    since, scheduling = job.waiting_since, state.policy.scheduling
    assert since is not None
    if job.holds:
        place: Key = (0, min(hold.sequence for hold in job.holds.values()))
    elif job.passed_over or scheduling.order is QueueOrder.FIFO:
        place = (1, 0)
    else:
        # Age discounts what a user has had, by up to half just before max_wait.
        place = (2, state.load_of(job.user) / (1 + (state.now - since) / scheduling.max_wait))
    return (*standing(state, job), *place, since, *job.id)


def turn_ends(state: State, job: Job) -> float:
    """When a running job has had its quantum."""
    assert job.attempt is not None
    started = job.attempt.turn_started
    # Never the instant that it started, whatever the rounding: two jobs would swap for ever within one pass.
    return max(started + math.ldexp(state.policy.scheduling.quantum, job.doublings), math.nextafter(started, math.inf))


def outranks_at_once(waiter: Job, running: Job) -> bool:
    assert running.attempt is not None
    higher = PRIORITY_LEVEL[waiter.terms.priority] > PRIORITY_LEVEL[running.terms.priority]
    return higher and not running.attempt.protected


def gives_way_at(state: State, running: Job, waiter: Job) -> float:
    if running.terms.preempt is Preempt.NEVER:
        return math.inf
    if outranks_at_once(waiter, running):
        return state.now
    if PRIORITY_LEVEL[waiter.terms.priority] >= PRIORITY_LEVEL[running.terms.priority] or is_overdue(state, waiter):
        return max(state.now, turn_ends(state, running))
    return math.inf
