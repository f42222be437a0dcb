"""Where a service stands, and what it is waiting for, in words."""

from collections.abc import Sequence
from enum import StrEnum

from dibs.core.jobs.model import Job, JobState
from dibs.core.reasons import Reason, jobs_listing, listing
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services.choosing import counted, is_unseen, is_up
from dibs.core.services.model import Service
from dibs.core.services.rollout import is_outdated, proven_at
from dibs.core.state.model import State
from dibs.core.text.units import format_count, format_duration


class ServiceState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    STOPPING = "stopping"
    STOPPED = "stopped"


def state_of(service: Service) -> ServiceState:
    if service.stopped:
        return ServiceState.STOPPING if service.replicas else ServiceState.STOPPED
    is_down = service.wanted and not any(map(is_up, service.replicas.values()))
    return ServiceState.PENDING if is_down else ServiceState.RUNNING


def status_of(state: State, service: Service, outlooks: Outlooks) -> Reason:
    """The most pressing thing that is not as wanted."""
    if service.stopped and service.is_over:
        return service.stopped
    staying = sorted(counted(service), key=lambda job: job.id)
    running = sum(job.state is JobState.RUNNING for job in service.replicas.values())
    tally = f"{service.wanted} wanted, {running} running."
    reason = (
        _shrinking(state, service, staying)
        or _rolling(state, service, staying, outlooks)
        or _short(state, staying, outlooks)
        or _stopping(service)
        or _autoscaling(state, service)
    )
    return Reason(reason.code, f"{tally} {reason.message}", reason.details) if reason else Reason("steady", tally)


def _are(jobs: Sequence[Job], what: str) -> str:
    return f"{listing([job.id for job in jobs[:5]], total=len(jobs))} {'is' if len(jobs) == 1 else 'are'} {what}"


def _held_up_by(jobs: Sequence[Job]) -> tuple[str, dict[str, object]]:
    protected = [job for job in jobs if job.as_replica.protected]
    busy = [job for job in jobs if job.busy and not job.as_replica.protected]
    parts = [_are(some, what) for some, what in ((busy, "busy"), (protected, "protected")) if some]
    return listing(parts), {"busy": [str(job.id) for job in busy], "protected": [str(job.id) for job in protected]}


def _deadline_in_words(state: State, deadline: float | None) -> str:
    if deadline is None:
        return "Only --deadline or --force would interrupt a task."
    return f"The deadline is in {format_duration(max(0, deadline - state.now))}."


def _shrinking(state: State, service: Service, staying: list[Job]) -> Reason | None:
    surplus = max(0, len(staying) - service.wanted)
    leaving = [job for job in service.replicas.values() if job.as_replica.leaving and job.state is JobState.RUNNING]
    if not (surplus or leaving):
        return None
    who, details = _held_up_by([*leaving, *staying] if surplus else leaving)
    to_go = surplus + len(leaving)
    message = f"{format_count(to_go, 'replica')} still to go, but {who}."
    if details["busy"]:
        message += f" {'One goes as its task ends' if to_go == 1 else 'They go as their tasks end'}."
    if details["protected"]:
        message += " `dibs service unprotect` lets one go."
    message += f" {_deadline_in_words(state, service.deadline)}"
    return Reason("scale_down_pending", message, details | {"to_go": to_go, "deadline": service.deadline})


def _rolling(state: State, service: Service, staying: list[Job], outlooks: Outlooks) -> Reason | None:
    outdated = [job for job in staying if is_outdated(service, job)]
    if not outdated:
        return None
    message = f"Revision {service.revision.number} has {format_count(len(outdated), 'older replica')} still to replace"
    if unmet := [str(each) for each in state.submissions[service.revision.number].unmet]:
        return Reason("rolling_out", f"{message}, but waits for {jobs_listing(unmet)} to succeed.", {"after": unmet})
    new = [job for job in staying if not is_outdated(service, job)]
    if any(not (job.busy or job.as_replica.protected) for job in outdated):
        unproven = [job for job in new if (proven_at(job) or state.now + 1) > state.now]
        short = _short(state, unproven, outlooks)
        return Reason("rolling_out", f"{message}, once the new ones are up. {short.message if short else ''}".rstrip())
    who, details = _held_up_by(outdated)
    return Reason(
        "rolling_out", f"{message}, but {who}. {_deadline_in_words(state, service.rollout_deadline)}", details
    )


def _short(state: State, jobs: list[Job], outlooks: Outlooks) -> Reason | None:
    job = next((job for job in jobs if not is_up(job)), None)
    if job is None:
        return None
    replica = job.as_replica
    if job.state is JobState.RUNNING and is_unseen(job):
        why = f" {job.reason.message}" if job.reason and job.reason.code != "running" else ""
        before = f" It has failed {format_count(job.failures, 'time')}: see `dibs events {job.id}`." * bool(
            job.failures
        )
        return Reason("starting", f"Replica {job.id} is starting.{why}{before}", {"replica": str(job.id)})
    if job.state is JobState.RUNNING:
        found = f" Its last health check: {replica.problem}." if replica.problem else ""
        found = f" {replica.broken}" if replica.broken else found
        found += " It is restarted when its task ends." if replica.needs_a_restart else ""
        return Reason(str(replica.health), f"Replica {job.id} is {replica.health}.{found}", {"replica": str(job.id)})
    reason = reason_now(state, job, outlooks)
    assert reason is not None
    hint = f" `dibs logs {job.id}` has its output." if reason.code == "backing_off" else ""
    return Reason(reason.code, f"Replica {job.id} is {job.state}. {reason.message}{hint}", {"replica": str(job.id)})


def _stopping(service: Service) -> Reason | None:
    if lost := [job for job in service.replicas.values() if job.state is JobState.UNKNOWN]:
        return Reason("node_lost", f"{_are(lost, 'on a node that Dibs has lost contact with')}.")
    stopping = [job for job in service.replicas.values() if job.state is not JobState.RUNNING]
    return Reason("stopping", f"{_are(stopping, 'on the way out')}.") if stopping else None


def _autoscaling(state: State, service: Service) -> Reason | None:
    autoscale, lull = service.settings.autoscale, service.lull
    if autoscale is None:
        return None
    if lull is not None:
        left = format_duration(max(0, lull.since + autoscale.cooldown - state.now))
        return Reason("cooling_down", f"It goes down to {lull.peak} in {left}, unless more are needed by then.")
    if service.demand is None and (autoscale.busy_share is None or not service.wanted):
        return Reason("steady", f"It grows when `dibs service demand {service.name} N` says that there is work.")
    return None
