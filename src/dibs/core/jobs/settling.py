"""What becomes of a job when its processes are gone: it is then finished or waiting, never in between.

The ranks of a gang are the exception. They wait for the last of them, and then all go the same way.
"""

from dibs.core.accounting.books import book
from dibs.core.events import AttemptExited
from dibs.core.jobs.lifecycle import finish, move, out_of_time, stop, unhealthy
from dibs.core.jobs.model import Attempt, Fate, Job, JobState, Preempt, Setback, StopCause, Verdict, Wanted
from dibs.core.jobs.waiting import dequeue, give_up_place, requeue_in_place
from dibs.core.reasons import Reason
from dibs.core.state.model import State, gang_of
from dibs.core.text.units import MINUTE, format_bytes, format_duration

LONGEST_BACK_OFF = 10 * MINUTE
LEAST_RESTART_DELAY = 0.1
LEAST_DELAY_AFTER_WITHDRAWAL = 1
STEADY_AFTER = MINUTE  # A replica that has run this long starts its back-off afresh.

_SUCCEEDED = Reason("succeeded", "It exited with status 0.")
_NEVER_STARTED = Reason("withdrawn", "Its engine did not start it.")


def settle(state: State, job: Job, report: AttemptExited) -> None:
    attempt = job.live
    assert attempt is not None
    dequeue(state, job)
    attempt.ended = max(attempt.started, state.now - report.ago)
    book(state, job, cpu_time=report.cpu_time or 0)
    state.wake(state.nodes[attempt.node])
    job.exit_code = report.exit_code
    if attempt.stop_cause is StopCause.RETRY:
        job.waited = 0  # Or a job that restarts itself would keep the front of the queue.
    if report.cpu_time is not None:
        job.cpu_time = (job.cpu_time or 0) + report.cpu_time
    if report.peak_memory is not None:
        job.peak_memory = max(job.peak_memory or 0, report.peak_memory)

    if job.replica is not None:
        _settle_replica(state, job, attempt, report)
    elif job.terms.nodes > 1:
        _settle_rank(state, job, attempt, _verdict(job, attempt, report))
    else:
        _carry_out(state, job, _verdict(job, attempt, report), attempt.ended)


def _verdict(job: Job, attempt: Attempt, report: AttemptExited) -> Verdict | None:
    """None for success."""
    if attempt.stop_cause is StopCause.CANCEL:
        return Verdict(Fate.CANCEL, _cancelled(job))
    if attempt.stop_cause is StopCause.RETRY:
        return Verdict(Fate.REQUEUE, _requeued(attempt))
    if report.withdrawn:
        return Verdict(Fate.WITHDRAW, _withdrawal(attempt, report))
    failure = _failure(job, attempt, report)
    # A rank may well fail by itself in the moment that its peers are stopped.
    if attempt.stop_cause is StopCause.REQUEUE and (report.interrupted or (failure and job.terms.nodes > 1)):
        return Verdict(Fate.REQUEUE, _requeued(attempt))
    if failure and failure.code == "evicted" and job.terms.preempt is Preempt.REQUEUE:
        return Verdict(Fate.REQUEUE, _requeued(attempt, failure))
    if failure and failure.code == "evicted" and not job.terms.retries:
        hint = "With --retries it would be run again."
        failure = Reason(failure.code, f"{failure.message} {hint}", failure.details)
    return Verdict(Fate.FAIL, failure) if failure else None


def _carry_out(state: State, job: Job, verdict: Verdict | None, at: float) -> None:
    setback, job.setback = job.setback, None
    if verdict is None:
        finish(state, job, JobState.SUCCEEDED, _SUCCEEDED, at)
    elif verdict.fate is Fate.CANCEL:
        finish(state, job, JobState.CANCELLED, verdict.reason, at)
    elif verdict.fate is Fate.WITHDRAW:
        _withdraw(state, job, Setback(setback.times + 1 if setback else 1, verdict.reason))
    elif verdict.fate is Fate.REQUEUE:
        job.exit_code = None
        move(state, job, "requeued", verdict.reason)
        requeue_in_place(state, job)
    elif job.replica or job.failures < job.terms.retries:
        back_off(state, job, verdict.reason)
    else:
        finish(state, job, JobState.FAILED, verdict.reason, at)


def _settle_rank(state: State, job: Job, attempt: Attempt, own: Verdict | None) -> None:
    """The first rank to end badly decides for the gang, unless that is then cancelled."""
    ranks = gang_of(state, job)
    first, live = ranks[0], [rank for rank in ranks if rank.live]
    if own and own.fate in (Fate.FAIL, Fate.WITHDRAW):
        message = f"Rank {job.id.task}, on {attempt.node}: {own.reason.message}"
        own = Verdict(own.fate, Reason(own.reason.code, message, {**own.reason.details, "rank": job.id.task}))
    if own and (first.verdict is None or own.fate is Fate.CANCEL):
        first.verdict = own
        state.touch(first)
    verdict = first.verdict
    if not live:
        first.verdict = None
        last_end = max(rank.attempt.ended or 0 for rank in ranks if rank.attempt)
        for rank in ranks:
            _carry_out(state, rank, verdict, last_end)
        return
    status = "" if job.exit_code is None else f" with status {job.exit_code}"
    move(state, job, "exited", Reason("exited", f"It has exited{status}, and waits for the other ranks."))
    for rank in live:
        if verdict and rank.live and rank.live.wanted is not Wanted.STOP:
            message = f"{verdict.reason.message} So the whole gang is stopped."
            stop(state, rank, StopCause.GANG, Reason("gang_stopped", message, verdict.reason.details))


