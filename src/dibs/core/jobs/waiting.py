"""Getting into and out of the queue: the gates in front of it, and the holds and claims that queued jobs earn."""

import heapq
from collections.abc import Iterable

from dibs.core.jobs.ids import NO_TASK, Dependency, JobId, Outcome
from dibs.core.jobs.model import FINISHED, Claim, Hold, Job, JobState, QuotaKey, Submission
from dibs.core.nodes.model import Node
from dibs.core.reasons import Reason, jobs_listing
from dibs.core.resources import Amount
from dibs.core.state.model import State
from dibs.core.text.units import format_count, format_duration


def closed_gate(state: State, job: Job) -> Reason | None:
    """What keeps a job that is neither running nor finished out of the queue."""
    submission = state.submissions[job.id.number]
    if job.paused:
        whole = f", or `dibs resume {job.id.number}` for all tasks" if submission.counts[job.state] > 1 else ""
        return Reason("suspended", f"It waits for `dibs resume {job.id}`{whole}.")
    if submission.unmet:
        after = list(map(str, submission.unmet))
        return Reason("dependency", f"It waits for {_awaited(submission.unmet)}.", {"after": after})
    if job.not_before is not None:
        delay = format_duration(max(0, job.not_before - state.now))
        if job.attempt is None:
            return Reason("delayed", f"It joins the queue in {delay}, as was asked.", {"until": job.not_before})
        if job.setback:
            code, message = job.setback.reason.code, f"{job.setback.reason.message} It is tried again in {delay}."
            return Reason(code, message, {**job.setback.reason.details, "until": job.not_before})
        failure = job.reason.details.get("failure") if job.reason else None
        message = (
            f"{failure} It starts again in {delay}." if failure else f"It failed, and will be tried again in {delay}."
        )
        return Reason("backing_off", message, {"until": job.not_before})
    if submission.limit is not None and not job.queued:
        message = f"Array {submission.number} runs at most {format_count(submission.limit, 'task')} at once."
        return Reason("array_limit", message, {"limit": submission.limit})
    return None


def _awaited(unmet: tuple[Dependency, ...]) -> str:
    jobs = {outcome: [str(each.job) for each in unmet if each.outcome is outcome] for outcome in Outcome}
    return ", and ".join(f"{jobs_listing(ids)} to {outcome.verb}" for outcome, ids in jobs.items() if ids)


def _wants_a_place(submission: Submission, job: Job) -> bool:
    busy = job.queued or job.state in FINISHED or (job.live is not None and not job.frozen_on)
    busy = busy or job.follows or job.state is JobState.STOPPING
    return not (busy or job.paused or submission.unmet or job.not_before is not None)


def line_up(state: State, job: Job) -> None:
    """Queues the job, unless it has no business there or a gate is closed."""
    submission = state.submissions[job.id.number]
    if not _wants_a_place(submission, job):
        return
    if submission.parked is None or job.live:
        _enqueue(state, job)
    else:
        heapq.heappush(submission.parked, job.id.task)
        admit_parked_tasks(state, submission)


def admit_parked_tasks(state: State, submission: Submission) -> None:
    admitted, parked, limit = submission.admitted, submission.parked, submission.limit
    if admitted is None or limit is None:
        return
    while parked and len(admitted) < limit:
        job = submission.jobs.get(heapq.heappop(parked))
        if job is not None and _wants_a_place(submission, job):
            admitted.add(job.id.task)
            _enqueue(state, job)


def give_up_place(state: State, job: Job) -> None:
    """For a task that is now neither queued nor live: lets the next one of a capped array in."""
    submission = state.submissions[job.id.number]
    if submission.admitted is not None and job.id.task in submission.admitted:
        submission.admitted.remove(job.id.task)
        admit_parked_tasks(state, submission)


def requeue_in_place(state: State, job: Job) -> None:
    """For a job that gave way: it keeps its place under its array's limit."""
    if job.paused:
        give_up_place(state, job)
    elif not job.follows:
        _enqueue(state, job)


