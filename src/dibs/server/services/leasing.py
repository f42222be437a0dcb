"""What a replica asks for itself."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from dibs.core.jobs.ids import AttemptId
from dibs.core.reasons import Refusal
from dibs.core.services import leases
from dibs.core.services.events import MarkReplica, RenewLease, TakeLease
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer


async def take(writer: Writer, event: TakeLease, *, connected: bool) -> None:
    """Returns once the lease is committed, so no later server can fail to know of it."""

    def operation(batch: Batch) -> None:
        batch.send(event)
        if reason := leases.refusal(batch.state, event.replica, event.lease):
            raise Refusal(reason.code, reason.message, **reason.details)
        if connected:
            batch.send(RenewLease(event.replica, event.lease, connected=True))

    await writer.change(operation)


def beat_of(taken: TakeLease) -> float:
    return taken.ttl / 3


async def hold(
    writer: Writer, taken: TakeLease, hung_up: asyncio.Future[None], beat: Callable[[], Awaitable[None]]
) -> None:
    """Keeps the lease while its holder is connected, even if that is too busy computing to say a word."""
    while True:
        endings = [hung_up, writer.watchers.dismissal]
        ended, _ = await asyncio.wait(endings, timeout=beat_of(taken), return_when=asyncio.FIRST_COMPLETED)
        found = leases.replica_in(writer.state, taken.replica)
        if found is None or taken.lease not in found[1].as_replica.leases:
            return
        # Again and again, since an older connection's end or a failed commit may have said otherwise.
        with suppress(Refusal):
            await writer.send(RenewLease(taken.replica, taken.lease, connected=not ended))
        if ended:
            return
        await beat()


async def set_cost(writer: Writer, replica: AttemptId, cost: int) -> None:
    def operation(batch: Batch) -> None:
        if found := leases.replica_in(batch.state, replica):
            batch.send(MarkReplica(found[0].id, replica.job, "The replica", cost=cost))

    await writer.change(operation)
