"""The one door into the core. A handler that refuses has changed nothing. None of them schedules: see `passes`."""

from collections import Counter
from collections.abc import Iterable

from dibs.core import books, lifecycle, updates
from dibs.core.admission import retried_terms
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
    Step,
    Submit,
    Suspend,
    Update,
    UserSeen,
)
from dibs.core.jobs import FINISHED, NO_TASK, Job, JobId, JobState, StopCause, Submission, Wanted
from dibs.core.reasons import Reason, Refusal
from dibs.core.scaling import operating
from dibs.core.scaling.handlers import handle_scaling
from dibs.core.scheduling.obstacles import check_could_fit, node_lost
from dibs.core.state import Node, State
from dibs.core.units import format_count
from dibs.core.waiting import closed_gate, dequeue, give_up_place, has_succeeded, line_up, set_unmet


def handle(state: State, event: Event, now: float) -> list[Decision]:
    state.advance(now)
    match event:
        case Submit():
            _submit(state, event)
        case Cancel() | Suspend() | Resume() | Retry() | Update() if _names_a_service(state, event):
            _steer_service(state, event)
        case Cancel():
            _cancel(state, event)
        case Suspend():
            _suspend(state, event)
        case Resume():
            _resume(state, event)
        case Retry():
            _retry(state, event)
        case Update():
            updates.update(state, event)
        case AttemptExited():
            _attempt_exited(state, event)
        case NodeSeen():
            _set_reachable(state, state.set_node(event.node), reachable=True)
        case NodeLost():
            if event.name in state.nodes:
                _set_reachable(state, state.nodes[event.name], reachable=False)
        case AttemptNoted() | NodeGone():
            pass
        case PolicyChanged():
            _policy_changed(state, event)
        case UserSeen():
            books.set_unix_groups(state, event.user, event.unix_groups)
        case _:
            handle_scaling(state, event)
    return state.take_decisions()


def _submit(state: State, event: Submit) -> None:
    check_could_fit(state, event.terms.request)
    updates.check_dependencies(state, event.number, event.after)

    counts = Counter({JobState.PENDING: len(event.tasks)})
    submission = state.submissions[event.number] = Submission(event.number, event.limit, event.after, counts=counts)
    for task in event.tasks:
        job = submission.jobs[task] = Job(JobId(event.number, task), event.user, event.terms, state.now)
        state.touch(job)
    what = "it" if NO_TASK in submission.jobs else format_count(len(event.tasks), "task") + ", each"
    message = f"{event.user} submitted {what} with {event.terms.request.describe()}."
    _note_on(state, submission, "submitted", Reason("submitted", message))
    updates.await_dependencies(state, submission)
    if submission.unmet and (gate := closed_gate(state, next(iter(submission.jobs.values())))):
        _note_on(state, submission, "waiting", gate)


def _note_on(state: State, submission: Submission, kind: str, reason: Reason) -> None:
    """One step for a whole array, however many tasks it has."""
    state.decisions.append(Step(JobId(submission.number), state.now, kind, JobState.PENDING, reason))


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
    for job in reversed(state.jobs_named_by(event.job)):
        attempt = job.live
        if attempt is None:
            lifecycle.finish(state, job, JobState.CANCELLED, reason)
        elif attempt.stop_cause is not StopCause.CANCEL:
            lifecycle.stop(state, job, StopCause.CANCEL, reason)


def _suspend(state: State, event: Suspend) -> None:
    reason = Reason("suspended", f"{event.by} suspended it.")
    for job in reversed(state.unfinished_named_by(event.job, "suspended")):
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


def _resume(state: State, event: Resume) -> None:
    for job in state.unfinished_named_by(event.job, "resumed"):
        if not job.paused:
            continue
        job.paused = False
        lifecycle.note(state, job, "resumed", Reason("resumed", f"{event.by} resumed it."))
        line_up(state, job)
        if job.frozen_on:
            state.wake(state.nodes[job.frozen_on])


def _retry(state: State, event: Retry) -> None:
    eligible = {JobState.FAILED} if event.only_failed else FINISHED
    jobs = [job for job in state.jobs_named_by(event.job) if job.state in eligible]
    if not jobs:
        what = "failed" if event.only_failed else "finished"
        is_array = event.job.task == NO_TASK and NO_TASK not in state.submissions[event.job.number].jobs
        subject = f"No task of job {event.job} has" if is_array else f"Job {event.job} has not"
        raise Refusal("wrong_state", f"{subject} {what}, so there is nothing to retry.")
    new_terms = {terms: retried_terms(state, jobs[0].user, terms) for terms in {job.terms for job in jobs}}
    submission = state.submissions[event.job.number]
    outcomes = {other: has_succeeded(state, other) for other in submission.after}
    for other, succeeded in outcomes.items():
        if succeeded is False:
            message = f"Job {event.job} depends on job {other}, which did not succeed. Retry that one first."
            raise Refusal("dependency_failed", message)

    set_unmet(state, submission, _still_to_wait_for(submission, outcomes.items()))
    for job in sorted(jobs, key=lambda job: job.id):  # Not in the order that they came back into memory.
        job.terms = new_terms[job.terms]
        job.finished = job.exit_code = None
        job.failures, job.doublings, job.waited, job.passed_over = 0, 0, 0, False
        lifecycle.move(state, job, "retried", Reason("retried", f"{event.by} asked for it to be run again."))
        line_up(state, job)


def _still_to_wait_for(submission: Submission, outcomes: Iterable[tuple[JobId, bool | None]]) -> tuple[JobId, ...]:
    """Tasks of an array share one gate, which cannot close again behind those that are already through."""
    if not submission.finished:
        return submission.unmet
    return tuple(other for other, succeeded in outcomes if succeeded is None)


def _attempt_exited(state: State, event: AttemptExited) -> None:
    job = state.job(event.job)
    if job is None or job.live is None or job.live.number != event.attempt:
        return  # Back ends report at least once, so we may have settled this already.
    lifecycle.settle(state, job, event)


def _set_reachable(state: State, node: Node, *, reachable: bool) -> None:
    node.reachable = reachable
    state.wake(node)
    found = Reason("node_back", f"Contact with {node.spec.name} is back.")
    for job in node.tenants.values():
        if job.state is not lifecycle.unfinished_state(state, job):
            if job.replica:
                job.replica.extend_leases(state.now)
            lifecycle.move(state, job, "found" if reachable else "unknown", found if reachable else node_lost(node))


def _policy_changed(state: State, event: PolicyChanged) -> None:
    books.set_policy(state, event.policy)
    state.set_nodes([node.spec for node in state.nodes.values()])
    for node in state.nodes.values():
        for job in node.tenants.values():
            lifecycle.set_timers(state, job)