def _enqueue(state: State, job: Job) -> None:
    job.waiting_since = state.now - job.waited
    state.queue.add(job)
    state.touch(job)
    if job.id.task == NO_TASK or job.terms.nodes > 1:
        state.unexplained[job.id] = job


def dequeue(state: State, job: Job) -> None:
    """The job keeps its age and loses its holds and its claim."""
    if job.waiting_since is None:
        return
    state.queue.remove(job)
    state.review_those_yielding_to(job)
    for name in job.holds or ():
        _release(state, job, state.nodes[name])
    job.waited, job.waiting_since, job.holds, job.claim = state.now - job.waiting_since, None, None, None
    state.touch(job)


def lend_age(state: State, lender: Job, frozen: Job) -> None:
    """Makes the frozen job as old as the one that waits for it to end."""
    assert lender.waiting_since is not None
    assert frozen.waiting_since is not None
    assert frozen.frozen_on is not None
    if lender.waiting_since < frozen.waiting_since:
        state.queue.remove(frozen)
        frozen.waiting_since = lender.waiting_since
        state.queue.add(frozen)
        state.touch(frozen)
        state.wake(state.nodes[frozen.frozen_on])


def grant_hold(state: State, job: Job, node: Node, *, promised: Amount | None = None) -> None:
    state.holds_granted += 1
    node.holders[job.id] = job
    hold = Hold(state.holds_granted, promised is not None, tuple(promised.device_indexes) if promised else ())
    _set_holds(state, job, {**(job.holds or {}), node.spec.name: hold})


def drop_hold(state: State, job: Job, node: Node) -> None:
    _release(state, job, node)
    _set_holds(state, job, {name: hold for name, hold in (job.holds or {}).items() if name != node.spec.name})


def _release(state: State, job: Job, node: Node) -> None:
    del node.holders[job.id]
    state.wake_all()  # The next in line may now take a hold, on any node.


def _set_holds(state: State, job: Job, holds: dict[str, Hold]) -> None:
    was_promised = job.promised
    state.queue.remove(job)
    job.holds = holds or None
    if job.promised != was_promised and state.accounts_of(job.user).guaranteed:
        state.wake_all()  # What is left of the guarantee for other members has changed.
    state.queue.add(job)
    state.touch(job)
    state.unexplained[job.id] = job


def set_claim(state: State, job: Job, quotas: Iterable[QuotaKey]) -> None:
    """It keeps its place among the claimants for as long as it claims anything."""
    wanted, claim = tuple(sorted(set(quotas))), job.claim
    if wanted == (claim.quotas if claim else ()):
        return
    state.holds_granted += claim is None
    state.queue.remove(job)
    job.claim = Claim(claim.sequence if claim else state.holds_granted, wanted) if wanted else None
    state.queue.add(job)
    state.touch(job)


def has_succeeded(state: State, job_id: JobId) -> bool | None:
    """Of a job or a whole array; None while it is unfinished. A service succeeds by coming up."""
    submission = state.submissions[job_id.number]
    if submission.service is not None:
        return submission.came_up
    if job_id.task == NO_TASK:
        return submission.succeeded if submission.finished else None
    job = submission.jobs[job_id.task]
    return job.state is JobState.SUCCEEDED if job.state in FINISHED else None


def is_met(state: State, dependency: Dependency) -> bool | None:
    """None while that is still open."""
    succeeded = has_succeeded(state, dependency.job)
    if succeeded is None:
        return None
    return dependency.outcome in (Outcome.ENDED, Outcome.SUCCEEDED if succeeded else Outcome.FAILED)


def set_unmet(state: State, submission: Submission, unmet: tuple[Dependency, ...]) -> None:
    for job_id, _ in submission.unmet:
        dependents = state.dependents.get(job_id, {})
        dependents.pop(submission.number, None)
        if not dependents:
            state.dependents.pop(job_id, None)
    submission.unmet = unmet
    for job_id, _ in unmet:
        state.dependents.setdefault(job_id, {})[submission.number] = submission
    state.unsaved.submissions[submission.number] = submission
