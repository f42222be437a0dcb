"""Whether SQLite's write-ahead log still holds every commit.

SQLite takes the first frame that fails its checksum for the end of the log, and says nothing of those after it. That is
right after a crash in the middle of a commit. Anywhere else it would drop jobs that have been accepted.
"""

import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

Checksum = tuple[int, int]

_HEADER = struct.Struct(">I4xI4x8s2I")  # Magic, page size, salt, checksum.
_FRAME = struct.Struct(">4xI8s2I")  # The database's size if it ends a commit, salt, checksum.
_INDEX = struct.Struct("=16xI12x8s56xI")  # Frames committed, salt, frames that the database itself has by now.
_BYTE_ORDERS = {0x377F0682: "<", 0x377F0683: ">"}


class _Frame(NamedTuple):
    is_sound: bool  # It follows from the one before.
    ends_a_commit: bool


def log_of(database: Path) -> Path:
    return Path(f"{database}-wal")


def has_a_log(database: Path) -> bool:
    """A kill may leave just its header. That holds nothing, and SQLite cannot read it without writing."""
    return log_of(database).exists() and log_of(database).stat().st_size > _HEADER.size


def has_lost_commits(database: Path) -> bool:
    """Nobody may have the database open, and this comes before SQLite sees it, which builds the index anew."""
    index = Path(f"{database}-shm")
    indexed = index.read_bytes()[: _INDEX.size] if index.exists() else b""
    committed, indexed_salt, copied = _INDEX.unpack(indexed.ljust(_INDEX.size, b"\0"))
    if not has_a_log(database):
        return bool(committed > copied)
    with log_of(database).open("rb") as log:
        header = log.read(_HEADER.size)
        magic, page_size, salt, *checksum = _HEADER.unpack(header)
        if magic not in _BYTE_ORDERS or _summed(header[:-8], (0, 0), _BYTE_ORDERS[magic]) != tuple(checksum):
            return True
        frames = list(_frames(log, page_size, salt, (checksum[0], checksum[1]), _BYTE_ORDERS[magic]))
    sound = next((place for place, frame in enumerate(frames) if not frame.is_sound), len(frames))
    if salt == indexed_salt and committed > max(sound, copied):
        return True
    # A power cut may leave the index behind, but no frame is ever built on a commit that was not yet on disk.
    return any(one.ends_a_commit and then.is_sound for one, then in pairwise(frames[sound:]))


def _frames(log: BinaryIO, page_size: int, salt: bytes, before: Checksum, order: str) -> Iterator[_Frame]:
    """Those with another salt are left over from before the log last began again."""
    while len(frame := log.read(_FRAME.size + page_size)) == _FRAME.size + page_size:
        size_after, its_salt, first, second = _FRAME.unpack_from(frame)
        is_sound = its_salt == salt and _summed(frame[:8] + frame[_FRAME.size :], before, order) == (first, second)
        yield _Frame(is_sound, its_salt == salt and size_after > 0)
        before = first, second


def _summed(data: bytes, before: Checksum, order: str) -> Checksum:
    first, second = before
    for one, other in struct.iter_unpack(f"{order}2I", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return first, second
