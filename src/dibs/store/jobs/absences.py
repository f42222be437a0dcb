"""Why a job, or its log, is not there."""

from sqlalchemy import select

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.jobs.naming import unknown_job
from dibs.core.reasons import Refusal
from dibs.store.schema import lost_numbers, retention_marks, submissions
from dibs.store.store import Store


def missing_job(store: Store, job_id: JobId) -> Refusal:
    number = job_id.number
    known = store.read(select(submissions.c.service).where(submissions.c.number == number))
    if store.read(select(lost_numbers).where(lost_numbers.c.first <= number, lost_numbers.c.last >= number)):
        why = "The site has been restored to a time before it."
    elif not 0 < number <= _mark(store, "jobs") or (known and known[0]["service"] is None):
        return unknown_job(job_id)
    else:
        why = "It ended long ago, and has been removed as the policy's retention.jobs asks."
    return Refusal("unknown_job", f"Job {job_id} is no longer known. {why}", job=str(job_id))


def is_past_its_log(store: Store, job: Job) -> bool:
    """Whether it ran, and ended so long ago that retention has removed whatever it printed."""
    return job.attempt is not None and job.finished is not None and job.finished < _mark(store, "logs")


def _mark(store: Store, kind: str) -> int:
    found = store.read(select(retention_marks.c.mark).where(retention_marks.c.kind == kind))
    return found[0]["mark"] if found else 0
