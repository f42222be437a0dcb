"""Changing jobs that exist."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from dibs.core.events import Cancel, JobEvent, Resume, Retry, Suspend, Update
from dibs.core.jobs.bounds import count_toward_limit
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import MOST_TASKS
from dibs.core.jobs.updates import changed_by
from dibs.core.reasons import Reason, Refusal
from dibs.server.auth.access import Caller
from dibs.server.jobs import reading
from dibs.server.request_limits.turns import let_others_in
from dibs.server.writer.batch import Batch
from dibs.server.writer.failures import in_doubt
from dibs.server.writer.loop import Operation, Writer
from dibs.store.jobs import listings
from dibs.store.jobs.absences import missing_job


async def steer(writer: Writer, caller: Caller, event: JobEvent) -> None:
    await writer.change(_operation(writer, caller, event, reading.entry(writer, event.job)))


async def cancel_each(writer: Writer, caller: Caller, ids: Sequence[JobId]) -> dict[JobId, bool | Reason]:
    """Whether each changed, or why it was refused. With no pass between, none starts in the room that another left.

    Only arrays that are together larger than the largest take several commits, with others' requests in between.
    """
    found, left = listings.entries(writer.store, ids), deque(ids)
    outcomes: dict[JobId, bool | Reason] = {}

    def operation(batch: Batch) -> None:
        events_before = len(batch.additions.timeline)
        while left and len(batch.additions.timeline) - events_before < MOST_TASKS:
            job_id = left.popleft()
            try:
                if job_id not in found:
                    raise missing_job(writer.store, job_id)
                outcomes[job_id] = _operation(writer, caller, Cancel(job_id, caller.label), found[job_id])(batch)
            except Refusal as refusal:
                outcomes[job_id] = refusal.reason

    while left:
        await let_others_in()
        is_first = not outcomes
        try:
            await writer.change(operation)
        except Refusal:
            if is_first:
                raise
            raise in_doubt("It was cut short") from None
    return outcomes


def _operation(writer: Writer, caller: Caller, event: JobEvent, entry: listings.Entry) -> Operation[bool]:
    """The core decides; this brings back the finished work that it needs to look at."""
    job, tasks = entry.job, entry.counts.total() if entry.counts else 1
    if not (isinstance(event, Cancel | Suspend | Resume) and caller.runs_the_pool_of(writer.state, job)):
        caller.must_own(job, "change it")
    if isinstance(event, Retry | Update) and job.terms.request.place.housekeeping and not caller.really:
        caller.must_be_admin("change housekeeping or run it again")
    if isinstance(event, Update) and caller.is_admin and job.user != caller.user:
        event = replace(event, any_priority=True)

    def operation(batch: Batch) -> bool:
        batch.meet(job.user)
        if isinstance(event, Retry):
            count_toward_limit(batch.state, job.user, tasks)
        batch.recall(event.job, every_task=isinstance(event, Retry | Update))
        if isinstance(event, Retry):
            _recall_dependencies(batch, event.job.number)
        elif isinstance(event, Update):
            for other, _ in event.after or ():
                batch.recall(other)
        events_before = len(batch.additions.timeline)
        batch.send(event)
        if len(batch.additions.timeline) == events_before:
            return False
        changed = {"fields": changed_by(event)} if isinstance(event, Update) else {}
        batch.audit(caller, f"job.{type(event).__name__.lower()}", event.job, user=job.user, **changed)
        return True

    return operation


def _recall_dependencies(batch: Batch, number: int) -> None:
    for other, _ in batch.state.submissions[number].after:
        try:
            batch.recall(other)
        except Refusal as gone:
            way_out = f"To run it all the same, first do: dibs update {number} --after none"
            message = f"Job {number} depends on job {other}. {gone.reason.message} {way_out}"
            raise Refusal("dependency_failed", message) from None
