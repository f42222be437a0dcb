"""Reads a job's log from the segments that its keeper has left, while the keeper may be adding and dropping them."""

from contextlib import suppress
from pathlib import Path

from dibs.backends.contract import LogChunk
from dibs.backends.local.launcher.spool import log_segments
from dibs.core.text.units import format_bytes


def read(directory: Path, offset: int, most: int) -> LogChunk:
    while True:
        with suppress(FileNotFoundError):  # A segment was dropped as we read, so look again.
            return _read(directory, log_segments(str(directory)), offset, most)


def _read(directory: Path, segments: list[tuple[int, int]], offset: int, most: int) -> LogChunk:
    written = segments[-1][1] if segments else 0
    if offset < 0:
        offset = max(0, written + offset)
    parts = []
    for start, end in segments:
        if most <= 0:
            break
        if offset < start:
            parts.append(_gap_notice(start - offset))
            offset = start
        if offset < end:
            with (directory / f"log.{start}").open("rb") as segment:
                segment.seek(offset - start)
                parts.append(data := segment.read(min(most, end - offset)))
            offset += len(data)
            most -= len(data)
    return LogChunk(b"".join(parts), offset, offset < written)


def _gap_notice(size: int) -> bytes:
    if size == 1:  # The keeper's mark for a loss whose size it cannot tell.
        return b"\n[dibs: some output was dropped here, since the disk was full]\n"
    return f"\n[dibs: {format_bytes(size)} of output was dropped here, to keep within logs.max_size]\n".encode()
