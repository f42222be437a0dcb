"""Running a job again, because somebody asked."""

from dibs.core.admission.requests import retried_terms
from dibs.core.events import Retry
from dibs.core.jobs import lifecycle
from dibs.core.jobs.ids import NO_TASK, Outcome
from dibs.core.jobs.model import FINISHED, Job, JobState, StopCause
from dibs.core.jobs.naming import jobs_named_by
from dibs.core.jobs.waiting import is_met, line_up, set_unmet
from dibs.core.reasons import Reason, Refusal
from dibs.core.state.model import State


def retry(state: State, event: Retry) -> None:
    if event.only_failed and event.running_too:
        raise Refusal("invalid", "--failed leaves the running tasks alone, and --running restarts them. Give one.")
    eligible = {JobState.FAILED} if event.only_failed else FINISHED
    named = jobs_named_by(state, event.job)
    finished = [job for job in named if job.state in eligible]
    live = [job for job in named if event.running_too and job.live and job.live.stop_cause is not StopCause.CANCEL]
    if not (finished or live):
        what = ("failed" if event.only_failed else "finished") + (" or started" if event.running_too else "")
        is_array = event.job.task == NO_TASK and NO_TASK not in state.submissions[event.job.number].jobs
        subject = f"No task of job {event.job} has" if is_array else f"Job {event.job} has not"
        raise Refusal("wrong_state", f"{subject} {what}, so there is nothing to retry.")
    reason = Reason("retried", f"{event.by} asked for it to be run again.")
    if finished:
        _reopen(state, event, finished, reason)
    for job in live:
        lifecycle.stop(state, job, StopCause.RETRY, reason)


def _reopen(state: State, event: Retry, jobs: list[Job], reason: Reason) -> None:
    new_terms = {terms: retried_terms(state, jobs[0].user, terms) for terms in {job.terms for job in jobs}}
    submission = state.submissions[event.job.number]
    standing = {each: is_met(state, each) for each in submission.after}
    for (other, outcome), met in standing.items():
        if met is False:
            message = f"Job {event.job} depends on job {other}, which did not succeed. Retry that one first."
            if outcome is Outcome.FAILED:
                message = f"Job {event.job} runs only if job {other} fails. Update it with --after none first."
            raise Refusal("dependency_failed", message)

    # Tasks of an array share one gate, which cannot close again behind those that are already through.
    still_open = tuple(each for each, met in standing.items() if met is None)
    set_unmet(state, submission, still_open if submission.finished else submission.unmet)
    for job in sorted(jobs, key=lambda job: job.id):  # Not in the order that they came back into memory.
        job.terms = new_terms[job.terms]
        job.finished = job.exit_code = job.setback = None
        job.failures, job.doublings, job.waited, job.passed_over = 0, 0, 0, False
        lifecycle.move(state, job, "retried", reason)
        line_up(state, job)
