"""The one door into the core. A handler that refuses has changed nothing. None of them schedules: see `passes`."""

from dibs.core.accounting import books
from dibs.core.admission.features import name_of
from dibs.core.events import (
    AttemptExited,
    AttemptNoted,
    Cancel,
    Decision,
    Event,
    JobEvent,
    NodeGone,
    NodeLost,
    NodeSeen,
    PolicyChanged,
    Resume,
    Retry,
    Submit,
    Suspend,
    TimelineEvent,
    Update,
    UserSeen,
)
from dibs.core.growth.model import RaiseFailed, ReleaseFailed
from dibs.core.growth.setbacks import handle_setback
from dibs.core.jobs import lifecycle, updates
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Attempt, Job, JobState, StopCause, Submission, Wanted
from dibs.core.jobs.naming import jobs_named_by, unfinished_named_by
from dibs.core.jobs.reports import take_report
from dibs.core.jobs.retries import retry
from dibs.core.jobs.waiting import closed_gate, dequeue, give_up_place, line_up
from dibs.core.reasons import Reason, Refusal
from dibs.core.resources import BackendName, Feature
from dibs.core.scheduling.refusals import check_could_fit
from dibs.core.services import operating
from dibs.core.services.handlers import handle_service_event
from dibs.core.state.model import State
from dibs.core.text.units import format_count


def handle(state: State, event: Event, now: float) -> list[Decision]:
    state.advance(now)
    match event:
        case Submit():
            _submit(state, event)
        case AttemptExited() | AttemptNoted() | NodeSeen() | NodeLost() | NodeGone():
            take_report(state, event)
        case Cancel() | Suspend() | Resume() | Retry() | Update() if _names_a_service(state, event):
            _steer_service(state, event)
        case Cancel():
            _cancel(state, event)
        case Suspend():
            _suspend(state, event)
        case Resume():
            _resume(state, event)
        case Retry():
            retry(state, event)
        case Update():
            updates.update(state, event)
        case PolicyChanged():
            _policy_changed(state, event)
        case RaiseFailed() | ReleaseFailed():
            handle_setback(state, event)
        case UserSeen():
            books.set_outside_groups(state, event.user, event.outside_groups)
        case _:
            handle_service_event(state, event)
    return state.take_decisions()


def _submit(state: State, event: Submit) -> None:
    ranks = event.terms.nodes
    if ranks > 1 and list(event.tasks) != [NO_TASK]:
        raise Refusal("invalid", "A gang cannot be an array. Leave out --array or --nodes.")
    if ranks > 1 and event.suspended:
        raise Refusal("unsupported", "A gang cannot be suspended. Leave out --suspended or --nodes.")
    check_could_fit(state, event.terms)
    updates.check_dependencies(state, event.number, event.after)

    tasks = range(ranks) if ranks > 1 else event.tasks
    submission = state.submissions[event.number] = Submission(event.number, event.limit, event.after)
    submission.counts[JobState.PENDING] = len(tasks)
    for task in tasks:
        job = submission.jobs[task] = Job(JobId(event.number, task), event.user, event.terms, state.now)
        state.touch(job)
        if event.delay:
            job.not_before = state.now + event.delay
            lifecycle.set_timers(state, job)
    what = "it" if NO_TASK in submission.jobs else format_count(len(tasks), "rank" if ranks > 1 else "task") + ", each"
    message = f"{event.user} submitted {what} with {event.terms.request.describe()}."
    _note_on(state, submission, "submitted", Reason("submitted", message))
    updates.await_dependencies(state, submission)
    if submission.finished:
        return
    if event.suspended:
        _suspend(state, Suspend(JobId(event.number), event.user))
    elif (submission.unmet or event.delay) and (gate := closed_gate(state, next(iter(submission.jobs.values())))):
        _note_on(state, submission, "waiting", gate)


def _note_on(state: State, submission: Submission, kind: str, reason: Reason) -> None:
    """One event for a whole array, however many tasks it has."""
    state.decisions.append(TimelineEvent(JobId(submission.number), state.now, kind, JobState.PENDING, reason))


def _names_a_service(state: State, event: JobEvent) -> bool:
    submission = state.submissions.get(event.job.number)
    return submission is not None and submission.service is not None


def _steer_service(state: State, event: JobEvent) -> None:
    if not isinstance(event, Cancel):
        message = f"Job {event.job} is part of a service. Change that with `dibs service update`, `scale` or `start`."
        raise Refusal("wrong_state", message)
    if service := state.services.get(state.submissions[event.job.number].service or 0):
        operating.cancel(state, service, event)


def _cancel(state: State, event: Cancel) -> None:
    reason = Reason("cancelled", f"{event.by} cancelled it.")
    # Last first, so that a capped array does not let in tasks only to cancel them.
    for job in reversed(jobs_named_by(state, event.job)):
        attempt = job.live
        if attempt is not None and attempt.stop_cause is not StopCause.CANCEL:
            lifecycle.stop(state, job, StopCause.CANCEL, reason)
        elif attempt is None and job.state is not JobState.STOPPING:  # A rank that has exited waits for the rest.
            lifecycle.finish(state, job, JobState.CANCELLED, reason)


def _suspend(state: State, event: Suspend) -> None:
    reason = Reason("suspended", f"{event.by} suspended it.")
    jobs = unfinished_named_by(state, event.job, "suspended")
    for job in jobs:
        _check_can_be_suspended(state, job)
    for job in reversed(jobs):
        if job.paused:
            continue
        dequeue(state, job)
        job.paused, attempt = True, job.live
        if attempt is not None and attempt.wanted is Wanted.RUN:
            lifecycle.freeze(state, job, "suspended", reason)
            continue
        lifecycle.note(state, job, "suspended", reason)
        if attempt is None:
            give_up_place(state, job)
        else:
            state.wake(state.nodes[attempt.node])


def _check_can_be_suspended(state: State, job: Job) -> None:
    attempt = job.live
    if job.terms.nodes > 1:
        raise Refusal(
            "unsupported", f"Job {job.id.number} is a gang, and cannot be suspended. Cancel it, and retry it later."
        )
    if attempt is not None and attempt.wanted is Wanted.RUN and _cannot_freeze(state, attempt):
        message = f"{name_of(attempt.backend)} cannot freeze a job, so job {job.id} cannot be suspended."
        details = {"backend": attempt.backend, "features": [Feature.FREEZE]}
        raise Refusal("unsupported", f"{message} Cancel it, and retry it later.", **details)


def _cannot_freeze(state: State, attempt: Attempt) -> bool:
    """Of a cluster's node that has not been seen since a restart, nothing is known."""
    spec = state.nodes[attempt.node].spec
    return Feature.FREEZE in spec.lacks or (not spec.cpu and attempt.backend is not BackendName.LOCAL)


def _resume(state: State, event: Resume) -> None:
    for job in unfinished_named_by(state, event.job, "resumed"):
        if not job.paused:
            continue
        job.paused = False
        lifecycle.note(state, job, "resumed", Reason("resumed", f"{event.by} resumed it."))
        line_up(state, job)
        if job.frozen_on:
            state.wake(state.nodes[job.frozen_on])


def _policy_changed(state: State, event: PolicyChanged) -> None:
    books.set_policy(state, event.policy)
    state.set_nodes([node.spec for node in state.nodes.values()])
    for node in state.nodes.values():
        for job in node.tenants.values():
            lifecycle.set_timers(state, job)
