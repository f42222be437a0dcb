"""Bringing a service in line with what is wanted of it. A second review straight after the first changes nothing."""

import math

from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import Job, JobState, StopCause, Wanted
from dibs.core.nodes.draining import must_move
from dibs.core.reasons import Reason
from dibs.core.services import moves
from dibs.core.services.autoscaling import follow_demand
from dibs.core.services.choosing import choose, counted
from dibs.core.services.model import Service
from dibs.core.services.replicas import Leave
from dibs.core.services.rollout import has_come, is_outdated, roll, settled_at
from dibs.core.services.yielding import spare_if_needless
from dibs.core.state.model import State
from dibs.core.text.units import format_duration

LATE = 1  # A review that comes this long after a lease ran out shows that the server itself was held up.


def review_services(state: State) -> None:
    if state.next_service_review <= state.now:
        state.unreviewed.update((each.id, each) for each in state.services.values() if each.due <= state.now)
        state.next_service_review = min((s.due for s in state.services.values() if s.due > state.now), default=math.inf)
    while state.unreviewed:
        review(state, state.unreviewed[min(state.unreviewed)])


def review(state: State, service: Service, asking: Job | None = None) -> None:
    """`asking` wants a lease, and is retired instead if one more has to go."""
    service.due = math.inf
    _expire_leases(state, service)
    _stop_if_out_of_time(state, service)
    follow_demand(state, service)
    _trim(state, service, asking)
    for job in service.replicas.values():
        _stand_down(state, service, job)
    roll(state, service, counted(service), asking)
    _let_go(state, service)
    for _ in range(service.wanted - len(counted(service))):
        moves.add_replica(state, service)
    if _stop_if_idle(state, service):
        review(state, service)
        return
    for job in service.replicas.values():  # The waiter may be a replica that has just been retired.
        spare_if_needless(state, service, job)
    _tell_dependents(state, service)
    _note_what_is_pending(state, service)
    state.unreviewed.pop(service.id, None)


def _expire_leases(state: State, service: Service) -> None:
    for job in service.replicas.values():
        leases = job.as_replica.leases
        for name, lease in list(leases.items()) if leases else ():
            if job.state is JobState.UNKNOWN or state.now > lease.expires + LATE:
                # Its holder may have been trying all along.
                lease = leases[name] = lease._replace(expires=max(lease.expires, state.now + lease.ttl))
            if lease.expires > state.now:
                state.review_at(lease.expires, service)
                continue
            moves.drop_lease(state, job, name)
            message = (
                f"A lease went {format_duration(lease.ttl)} without being renewed, so its holder is taken for dead."
            )
            state.record(job, "lease_expired", Reason("lease_expired", message))


def _stop_if_idle(state: State, service: Service) -> bool:
    jobs, timeout = service.replicas.values(), service.settings.idle_timeout
    if timeout is None or service.stopped or not service.wanted:
        return False
    if any(job.as_replica.quiet_for < timeout or job.as_replica.protected for job in jobs):
        return False
    message = f"It was idle for {format_duration(timeout)}: no traffic, no computation and no lease."
    moves.stop_service(state, service, Reason("idle", message, {"idle_timeout": timeout}))
    return True


def _stop_if_out_of_time(state: State, service: Service) -> None:
    """Starting a notebook again, empty, would only keep its resources from others."""
    if service.revision.listen is not None and not service.stopped:
        timed_out = (job for job in counted(service) if job.live and job.live.stop_cause is StopCause.TIME_LIMIT)
        if job := next(timed_out, None):
            moves.stop_service(state, service, lifecycle.out_of_time(job))


def is_forced(state: State, service: Service) -> bool:
    return service.deadline is not None and service.deadline <= state.now


def _is_down(job: Job) -> bool:
    return job.live is None or job.live.wanted is Wanted.STOP


def _trim(state: State, service: Service, asking: Job | None) -> None:
    if service.stopped:  # Protection keeps a process alive, and is no reason to start one.
        for job in filter(_is_down, counted(service)):
            moves.retire(state, job, Leave(service.stopped))
    staying, forced = counted(service), is_forced(state, service)
    for job, why in choose(state, service, staying, len(staying) - service.wanted, forced=forced, asking=asking):
        reason = service.stopped or Reason("scaled_down", f"The count went down to {service.wanted}. {why}")
        moves.retire(state, job, Leave(reason, for_the_count=True), forced=forced)


def must_stand_down(state: State, service: Service, job: Job) -> Reason | None:
    """Why a replica that is to stay has to stop for now, as soon as it has no lease."""
    replica = job.as_replica
    if replica.protected:
        return None
    return lifecycle.unhealthy(replica) or replica.yielding or must_move(state, service, job)


def _let_go(state: State, service: Service) -> None:
    forced, rollout_is_forced = is_forced(state, service), has_come(state, service, service.rollout_deadline)
    for job in [job for job in service.replicas.values() if job.as_replica.leaving]:
        is_due = forced or (rollout_is_forced and is_outdated(service, job))
        if is_due or _is_down(job) or not (job.busy or job.as_replica.protected):
            moves.see_off(state, job)


def _stand_down(state: State, service: Service, job: Job) -> None:
    replica = job.as_replica
    spare_if_needless(state, service, job)
    if replica.leaving or job.busy or _is_down(job) or (reason := must_stand_down(state, service, job)) is None:
        return
    if reason is replica.yielding and not must_move(state, service, job):
        replica.yielding = None
    lifecycle.stop(state, job, StopCause.UNHEALTHY if replica.needs_a_restart else StopCause.REQUEUE, reason)


def _tell_dependents(state: State, service: Service) -> None:
    """Work that comes after a service goes on once a replica is up, and is cancelled if it stops first."""
    submission = state.submissions[service.revision.number]
    if submission.came_up is not None:
        return
    # That work may be what brings the demand.
    awaits_demand = service.settings.autoscale is not None and not (service.wanted or submission.unmet)
    current = (job for job in service.replicas.values() if not is_outdated(service, job))
    if service.stopped or awaits_demand or any(has_come(state, service, settled_at(job)) for job in current):
        lifecycle.conclude(state, service)


def _note_what_is_pending(state: State, service: Service) -> None:
    jobs, staying, autoscale = service.replicas.values(), counted(service), service.settings.autoscale
    running = [job for job in jobs if not _is_down(job)]
    shrinking = len(staying) > service.wanted or any(job.as_replica.leaving for job in running)
    rolling = any(is_outdated(service, job) for job in (*staying, *running))
    deadlines = service.deadline if shrinking else None, service.rollout_deadline if rolling else None
    if deadlines != (service.deadline, service.rollout_deadline):
        service.deadline, service.rollout_deadline = deadlines
        state.touch_service(service)
    for deadline in deadlines:
        if deadline is not None and deadline > state.now:
            state.review_at(deadline, service)
    counts_leases = autoscale is not None and autoscale.busy_share is not None
    standing_down = any(must_stand_down(state, service, job) for job in running)
    service.at_rest = not (shrinking or rolling or counts_leases or standing_down)
