"""Logs of any size and shape are read in pieces, from the files that a back end keeps."""

import random
import tracemalloc

from dibs.backends import logs
from dibs.backends.engines.kept_logs import KeptLog
from dibs.client.logs import Piece, pieces_so_far, start_of_tail
from dibs.core.text.units import KIB, MIB


def reader(folder, most, meanwhile=lambda: None):
    def read(offset):
        meanwhile()
        data, end, more = logs.read(folder, offset, most)
        return Piece(offset, data, end, "more" if more else "open")

    return read


def tail(read, lines):
    first, offset = start_of_tail(read, lines)
    yield first
    yield from (piece.data for piece in pieces_so_far(read, offset))


def test_the_tail_is_the_last_lines_wherever_the_pieces_and_windows_fall(tmp_path):
    choose = random.Random(1)
    for _ in range(150):
        text = b"\n".join(b"x" * choose.choice([0, 0, 1, 9999, 64 * KIB - 1]) for _ in range(choose.randrange(8)))
        (tmp_path / "log.0").write_bytes(text)
        lines = choose.randrange(9)

        found = b"".join(tail(reader(tmp_path, choose.choice([10_000, 64 * KIB, MIB])), lines))

        assert found == b"".join(text.splitlines(keepends=True)[-lines:] if lines else [])


def test_a_tail_of_one_huge_line_is_never_held_whole(tmp_path):
    with (tmp_path / "log.0").open("wb") as segment:
        segment.truncate(16 * MIB)
    tracemalloc.start()
    try:
        size = sum(map(len, tail(reader(tmp_path, 64 * KIB), 1)))
        _, most_held = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert size == 16 * MIB
    assert most_held < MIB


def test_reading_ends_though_the_job_prints_faster(tmp_path):
    log = KeptLog(tmp_path, 64 * KIB)

    def print_more():
        assert log.written < MIB, "The reader is chasing the end."
        log.append(b"y\n" * 4 * KIB)

    read = reader(tmp_path, KIB, print_more)

    assert 8 * KIB < sum(len(piece.data) for piece in pieces_so_far(read, 0)) <= 17 * KIB
    assert b"".join(tail(read, 2)).startswith(b"y\ny\n")
