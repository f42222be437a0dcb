"""Changing a job that exists, or the policy."""

from dibs.core.events import Cancel, PolicyChanged, Resume, Retry, Suspend, Update
from dibs.core.reasons import Refusal
from dibs.documents.policy import read_policy
from dibs.server.batch import Batch
from dibs.server.engine import Engine
from dibs.store.records import PolicyVersion


async def steer(engine: Engine, event: Cancel | Suspend | Resume | Retry | Update) -> None:
    """The core decides; this brings back the finished work that it needs to look at."""
    if isinstance(event, Update) and not event.changes and event.after is None:
        raise Refusal("invalid", "There is nothing to change. Name something, as in: dibs update 12 --memory 8Gi")

    def operation(batch: Batch) -> None:
        batch.recall(event.job, every_task=isinstance(event, Retry | Update))
        if isinstance(event, Retry):
            for other in batch.state.submissions[event.job.number].after:
                batch.recall(other)
        elif isinstance(event, Update):
            for other in event.after or ():
                batch.recall(other)
        batch.send(event)

    await engine.change(operation)


async def apply_policy(engine: Engine, user: str, text: str, file_name: str) -> None:
    policy = read_policy(text, file_name)

    def operation(batch: Batch) -> None:
        versions = batch.additions.policies
        latest = versions[-1] if versions else batch.store.policy()
        if latest is None or latest.text != text:
            batch.send(PolicyChanged(policy))
            versions.append(PolicyVersion(latest.version + 1 if latest else 1, text, batch.state.now, user))

    await engine.change(operation)
    await engine.change(lambda batch: None)  # A node that the new reserve has resized is reported in the next batch.
