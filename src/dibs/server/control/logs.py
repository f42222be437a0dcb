"""A job's log is the output of all its attempts in order, though different servers may have kept them."""

from collections.abc import Sequence

from dibs.backends.contract import LogChunk
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Job
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.server.control.contract import Whereabouts
from dibs.server.control.fleet import Fleet
from dibs.store.jobs import attempts
from dibs.store.store import Store


def pieces_of(store: Store, job: Job) -> list[Whereabouts]:
    """A server keeps one piece for all the attempts that it ran itself."""
    if (latest := job.attempt) is None:
        return []
    made = [(1, latest.controller, latest.backend)] if latest.number == 1 else attempts.placements(store, job.id)
    pieces: dict[object, Whereabouts] = {}
    for number, controller, backend in made:
        key = controller if backend is BackendName.LOCAL else number
        pieces.setdefault(key, Whereabouts(AttemptId(job.id, number), controller, backend))
    return list(pieces.values())


async def read(fleet: Fleet, pieces: Sequence[Whereabouts], offset: int, most: int, sidecar: str | None) -> LogChunk:
    if not pieces:
        return LogChunk(b"", max(0, offset), more=False)
    if len(pieces) == 1:
        return await fleet.named(pieces[0].controller).read_log(pieces[0], offset, most, sidecar)
    sizes = [await _size_of(fleet, piece, sidecar, is_latest=piece is pieces[-1]) for piece in pieces]
    offset, start = offset if offset >= 0 else max(0, sum(sizes) + offset), 0
    for piece, size in zip(pieces, sizes, strict=True):
        if offset < start + size:
            chunk = await fleet.named(piece.controller).read_log(piece, offset - start, most, sidecar)
            return LogChunk(chunk.data, start + chunk.next_offset, chunk.more or start + size < sum(sizes))
        start += size
    return LogChunk(b"", offset, more=False)


async def _size_of(fleet: Fleet, piece: Whereabouts, sidecar: str | None, *, is_latest: bool) -> int:
    """Earlier output on a server that is away is passed over, or one dead machine would hide a service's log."""
    try:
        return (await fleet.named(piece.controller).read_log(piece, -1, 1, sidecar)).next_offset
    except Refusal:
        if is_latest:
            raise
        return 0
