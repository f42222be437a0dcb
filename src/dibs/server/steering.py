"""Changing a job that exists."""

from dataclasses import replace

from dibs.core.events import Cancel, JobEvent, Resume, Retry, Suspend, Update
from dibs.core.reasons import Refusal
from dibs.server import reading
from dibs.server.access import Caller
from dibs.server.batch import Batch
from dibs.server.engine import Engine


async def steer(engine: Engine, caller: Caller, event: JobEvent) -> None:
    """The core decides; this brings back the finished work that it needs to look at."""
    job = reading.entry(engine, event.job).job
    if not (isinstance(event, Cancel | Suspend | Resume) and caller.runs_the_pool_of(engine.state, job)):
        caller.must_own(job, "change it")
    if isinstance(event, Retry | Update) and job.terms.request.place.housekeeping and not caller.really:
        caller.must_be_admin("change housekeeping or run it again")
    if isinstance(event, Update) and not event.changes and event.after is None:
        raise Refusal("invalid", "There is nothing to change. Name something, as in: dibs update 12 --memory 8Gi")
    if isinstance(event, Update) and caller.is_admin and job.user != caller.user:
        event = replace(event, any_priority=True)

    def operation(batch: Batch) -> None:
        batch.meet(job.user)
        batch.recall(event.job, every_task=isinstance(event, Retry | Update))
        if isinstance(event, Retry):
            for other in batch.state.submissions[event.job.number].after:
                batch.recall(other)
        elif isinstance(event, Update):
            for other in event.after or ():
                batch.recall(other)
        steps_before = len(batch.additions.steps)
        batch.send(event)
        if len(batch.additions.steps) == steps_before:
            return
        changed = {"fields": list(event.changes)} if isinstance(event, Update) else {}
        batch.audit(caller, f"job.{type(event).__name__.lower()}", event.job, user=job.user, **changed)

    await engine.change(operation)
