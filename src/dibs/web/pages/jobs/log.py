"""A job's output: its end for the page, what follows as events, and the whole as a file."""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

from starlette.responses import Response, StreamingResponse

from dibs.core.jobs.ids import JobId
from dibs.core.reasons import Refusal
from dibs.core.text.units import KIB
from dibs.web import live
from dibs.web.api import Json, Refused
from dibs.web.log_text import LogText, Text, from_a_line_start
from dibs.web.routing import Router
from dibs.web.visit import Visit

TAIL = 64 * KIB  # The most that a page is sent at once.
PAUSE, PATIENCE = 1, 20
READS_BEFORE_WAITING = 5
SKIPPED = "\n[Some output is left out here. The download has it.]\n"

router = Router()


class Piece(NamedTuple):
    data: bytes
    end: int
    progress: str  # more, open or ended

    @property
    def start(self) -> int:
        return self.end - len(self.data)


class Opening(NamedTuple):
    text: Text = Text("", "")
    resume_at: int = 0
    is_cut: bool = False
    has_ended: bool = False
    problem: str | None = None


async def _piece(visit: Visit, job_id: str, offset: int, wait: float = 0) -> Piece:
    answer = await visit.api.ask("GET", "/jobs/{}/log", job_id, query={"offset": offset, "wait": wait})
    return Piece(answer.body, int(answer.headers["dibs-next-offset"]), answer.headers["dibs-log"])


async def opening_of_log(visit: Visit, job: Json) -> Opening | None:
    """None where it is not the visitor's to read, and when the page is only being brought up to date."""
    if job["command"] is None or visit.wants_events:
        return None
    try:
        piece = await _piece(visit, job["id"], -TAIL)
    except Refused as refused:
        return Opening(problem=refused.reason.message)
    log, is_cut = LogText(), piece.start > 0
    text = log.add(from_a_line_start(piece.data) if is_cut else piece.data)
    return Opening(text, piece.end - len(log.unsettled), is_cut, piece.progress == "ended")


@router.get("/jobs/{id}/log/events")
async def follow_log(visit: Visit, id: str) -> Response:
    return live.stream(_events(visit, id, visit.query.number("offset")))


async def _events(visit: Visit, job_id: str, offset: int) -> AsyncIterator[bytes]:
    """A lively log is read in turn with all other pages. A silent one is waited for, which costs less."""
    log, silent_reads = LogText(), 0
    while not visit.host.is_stopping:
        try:
            if silent_reads >= READS_BEFORE_WAITING:
                await _piece(visit, job_id, offset, PATIENCE)
            async with visit.pacer.turn():
                piece, news = await _news(visit, job_id, log, await _piece(visit, job_id, offset))
        except Refusal as refusal:
            if refusal.reason.code != "unavailable":
                yield live.event("ended")
            return
        offset, silent_reads = piece.end, 0 if piece.data else silent_reads + 1
        output = {**news._asdict(), "resume_at": offset - len(log.unsettled)}
        yield live.event("output", output) if piece.data else live.STILL_HERE
        if piece.progress == "ended":
            yield live.event("ended")
            return
        await asyncio.sleep(PAUSE)


async def _news(visit: Visit, job_id: str, log: LogText, piece: Piece) -> tuple[Piece, Text]:
    """Of a flood, only its end."""
    if len(piece.data) <= TAIL:
        return piece, log.add(piece.data)
    piece, log.unsettled = await _piece(visit, job_id, -TAIL), b""
    settled, still_open = log.add(from_a_line_start(piece.data))
    return piece, Text(SKIPPED + settled, still_open)


@router.get("/jobs/{id}/log")
async def download_log(visit: Visit, id: str) -> Response:
    size, first = (await _piece(visit, id, -1)).end, await _piece(visit, id, 0)

    async def pieces(piece: Piece) -> AsyncIterator[bytes]:
        yield piece.data
        while piece.progress == "more" and piece.end < size:  # The job may print faster than this is taken.
            await asyncio.sleep(0)  # The scheduler's turn.
            piece = await _piece(visit, id, piece.end)
            yield piece.data

    headers = {"Content-Disposition": f'attachment; filename="job-{JobId.parse(id)}.log"'}
    return StreamingResponse(pieces(first), headers=headers, media_type="application/octet-stream")
