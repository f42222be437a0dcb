"""A page that keeps itself up to date: it is drawn again when something may have changed, and sent if it differs."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from starlette.responses import Response, StreamingResponse

from dibs.core.reasons import Refusal
from dibs.web.visit import Visit

SHORTEST_GAP = 0.5
LONGEST_GAP = 5  # Measurements and expected starts change with no event.
STILL_HERE = b":\n\n"


def event(name: str, data: object = None) -> bytes:
    """The data goes as JSON, so none of its lines can pass for a field of the stream."""
    return f"event: {name}\ndata: {json.dumps(data)}\n\n".encode()


def stream(events: AsyncIterator[bytes]) -> Response:
    return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


async def versions_of(visit: Visit, draw: Callable[[], Awaitable[Response]]) -> AsyncIterator[bytes]:
    host, last = visit.host, None
    yield b"retry: 2000\n\n"
    while not host.is_stopping:
        await asyncio.sleep(SHORTEST_GAP)
        try:
            async with visit.pacer.turn():
                seen, page = host.turns, bytes((await draw()).body)
        except Refusal as refusal:
            if refusal.reason.code != "unavailable":
                yield event("gone")
            return
        yield STILL_HERE if hash(page) == last else event("page", page.decode())
        last = hash(page)
        del page  # It would be held for as long as the tab is open.
        with suppress(TimeoutError):
            await asyncio.wait_for(host.turn_after(seen), LONGEST_GAP)
