"""What a replica asks for itself. Granting a lease and retiring a replica both happen here, so neither can race."""

import math

from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Job, Wanted
from dibs.core.jobs.settling import back_off
from dibs.core.jobs.waiting import dequeue
from dibs.core.reasons import Reason, Refusal
from dibs.core.services import moves
from dibs.core.services.choosing import counted
from dibs.core.services.events import EndLease, RenewLease, Retire, TakeLease
from dibs.core.services.model import Service
from dibs.core.services.replicas import Lease, Leave
from dibs.core.services.review import must_stand_down, review
from dibs.core.services.yielding import stand_in_for_a_twin
from dibs.core.state.model import State

MOST_LEASES = 1000


def replica_in(state: State, attempt: AttemptId) -> tuple[Service, Job] | None:
    """None once that attempt is over."""
    if (job := state.job_during(attempt)) is None:
        return None
    service = state.service_of(job)
    return None if service is None else (service, job)


def refusal(state: State, attempt: AttemptId, lease: str) -> Reason | None:
    """Why the replica does not have this lease and cannot get it."""
    if (found := replica_in(state, attempt)) is None:
        return Reason("retiring", f"Replica {attempt.job} has ended, or has been restarted since.")
    service, job = found
    replica = job.as_replica
    if lease in replica.leases:
        return None
    stopping = job.reason if job.live and job.live.wanted is not Wanted.RUN else None
    if cause := (replica.leaving and replica.leaving.reason) or stopping or must_stand_down(state, service, job):
        return Reason("retiring", f"Replica {job.id} may take no new task. {cause.message}", {"cause": cause.code})
    if len(replica.leases) >= MOST_LEASES:
        return Reason("too_many_leases", f"A replica may hold at most {MOST_LEASES} leases. End each with its task.")
    return None


def take(state: State, event: TakeLease) -> None:
    if (found := replica_in(state, event.replica)) is None:
        return
    service, job = found
    # One that is idle, and should go, has gone already.
    if event.lease not in job.as_replica.leases and (_is_stale(state, service) or (job.busy and not service.at_rest)):
        review(state, service, asking=job)
    if refusal(state, event.replica, event.lease):
        return
    replica = job.as_replica
    before = replica.leases.get(event.lease)
    if not replica.leases:
        replica.since, replica.quiet_for = state.now, 0
    replica.leases[event.lease] = Lease(event.ttl, state.now + event.ttl)
    state.review_at(state.now + event.ttl, service)
    if before is None or before.ttl != event.ttl:
        state.touch_leases(job)
    if before is None and service.load is not None:
        state.review_service_of(job)


def _is_stale(state: State, service: Service) -> bool:
    return service.id in state.unreviewed or service.due <= state.now


def renew(state: State, event: RenewLease) -> None:
    if found := replica_in(state, event.replica):
        service, job = found
        if lease := job.as_replica.leases.get(event.lease):
            expires = math.inf if event.connected else state.now + lease.ttl
            job.as_replica.leases[event.lease] = lease._replace(expires=expires)
            state.review_at(expires, service)


def end(state: State, event: EndLease) -> None:
    found = replica_in(state, event.replica)
    if found and event.lease in found[1].as_replica.leases:
        service, job = found
        moves.drop_lease(state, job, event.lease)
        if _is_stale(state, service) or not service.at_rest:
            stand_in_for_a_twin(state, job)
            review(state, service)


def retire(state: State, event: Retire) -> None:
    if (found := replica_in(state, event.replica)) is None:
        return
    service, job = found
    if leave := job.as_replica.leaving:
        job.as_replica.leaving = leave._replace(for_the_count=False)
        state.touch(job)
        return
    if job.as_replica.protected:
        raise Refusal("protected", f"Replica {job.id} is protected, so it stays.")
    autoscale = service.settings.autoscale
    # Where a scale-down is pending already, this replica is simply one of those that it waits for.
    is_awaited = len(counted(service)) > service.wanted
    wanted = max(service.wanted - (not is_awaited), autoscale.least if autoscale else 0)
    if wanted < service.wanted:
        message = f"Replica {job.id} retired itself, which took it from {service.wanted} to {wanted}."
        moves.set_wanted(state, service, wanted, Reason("scaled", message, {"from": service.wanted, "to": wanted}))
        if autoscale and service.demand is not None:  # The worker knows better than the last push.
            service.demand = min(service.demand, wanted * autoscale.per_replica)
    moves.retire(state, job, Leave(Reason("retired", "It retired itself.")))
    before = set(service.replicas)
    review(state, service)
    for added in [each for each in service.replicas.values() if each.id not in before]:
        dequeue(state, added)  # Or a worker that always retires would be started as fast as can be.
        back_off(state, added, Reason("retired", f"It is needed in place of {job.id}, which retired."))