def _settle_replica(state: State, job: Job, attempt: Attempt, report: AttemptExited) -> None:
    """It starts again, however it ended, unless it was leaving."""
    replica, job.replica = job.as_replica, job.as_replica.afresh()
    if replica.leaving:
        verdict = Verdict(Fate.CANCEL, replica.leaving.reason)
    elif report.withdrawn:
        verdict = Verdict(Fate.WITHDRAW, _withdrawal(attempt, report))
    elif attempt.stop_cause in (StopCause.REQUEUE, StopCause.TIME_LIMIT) or replica.yielding:
        job.waited = 0 if attempt.stop_cause is StopCause.TIME_LIMIT else job.waited
        verdict = Verdict(Fate.REQUEUE, _requeued(attempt))
    elif report.trouble and report.trouble.code == "evicted":
        verdict = Verdict(Fate.REQUEUE, _requeued(attempt, report.trouble))
    else:
        if state.now - report.ago - attempt.started >= STEADY_AFTER and (replica.passed or not replica.check):
            job.failures = 0
        failure = (attempt.stop_cause and unhealthy(replica)) or _failure(job, attempt, report)
        verdict = Verdict(Fate.FAIL, failure or Reason("exit_code", "It exited with status 0.", {"exit_code": 0}))
    _carry_out(state, job, verdict, attempt.ended or 0)


def _requeued(attempt: Attempt, trouble: Reason | None = None) -> Reason:
    message = f"Attempt {attempt.number} has stopped; it will start over."
    return (
        Reason("requeued", f"{trouble.message} {message}", trouble.details) if trouble else Reason("requeued", message)
    )


def _withdrawal(attempt: Attempt, report: AttemptExited) -> Reason:
    trouble = report.trouble or _NEVER_STARTED
    return Reason(trouble.code, trouble.message, {**trouble.details, "node": attempt.node})


def _cancelled(job: Job) -> Reason:
    """Says by whom, unless its node was lost in the meantime."""
    return job.reason if job.reason and job.reason.code == "cancelled" else Reason("cancelled", "It was cancelled.")


def _failure(job: Job, attempt: Attempt, report: AttemptExited) -> Reason | None:
    if attempt.stop_cause is StopCause.TIME_LIMIT and report.interrupted:
        return out_of_time(job)
    if report.trouble:
        return report.trouble
    if report.out_of_memory:
        limit = job.terms.memory_limit or attempt.amount.memory
        message = f"It was killed for going over its memory limit of {format_bytes(limit)}. Ask for more with --memory."
        return Reason("out_of_memory", message, {"limit": limit})
    if report.exit_code is None:
        return Reason("lost", f"It ended without an exit status: {report.problem or 'the cause is not known'}.")
    if report.exit_code == 0:
        return None
    signal = f", which is how signal {report.exit_code - 128} ends a process" if 128 < report.exit_code <= 192 else ""
    return Reason("exit_code", f"It exited with status {report.exit_code}{signal}.", {"exit_code": report.exit_code})


def _put_off(state: State, job: Job, least: float, times: int) -> str:
    """Returns for how long."""
    first_delay = max(state.policy.scheduling.retry_delay, least)
    delay = min(first_delay * 2 ** min(times, 30), max(first_delay, LONGEST_BACK_OFF))
    job.not_before = state.now + delay
    state.wake_at(state.now + delay, job)
    return format_duration(delay)


def back_off(state: State, job: Job, failure: Reason) -> None:
    delay = _put_off(state, job, LEAST_RESTART_DELAY if job.replica else 0, job.failures)
    job.failures, job.waited = job.failures + 1, 0
    which = "A restart" if job.replica else f"Retry {job.failures} of {job.terms.retries}"
    details = {**failure.details, "failure": failure.message} if job.replica else failure.details
    move(state, job, "retrying", Reason(failure.code, f"{failure.message} {which} follows in {delay}.", details))
    give_up_place(state, job)


def _withdraw(state: State, job: Job, setback: Setback) -> None:
    """It keeps its age, and no failure is counted."""
    delay, reason = _put_off(state, job, LEAST_DELAY_AFTER_WITHDRAWAL, setback.times - 1), setback.reason
    job.setback, job.exit_code = setback, None
    move(
        state, job, "withdrawn", Reason(reason.code, f"{reason.message} It is tried again in {delay}.", reason.details)
    )
    give_up_place(state, job)
