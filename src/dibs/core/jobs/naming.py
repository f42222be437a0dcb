"""Which jobs an id stands for, when somebody gives a command."""

from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import FINISHED, Job
from dibs.core.reasons import Refusal
from dibs.core.state.model import State, gang_of


def jobs_named_by(state: State, job_id: JobId) -> list[Job]:
    """One job, or those of an array's tasks that are in memory. A rank stands for its whole gang."""
    if job_id.task == NO_TASK and job_id.number in state.submissions:
        return [job for _, job in sorted(state.submissions[job_id.number].jobs.items())]
    job = state.job(job_id)
    if job is None:
        raise unknown_job(job_id)
    ranks = gang_of(state, job)
    if 0 < len(ranks) < job.terms.nodes:
        raise Refusal("invalid", f"Job {job_id} is one rank of a gang. Name the whole, {job_id.number}.")
    return ranks or [job]


def unfinished_named_by(state: State, job_id: JobId, verb: str) -> list[Job]:
    jobs = [job for job in jobs_named_by(state, job_id) if job.state not in FINISHED]
    if not jobs:
        message = f"Job {job_id} has finished, so it cannot be {verb}. `dibs retry {job_id}` runs it again."
        raise Refusal("wrong_state", message)
    return jobs


def unknown_job(job: JobId) -> Refusal:
    return Refusal("unknown_job", f"There is no job {job}. `dibs ls --all` lists the jobs.", job=str(job))
