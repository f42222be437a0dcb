"""Logs are live, bounded, and one stream for all of a job's attempts."""

import re
from pathlib import Path

import pytest

from dibs.backends import logs
from dibs.backends.contract import LogChunk
from dibs.backends.local.launcher.spool import log_segments
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Logs, Policy
from dibs.core.text.units import KIB, MIB
from tests.backends.harness import AWAIT_GO, PYTHON, Harness, alive
from tests.backends.replicas import sidecar

JOB, QUIET = JobId(1), JobId(2)
NOTICE = b"\n[dibs: 6B of output was dropped here, to keep within logs.max_size]\n"

READS = {
    "all of it": (0, 100, LogChunk(b"abcd" + NOTICE + b"klmnop", 16, False)),
    "no more than is asked for": (1, 2, LogChunk(b"bc", 3, True)),
    "up to a gap, which the next read tells of": (0, 4, LogChunk(b"abcd", 4, True)),
    "from the start of a gap": (4, 1, LogChunk(NOTICE + b"k", 11, True)),
    "the end, across segments": (-3, 100, LogChunk(b"nop", 16, False)),
    "more of the end than there is": (-100, 2, LogChunk(b"ab", 2, True)),
    "nothing new": (16, 100, LogChunk(b"", 16, False)),
    "past the end": (99, 100, LogChunk(b"", 99, False)),
}


@pytest.mark.parametrize(("offset", "most", "chunk"), READS.values(), ids=READS)
def test_reading(tmp_path: Path, offset: int, most: int, chunk: LogChunk) -> None:
    for start, data in {0: b"abcd", 10: b"klmn", 14: b"op"}.items():
        (tmp_path / f"log.{start}").write_bytes(data)

    assert logs.read(tmp_path, offset, most) == chunk


def stored(local: Harness, job: JobId) -> int:
    return sum(path.stat().st_size for path in (local.spool / "jobs" / str(job)).glob("log.*"))


def test_output_shows_at_once_without_a_newline(best: Harness) -> None:
    assert best.backend.read_log(AttemptId(JOB, 1), -10, 10) == LogChunk(b"", 0, False)
    best.shell(JOB, f"printf 'half\\0a line'; {AWAIT_GO}")

    best.until(lambda: best.log(JOB) == b"half\0a line")


def test_a_flood_is_kept_within_the_cap_and_its_start_and_end_can_be_read(best: Harness) -> None:
    best.backend.set_policy(Policy(logs=Logs(max_size=MIB)))
    best.shell(JOB, "echo first; yes | head -c 50M; head -c 50M /dev/zero; echo last")
    best.shell(QUIET, "echo quiet")

    assert (best.exit_of(JOB).exit_code, best.exit_of(QUIET).exit_code) == (0, 0)
    assert MIB <= stored(best, JOB) <= MIB * 9 // 8
    assert re.match(rb"first\n[y\n]+\[dibs: 99Mi of output was dropped", best.log(JOB))
    assert best.backend.read_log(AttemptId(JOB, 1), -5, 100) == LogChunk(b"last\n", 100 * MIB + 11, False)
    assert best.log(QUIET) == b"quiet\n"


def test_a_replica_and_its_side_car_keep_within_the_cap_at_every_moment_with_no_server(best: Harness) -> None:
    best.backend.set_policy(Policy(logs=Logs(max_size=MIB)))
    flood = f"{AWAIT_GO}; yes | head -c 10M; head -c 10M /dev/zero; echo last"
    parts = {"sidecars": [sidecar("noisy", f"{flood}; touch flooded; exec sleep 1000")]}
    work = best.replica(JOB, f"{flood}; until [ -e flooded ]; do sleep 0.02; done", **parts)
    shim, folders = best.shim(JOB), [best.spool / "jobs/1", best.spool / "jobs/1/sidecar.noisy"]
    best.close()
    best.go()
    sizes = []

    def has_ended() -> bool:
        is_over = not alive(shim)  # First, so that the last sizes are from after its end.
        sizes.extend(sum(end - start for start, end in log_segments(str(folder))) for folder in folders)
        return is_over

    best.until(has_ended)
    best.open()
    best.order(JOB, Wanted.RUN, work)

    assert best.exit_of(JOB).exit_code == 0
    assert MIB <= max(sizes) <= MIB * 9 // 8
    for name in (None, "noisy"):
        assert re.fullmatch(rb"[y\n]+\[dibs: 19Mi of output was dropped.*\n\0+last\n", best.log(JOB, name))


def test_small_writes_up_to_the_cap_are_all_kept_in_order(best: Harness) -> None:
    best.backend.set_policy(Policy(logs=Logs(max_size=60_000)))
    best.run(JOB, PYTHON, "-uc", "for number in range(10_000): print(f'{number:05}')")

    best.exit_of(JOB)
    assert best.log(JOB).decode() == "".join(f"{number:05}\n" for number in range(10_000))


def test_a_job_that_signals_its_whole_group_keeps_its_log_in_order(best: Harness) -> None:
    best.backend.set_policy(Policy(logs=Logs(max_size=8 * KIB)))
    best.shell(JOB, "trap '' USR1; for number in $(seq 1000 1999); do echo $number; kill -USR1 0; done")

    assert best.exit_of(JOB).exit_code == 0
    assert best.log(JOB).decode() == "".join(f"{number}\n" for number in range(1000, 2000))


def test_attempts_share_one_stream_and_one_cap(best: Harness) -> None:
    best.backend.set_policy(Policy(logs=Logs(max_size=8 * KIB)))
    for attempt in range(1, 5):
        best.shell(JOB, "yes $DIBS_ATTEMPT | head -c 3000", attempt=attempt)
        best.exit_of(JOB, attempt)

    assert best.backend.read_log(AttemptId(JOB, 1), -6000, MIB) == LogChunk(
        b"3\n" * 1500 + b"4\n" * 1500, 12_000, False
    )
    assert stored(best, JOB) <= 9 * KIB


def test_a_full_disk_costs_a_job_its_output_but_not_its_life(best: Harness) -> None:
    directory = best.spool / "jobs" / str(JOB)
    directory.mkdir()
    (directory / "log.0").symlink_to("/dev/full")
    best.run(JOB, "head", "-c", "1M", "/dev/zero")

    assert best.exit_of(JOB).exit_code == 0
