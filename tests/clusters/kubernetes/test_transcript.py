"""Finding the place again in a log that is sent anew, wherever the last reading broke off."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from dibs.backends.engines.kept_logs import KeptLogs
from dibs.backends.kubernetes.attempts.transcript import GAP, Transcript
from tests.clusters.conformance.harness import attempt

JOB = attempt(1)
LINES = [  # The same stamp twice, stamps out of order, and text that looks like a stamp.
    (1, b"one\n"),
    (2, b"two\n"),
    (2, b"two\n"),
    (4, b"\n"),
    (3, b"2026-01-01T00:00:00.000000009Z text\r\n"),
    (5, b"\xff no newline"),
]


def sent(lines):
    return b"".join(b"2026-01-01T00:00:00.%09dZ %s" % line for line in lines)


def read_into(folder, *chunks):
    """As a new server does."""
    transcript = Transcript(KeptLogs(folder).open(JOB, 2**20), folder / "place")
    for chunk in chunks:
        transcript.take(chunk)
    return KeptLogs(folder).read(JOB, 0, 2**20).data


@settings(max_examples=200)
@given(st.lists(st.integers(0, len(sent(LINES))), max_size=4), st.integers(1, 80))
def test_nothing_is_lost_or_repeated_wherever_readings_break_off(breaks, size):
    with tempfile.TemporaryDirectory() as folder:
        for end in [*breaks, None]:
            stream = sent(LINES)[:end]
            kept = read_into(Path(folder), *(stream[start : start + size] for start in range(0, len(stream), size)))
    assert kept == b"".join(text for _, text in LINES)


def test_a_crash_between_writing_and_saving_the_place_repeats_nothing(tmp_path):
    read_into(tmp_path, sent(LINES[:1]))
    place = (tmp_path / "place").read_bytes()
    read_into(tmp_path, sent(LINES[:4]))
    (tmp_path / "place").write_bytes(place)

    assert read_into(tmp_path, sent(LINES)) == b"".join(text for _, text in LINES)


def test_a_place_that_was_rotated_away_leaves_a_notice_and_the_kubelets_complaints_do_not(tmp_path):
    read_into(tmp_path, sent(LINES[:1]), b"failed to create fsnotify watcher: too many open files")

    assert read_into(tmp_path, sent(LINES[5:])) == b"one\n" + GAP + LINES[5][1]
    assert read_into(tmp_path, sent(LINES[5:])) == b"one\n" + GAP + LINES[5][1]
