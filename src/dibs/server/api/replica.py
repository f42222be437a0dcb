"""Routes under /replica. They take a replica's own token, which is good for nothing else."""

import asyncio
from typing import Annotated

from fastapi import Depends, Path, Query, Request, Response
from starlette.types import Receive, Scope, Send
from typing_extensions import TypedDict

from dibs.core.jobs.ids import AttemptId
from dibs.core.reasons import Refusal
from dibs.core.services.events import EndLease, Retire, TakeLease
from dibs.core.text.units import DAY, parse_duration
from dibs.documents.fields import Document
from dibs.documents.services.spec import Cost
from dibs.server.api.replies import described_header, reply
from dibs.server.api.routing import router_for
from dibs.server.services import leasing
from dibs.server.writer.loop import Writer

SHORTEST_TTL, LONGEST_TTL = 1, 7 * DAY

router = router_for("replica", "/replica")


async def _asker(request: Request) -> tuple[Writer, AttemptId]:
    return request.app.state.writer, request.state.replica


Asker = Annotated[tuple[Writer, AttemptId], Depends(_asker)]
LeaseName = Annotated[str, Path(max_length=200, description="Chosen by the worker, such as its task's id.")]


class LeaseView(TypedDict):
    lease: str
    ttl: float


class RemovalCost(Document):
    cost: Cost


class _Held(Response):
    """An answer that has begun, and ends only when the lease or the server does. It grows by a newline each beat."""

    def __init__(self, writer: Writer, taken: TakeLease) -> None:
        super().__init__()
        self._writer, self._taken = writer, taken

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_hung_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async def show_life() -> None:
            await send({"type": "http.response.body", "body": b"\n", "more_body": True})

        headers = [(b"content-type", b"application/json"), (b"dibs-beat", b"%g" % leasing.beat_of(self._taken))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": reply(_view_of(self._taken)).body, "more_body": True})
        hung_up = asyncio.create_task(until_hung_up())
        try:
            await leasing.hold(self._writer, self._taken, hung_up, show_life)
        finally:
            hung_up.cancel()
        await send({"type": "http.response.body"})


def _view_of(taken: TakeLease) -> LeaseView:
    return {"lease": taken.lease, "ttl": taken.ttl}


def _seconds(ttl: str) -> float:
    try:
        seconds = parse_duration(ttl)
    except ValueError as error:
        raise Refusal("invalid", f"ttl: {error}") from None
    if not SHORTEST_TTL <= seconds <= LONGEST_TTL:
        raise Refusal("invalid", f"ttl: A lease lasts from 1s to 7d between renewals, not {ttl}.")
    return seconds


_BEAT = described_header("With `hold`: the seconds between the newlines that follow.", "number") | {"required": False}


@router.put("/leases/{name}", response_model=LeaseView, responses={200: {"headers": {"Dibs-Beat": _BEAT}}})
async def take_lease(
    asker: Asker,
    name: LeaseName,
    ttl: Annotated[str, Query(description="How long it lasts without a renewal.")] = "15s",
    hold: Annotated[bool, Query(description="Keep the answer open, and the lease with it.")] = False,
) -> Response:
    """Takes the lease, or renews it. 409 with the code `retiring` means that the replica must take no new task."""
    writer, replica = asker
    event = TakeLease(replica, name, _seconds(ttl))
    await leasing.take(writer, event, connected=hold)
    return _Held(writer, event) if hold else reply(_view_of(event))


@router.delete("/leases/{name}", status_code=204)
async def end_lease(asker: Asker, name: LeaseName) -> None:
    """A replica that was waiting for this to leave is stopped at once, so finish everything about the task first."""
    writer, replica = asker
    await writer.send(EndLease(replica, name))


@router.post("/retire", status_code=204)
async def retire_replica(asker: Asker) -> None:
    """Lowers the count by one, and is stopped as soon as it has no lease."""
    writer, replica = asker
    await writer.send(Retire(replica))


@router.put("/cost", status_code=204)
async def set_removal_cost(asker: Asker, body: RemovalCost) -> None:
    """Among idle replicas, the lowest go first."""
    await leasing.set_cost(*asker, body.cost)
