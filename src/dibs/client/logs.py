"""Reads a log a piece at a time, so that neither its size nor the length of its lines matters."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

TAIL_WINDOW = 2**16


class Piece(NamedTuple):
    start: int
    data: bytes
    end: int
    progress: str  # more, open or ended

    @property
    def has_gap(self) -> bool:
        """A notice then stands for the output that was dropped."""
        return len(self.data) != self.end - self.start


Read = Callable[[int], Piece]  # From an offset, which counts back from the end if it is negative.


def size(read: Read) -> int:
    return read(-1).end


def pieces_so_far(read: Read, start: int, end: float = math.inf) -> Iterator[Piece]:
    """They come to an end even if the job prints faster than we read."""
    while True:
        yield (piece := read(start))
        if piece.progress == "more" and end == math.inf:
            end = size(read)
        if piece.progress != "more" or piece.end >= end:
            return
        start = piece.end


def pieces_to_come(read: Read, start: int) -> Iterator[Piece]:
    while True:
        yield (piece := read(start))
        if piece.progress == "ended":
            return
        start = piece.end


def start_of_tail(read: Read, lines: int) -> tuple[bytes, int]:
    """The first bytes of the last `lines` lines, and the offset from which the rest of them follow."""
    end, window = size(read), TAIL_WINDOW
    if not lines:
        return b"", end
    while True:
        line_ends, is_in_line = {}, False
        for piece in pieces_so_far(read, max(0, end - window), end):
            line_ends[piece.start], is_in_line = piece.data.count(b"\n"), not piece.data.endswith(b"\n")
        unwanted = sum(line_ends.values()) + is_in_line - lines
        if unwanted > 0 or window >= end:
            break
        window *= 8
    starts = iter(line_ends)
    while unwanted > line_ends[start := next(starts)]:
        unwanted -= line_ends[start]
    piece = read(start)
    return piece.data.split(b"\n", max(0, unwanted))[-1], piece.end
