"""The measures. They know no system by name, and the jobs themselves say that they ran, and when."""

import os
import random
import select
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.peers.system import SLOTS, System

STARTS = 30
ROUND, LEAST_SECONDS = 400, 10  # Rounds of so many jobs go on until they have taken this long.
QUEUE = 10_000
LISTINGS = 5
PATIENCE, POLL = 300, 0.005
MB = 10**6


def measure(system: System, folder: Path) -> Iterator[tuple[str, float]]:
    """The jobs write in `folder`."""
    marks, clock = folder / "marks", folder / "clock"
    marks.touch()
    os.mkfifo(clock)
    for path in marks, clock:
        path.chmod(0o666)  # Slurm runs what comes through its API as nobody.

    def by_command(line: str) -> Callable[[], object]:
        words = system.command_to_submit(line)
        return lambda: subprocess.run(words, env=system.environment, check=True, capture_output=True)

    yield "idle_memory", memory_mb(system)
    yield "start_api", start_ms(system, clock, lambda line: lambda: system.submit(line))
    if system.command_to_submit(":"):
        yield "start_command", start_ms(system, clock, by_command)
    yield "one_by_one", jobs_a_second(system, marks, lambda line: [system.submit(line) for _ in range(ROUND)])
    yield "array", jobs_a_second(system, marks, lambda line: [system.submit_array(line, ROUND)])
    yield "submissions", submissions_a_second(system, marks)
    if words := system.command_to_list():
        yield "listing", listing_ms(system, words)
    yield "queue_memory", memory_mb(system)


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "Gave up waiting."
        time.sleep(POLL)


def start_ms(system: System, clock: Path, prepare: Callable[[str], Callable[[], object]]) -> float:
    """From just before the submission until the job reads the clock, on an idle system."""
    pauses, took = random.Random(0), []
    with clock.open("r+b", buffering=0) as readings:
        for _ in range(STARTS):
            submit = prepare(f"exec date +%s.%N >{clock}")
            time.sleep(pauses.uniform(0.05, 0.25))  # So as not to fall in step with a timer.
            asked = time.time()
            submit()
            assert select.select([readings], [], [], PATIENCE)[0], "The job did not start."
            took.append(float(readings.read(100)) - asked)
            until(system.is_idle)
    return 1000 * statistics.median(took)


def jobs_a_second(system: System, marks: Path, submit_round: Callable[[str], list[Any]]) -> float:
    """From the first submission until the system says that all have finished. It is not asked until all have run."""
    jobs, seconds = 0, 0.0
    while seconds < LEAST_SECONDS:
        marks.write_bytes(b"")
        start = time.perf_counter()
        ids = submit_round(f"echo >>{marks}")
        until(lambda: marks.stat().st_size >= ROUND and system.is_idle())
        jobs, seconds = jobs + ROUND, seconds + time.perf_counter() - start
        assert (marks.stat().st_size, system.successes(ids)) == (ROUND, ROUND), "Each job must run once, and succeed."
    return jobs / seconds


def submissions_a_second(system: System, marks: Path) -> float:
    """One after another, behind a job that fills the node."""
    marks.write_bytes(b"")
    system.submit(f"echo >>{marks}; exec sleep 3600", cpus=SLOTS)
    until(lambda: marks.stat().st_size)
    start = time.perf_counter()
    ids = {system.submit(f"echo >>{marks}") for _ in range(QUEUE)}
    seconds = time.perf_counter() - start
    assert (len(ids), marks.stat().st_size) == (QUEUE, 1), "Each job must be accepted, and wait."
    return QUEUE / seconds


def listing_ms(system: System, words: list[str]) -> float:
    took = []
    for _ in range(LISTINGS):
        start = time.perf_counter()
        listed = subprocess.run(words, env=system.environment, check=True, capture_output=True).stdout
        took.append(time.perf_counter() - start)
        assert listed.count(b"\n") > QUEUE, "Every job must be listed."
    return 1000 * statistics.median(took)


def memory_mb(system: System) -> float:
    return sum(process.memory_info().rss for process in system.daemons()) / MB
