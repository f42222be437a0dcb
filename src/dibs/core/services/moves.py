"""The moves of a service and its replicas. Whoever makes one has the service reviewed afterwards."""

from dibs.core.events import TimelineEvent
from dibs.core.jobs import lifecycle
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, JobState, StopCause
from dibs.core.jobs.waiting import line_up
from dibs.core.reasons import Reason
from dibs.core.services.choosing import counted
from dibs.core.services.model import Service
from dibs.core.services.replicas import Leave, Replica
from dibs.core.state.model import State


def note(state: State, service: Service, kind: str, reason: Reason) -> None:
    shown_as = JobState.CANCELLED if service.stopped else JobState.RUNNING
    state.decisions.append(TimelineEvent(JobId(service.revision.number), state.now, kind, shown_as, reason))
    state.touch_service(service)


def set_wanted(state: State, service: Service, wanted: int, reason: Reason, deadline: float | None = None) -> None:
    """A deadline belongs to the wish that it came with, and never to a later one."""
    raised_by = wanted - service.wanted
    service.wanted, service.lull = wanted, None
    service.deadline = None if deadline is None else state.now + deadline
    note(state, service, "stopped" if service.stopped else "scaled", reason)
    for job in to_take_back(service, min(raised_by, wanted - len(counted(service)))):
        job.as_replica.leaving = None
        lifecycle.note(state, job, "kept", Reason("running", "The count went up again, so it stays."))


def to_take_back(service: Service, most: int) -> list[Job]:
    if most <= 0:
        return []
    leaving = (job for job in service.replicas.values() if (leave := job.as_replica.leaving) and leave.for_the_count)
    return sorted((job for job in leaving if job.state is JobState.RUNNING), key=lambda job: job.id)[-most:]


def stop_service(state: State, service: Service, reason: Reason, deadline: float | None = None) -> None:
    service.last_wanted = service.last_wanted if service.stopped else service.wanted
    service.stopped, service.rollout_deadline = reason, None
    set_wanted(state, service, 0, reason, deadline)


def add_replica(state: State, service: Service) -> None:
    revision, task = service.revision, service.next_task
    submission = state.submissions[revision.number]
    job = Job(JobId(revision.number, task), service.owner, revision.terms, state.now)
    job.replica = Replica(service.id, revision.check)
    submission.jobs[task] = service.replicas[job.id] = job
    submission.counts[JobState.PENDING] += 1
    service.next_task += 1
    state.touch(job)
    state.touch_service(service)
    line_up(state, job)


def retire(state: State, job: Job, leave: Leave, *, forced: bool = False) -> None:
    job.as_replica.leaving = leave
    if forced or not job.busy:
        see_off(state, job)
    else:
        message = f"{leave.reason.message} It goes when its task ends."
        lifecycle.note(state, job, "retiring", Reason("retiring", message, leave.reason.details))


def see_off(state: State, job: Job) -> None:
    leave = job.as_replica.leaving
    assert leave is not None
    if job.live is None:
        lifecycle.finish(state, job, JobState.CANCELLED, leave.reason)
    elif job.live.stop_cause is not StopCause.CANCEL:
        if job.busy:
            message = f"{leave.reason.message} Its task was interrupted."
            leave = job.as_replica.leaving = leave._replace(reason=Reason("interrupted", message))
        lifecycle.stop(state, job, StopCause.CANCEL, leave.reason)


def drop_lease(state: State, job: Job, lease: str) -> None:
    replica = job.as_replica
    del replica.leases[lease]
    if not replica.leases:
        replica.since = replica.quiet_since = state.now
    state.touch_leases(job)
