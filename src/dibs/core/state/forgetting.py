"""Finished work leaves memory, once the store can answer for it."""

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import FINISHED, Submission
from dibs.core.state.model import State
from dibs.core.state.unsaved import Unsaved


def mark_saved(state: State) -> None:
    saved, state.unsaved = state.unsaved, Unsaved()
    for service in saved.services.values():
        _forget_service(state, service.id)
    for job in saved.jobs.values():
        if job.state in FINISHED:
            forget(state, job.id)
    for submission in saved.submissions.values():
        if submission.service is not None:
            forget(state, JobId(submission.number))
    if len(state.timers) > 1024 + 2 * state.timers_kept:
        # Most jobs end long before their time limit, and leave its timer behind.
        state.timers = sorted({timer for timer in state.timers if state.job(timer[1]) is not None})
        state.timers_kept = len(state.timers)


def forget(state: State, job_id: JobId) -> None:
    """Drops a finished job, and its submission if nothing is left of that."""
    submission = state.submissions.get(job_id.number)
    if submission is None:
        return
    job = submission.jobs.get(job_id.task)
    if job is not None and job.state in FINISHED:
        del submission.jobs[job_id.task]
    if not submission.jobs and not _is_in_service(state, submission):
        del state.submissions[job_id.number]


def _is_in_service(state: State, submission: Submission) -> bool:
    """Whether it may get more replicas, or has yet to tell those that depend on it how it went."""
    service = None if submission.service is None else state.services.get(submission.service)
    return service is not None and (service.revision.number == submission.number or submission.came_up is None)


def _forget_service(state: State, service_id: int) -> None:
    """Drops it if it has stopped."""
    service = state.services.get(service_id)
    if service is not None and service.is_over:
        del state.services[service_id]
        state.unreviewed.pop(service_id, None)
        forget(state, JobId(service.revision.number))
