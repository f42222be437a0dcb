"""What people ask of a service. Each records the wish, and a review does what can be done about it at once."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dibs.core.admission.requests import retried_terms
from dibs.core.events import Cancel
from dibs.core.jobs import lifecycle
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId
from dibs.core.jobs.model import Job, Preempt, Submission
from dibs.core.jobs.updates import check_dependencies
from dibs.core.jobs.waiting import has_succeeded, set_unmet
from dibs.core.reasons import Reason, Refusal, listing
from dibs.core.scheduling.refusals import check_could_fit
from dibs.core.services import moves
from dibs.core.services.affording import check_count, check_quotas
from dibs.core.services.choosing import Going, choose, counted, is_up
from dibs.core.services.events import Declare, MarkReplica, PushDemand, Scale, Share, StopService
from dibs.core.services.model import Service
from dibs.core.services.replicas import Leave
from dibs.core.services.review import review
from dibs.core.services.rollout import is_outdated
from dibs.core.state.model import State
from dibs.core.text.units import format_count


class ScalePlan(NamedTuple):
    going: list[Going]
    undecided: int  # How many more go, each as its task ends or its protection is lifted.
    taken_back: list[Job]
    added: int


def check_declarations(state: State, events: Iterable[Declare]) -> None:
    """Refuses if any would be refused, when they are made in this order."""
    services = dict(state.services)
    for event in events:
        services[event.service] = _declared(state, event, _count_for(state, event, services))


def _declared(state: State, event: Declare, wanted: int) -> Service:
    return Service(event.service, event.owner, event.name, event.revision, event.settings, state.now, wanted)


def _count_for(state: State, event: Declare, services: Mapping[int, Service]) -> int:
    service, autoscale, terms = services.get(event.service), event.settings.autoscale, event.revision.terms
    active = service if service is not None and not service.stopped else None
    wanted = event.replicas
    if wanted is None:
        wanted = active.wanted if active else 1 if autoscale is None else autoscale.least
        wanted = wanted if autoscale is None else min(autoscale.most, max(autoscale.least, wanted))
    check_count(wanted, autoscale)
    most = autoscale.most if autoscale else wanted
    if active is None or active.revision != event.revision:
        check_could_fit(state, terms)
    elif most <= (active.settings.autoscale.most if active.settings.autoscale else active.wanted):
        return wanted
    else:
        retried_terms(state, event.owner, terms)
    check_quotas(state, _declared(state, event, wanted), most, services.values())
    return wanted


def declare(state: State, event: Declare) -> None:
    assert event.revision.terms.preempt is not Preempt.FREEZE, "a replica gives way by requeue, or not at all"
    wanted = _count_for(state, event, state.services)
    service = state.services.get(event.service)
    _check_dependencies(state, service, event)
    if service is None or service.stopped:
        new = _declared(state, event, wanted)
        if service is not None:
            new.next_task, new.replicas = service.next_task, service.replicas
            if before := state.submissions.get(service.revision.number):
                state.unsaved.submissions[before.number] = before  # So that it leaves memory.
        service = state.services[new.id] = new
        _open_revision(state, service, event.after)
        message = (
            f"{event.by} started it with {format_count(wanted, 'replica')} of {new.revision.terms.request.describe()}."
        )
        moves.note(state, service, "started", Reason("started", message))
    else:
        _change(state, service, event, wanted)
    review(state, service)


def _check_dependencies(state: State, service: Service | None, event: Declare) -> None:
    """Apart from `check_declarations`, since the earlier steps of a project are not there yet when that is asked."""
    number = event.revision.number
    if service is not None and service.revision.number == number:
        assert not service.stopped, "a stopped service starts again with a new revision"
        return
    if service is not None and state.submissions[service.revision.number].came_up is None:
        number = service.revision.number  # What waits for that one will wait for this.
    check_dependencies(state, number, tuple(map(Dependency, event.after)))
    for other in event.after:
        if has_succeeded(state, other) is False:
            message = f"Service {event.name} depends on job {other}, which did not succeed. Retry that one first."
            raise Refusal("dependency_failed", message)


def _is_under_way(state: State, other: JobId) -> bool:
    in_memory = other.number in state.submissions and (other.task == NO_TASK or state.job(other) is not None)
    return in_memory and has_succeeded(state, other) is None


def _change(state: State, service: Service, event: Declare, wanted: int) -> None:
    if event.revision.number != service.revision.number:
        staying = counted(service)
        unfinished_floor = service.floor if any(is_outdated(service, job) for job in staying) else 0
        service.floor, service.rollout_deadline = max(unfinished_floor, sum(map(is_up, staying))), None
        before, service.revision = state.submissions[service.revision.number], event.revision
        inherited = (other for other, _ in before.unmet if _is_under_way(state, other))
        _open_revision(state, service, tuple(dict.fromkeys((*inherited, *event.after))))
        state.unsaved.submissions[before.number] = before
        message = f"{event.by} began revision {event.revision.number}, with {event.revision.terms.request.describe()}."
        moves.note(state, service, "revised", Reason("revised", message))
    if event.settings != service.settings:
        changed = [name for name, value in event.settings._asdict().items() if value != getattr(service.settings, name)]
        service.settings, service.lull = event.settings, None
        message = f"{event.by} changed its {listing(changed).replace('_', ' ')}."
        moves.note(state, service, "updated", Reason("updated", message, {"fields": changed}))
    if wanted != service.wanted:
        _set_by_hand(state, service, wanted, event.by, event.deadline)
    if event.deadline is not None:
        service.deadline = service.rollout_deadline = state.now + event.deadline
        state.touch_service(service)


def _open_revision(state: State, service: Service, after: tuple[JobId, ...]) -> None:
    number = service.revision.number
    submission = state.submissions[number] = Submission(number, after=tuple(map(Dependency, after)), service=service.id)
    set_unmet(state, submission, tuple(each for each in submission.after if not has_succeeded(state, each.job)))


def service_in(state: State, service_id: int) -> Service:
    if service_id not in state.services:
        raise Refusal("wrong_state", "The service is stopped. `dibs service start` starts it again.")
    return state.services[service_id]


def running(service: Service) -> Service:
    if service.stopped:
        message = f"Service {service.name} is stopped. `dibs service start {service.name}` starts it again."
        raise Refusal("wrong_state", message)
    return service


def replica_of(service: Service, replica: JobId) -> Job:
    if replica not in service.replicas:
        known = sorted(service.replicas)
        has = f"It has {listing(known, most=10)}." if known else "It has none."
        raise Refusal("unknown_replica", f"Service {service.name} has no replica {replica}. {has}")
    return service.replicas[replica]


def _check_scale(state: State, event: Scale) -> tuple[Service, list[Job]]:
    service = running(service_in(state, event.service))
    check_count(event.replicas, service.settings.autoscale)
    named = [replica_of(service, each) for each in dict.fromkeys(event.remove)]
    if event.deadline is None and (job := next((job for job in named if job.as_replica.protected), None)):
        message = (
            f"Replica {job.id} is protected. Run `dibs service unprotect {service.name} {job.id}`, or add --force."
        )
        raise Refusal("protected", message)
    if event.replicas > service.wanted:
        retried_terms(state, service.owner, service.revision.terms)  # More replicas are a new request.
        check_quotas(state, service, event.replicas, state.services.values())
    return service, named


def plan_scale(state: State, event: Scale) -> ScalePlan:
    """Refuses whatever `scale` would, and changes nothing."""
    service, named = _check_scale(state, event)
    staying = counted(service, event.replicas)
    taken_back = moves.to_take_back(service, event.replicas - max(service.wanted, len(staying)))
    gone = set(named)
    staying = [job for job in (*staying, *taken_back) if job not in gone]
    surplus = len(staying) - event.replicas
    chosen = choose(state, service, staying, surplus, forced=event.deadline == 0, gone=gone)
    going = [*(Going(job, f"{event.by} named it.") for job in named), *chosen]
    kept = [job for job in taken_back if job not in gone]
    return ScalePlan(going, max(0, surplus - len(chosen)), kept, max(0, -surplus))


def scale(state: State, event: Scale) -> None:
    service, named = _check_scale(state, event)
    _set_by_hand(state, service, event.replicas, event.by, event.deadline)
    staying = set(counted(service))
    surplus = len(staying) - event.replicas
    for job in named:
        if (earlier := job.as_replica.leaving) and not (earlier.for_the_count and job.busy):
            continue  # Nothing would take it back.
        leave = Leave(Reason("removed", f"{event.by} removed it."), for_the_count=surplus > 0 and job in staying)
        surplus -= leave.for_the_count
        if job.as_replica.protected and event.deadline:
            job.as_replica.leaving = leave
            lifecycle.note(
                state, job, "retiring", Reason("retiring", f"{leave.reason.message} It goes at the deadline.")
            )
        else:
            moves.retire(state, job, leave)
    review(state, service)


def _set_by_hand(state: State, service: Service, wanted: int, by: str, deadline: float | None) -> None:
    autoscale = service.settings.autoscale
    service.manual_until = state.now + autoscale.cooldown if autoscale else None
    reason = Reason(
        "scaled", f"{by} scaled it from {service.wanted} to {wanted}.", {"from": service.wanted, "to": wanted}
    )
    moves.set_wanted(state, service, wanted, reason, deadline)


def stop(state: State, event: StopService) -> None:
    """Stopping it again sets another deadline."""
    service = state.services.get(event.service)
    if service is not None and not service.is_over:
        moves.stop_service(state, service, Reason("stopped", f"{event.by} stopped the service."), event.deadline)
        review(state, service)


def cancel(state: State, service: Service, event: Cancel) -> None:
    """As for a job, but no task is interrupted. A replica is replaced, since the count stands."""
    if event.job.task == NO_TASK:
        if event.job.number == service.revision.number or service.stopped:
            stop(state, StopService(service.id, event.by))
            return
        if state.submissions[event.job.number].finished:
            return
        message = f"Job {event.job} is an older revision of service {service.name}, which is being replaced."
        raise Refusal("wrong_state", f"{message} `dibs service stop {service.name}` stops it all.")
    job = service.replicas.get(event.job)
    if job is not None and job.as_replica.protected:
        raise Refusal(
            "protected", f"Replica {job.id} is protected. Run `dibs service unprotect {service.name} {job.id}`."
        )
    if job is not None and job.as_replica.leaving is None:
        moves.retire(state, job, Leave(Reason("removed", f"{event.by} cancelled it.")))
        review(state, service)


def push_demand(state: State, event: PushDemand) -> None:
    service = running(service_in(state, event.service))
    if service.settings.autoscale is None:
        fix = f"dibs service update {service.name} --max-replicas N"
        raise Refusal("wrong_state", f"Service {service.name} does not autoscale. Turn that on with `{fix}`.")
    if event.demand != service.demand:
        service.demand = event.demand
        state.touch_service(service)
        review(state, service)


def share(state: State, event: Share) -> None:
    service = service_in(state, event.service)
    service.settings = service.settings._replace(shared_with=event.audience)
    message = f"{event.by} has it shared with {listing(event.audience) or 'nobody'}."
    moves.note(state, service, "shared", Reason("shared", message))


def mark(state: State, event: MarkReplica) -> None:
    service = service_in(state, event.service)
    job = replica_of(service, event.replica)
    replica = job.as_replica
    if event.protected and replica.leaving and not (replica.leaving.for_the_count and job.busy):
        raise Refusal("wrong_state", f"It is too late to protect replica {job.id}. {replica.leaving.reason.message}")
    if event.cost is not None and event.cost != replica.cost:
        replica.cost = event.cost
        state.touch(job)
    if event.protected is not None and event.protected != replica.protected:
        replica.protected = event.protected
        if event.protected:
            replica.leaving = None  # Another can go in its place.
        kind = "protected" if event.protected else "unprotected"
        message = f"{event.by} {'protected it' if event.protected else 'lifted its protection'}."
        state.record(job, kind, Reason(kind, message), job.state if job.live and not job.live.stop_cause else None)
        state.wake_all()
        review(state, service)
