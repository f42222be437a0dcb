"""Runs a replica's health command again and again. Each run has its own shim, so nothing that it starts outlasts it."""

import math
import os
from collections import deque
from contextlib import suppress

from dibs.backends.local.launcher.attempt import Attempt, Result
from dibs.backends.local.launcher.messages import HealthPlan, Key, Launch
from dibs.backends.local.launcher.spool import Record, log_segments, uptime
from dibs.backends.local.launcher.starter import Starter

CPU, MEMORY_MIB, LOG_CAP = 500, 256, 2**20
BACKSTOP = 1.0  # Seconds past its time at which a run is killed even if no launcher is there to do it.
RESULTS_KEPT = 32
OUTPUT_READ, LONGEST_QUOTE = 4096, 120


class HealthChecks:
    def __init__(self, key: Key, job_directory: str, starter: Starter) -> None:
        self._key, self._starter = key, starter
        self._record = Record(f"{job_directory}/health.{key[1]}", key[1])
        self._results: deque[str | None] = deque(maxlen=RESULTS_KEPT)
        self._run = starter.recall(self._record, facts) if (facts := self._record.read()) else None
        self._deadline: float | None = None  # None for a run that does not count, such as an earlier launcher's.
        self._next_run = 0.0
        self.due = math.inf

    @property
    def running(self) -> bool:
        return self._run is not None

    def take_results(self) -> list[str | None]:
        results = list(self._results)
        self._results.clear()
        return results

    def tend(self, plan: HealthPlan, main: Launch) -> None:
        if self._deadline is None:
            self.pause()
        if self._run is None and uptime() >= self._next_run:
            self._deadline = uptime() + plan["timeout"]
            self._run = self._starter.launch(self._key, self._record, _launch_of(plan, main), ".health")
            if self._run is None:  # A full disk says nothing of the replica's health.
                self._deadline, self._next_run = None, uptime() + plan["interval"]
        if self._deadline is not None and (result := self._tend_run(self._deadline)):
            self._results.append(self._verdict(result, plan, self._deadline))
            self._clear()
            self._next_run = uptime() + plan["interval"]
        if self._run is None:
            self.due = self._next_run

    def pause(self) -> None:
        """Ends any run, and passes over its result."""
        self._deadline, self.due = None, math.inf
        if self._tend_run(deadline=0):
            self._clear()

    def _tend_run(self, deadline: float) -> Result | None:
        if not isinstance(self._run, Attempt):
            return self._run
        if late := uptime() >= deadline:
            self._run.want_stopped(0)
        result = self._run.tend()
        self.due = self._run.due if late else min(self._run.due, deadline)
        return result

    def _verdict(self, result: Result, plan: HealthPlan, deadline: float) -> str | None:
        outcome, status = result.outcome, result.outcome["exit_code"]
        if outcome.get("out_of_memory"):
            return f"it went over its memory limit of {MEMORY_MIB}Mi"
        if outcome.get("interrupted") or (status != 0 and result.ended >= deadline):
            return f"it took longer than {plan['timeout']:g}s"
        if not status:
            return outcome.get("problem")
        return f"it exited with status {status}: {_last_line(self._record.directory)}".removesuffix(": ")

    def _clear(self) -> None:
        self._run = self._deadline = None
        with suppress(OSError):
            for name in os.listdir(self._record.directory):
                os.unlink(f"{self._record.directory}/{name}")
            os.rmdir(self._record.directory)


def _launch_of(plan: HealthPlan, main: Launch) -> Launch:
    return {
        **main,
        "command": ["/usr/bin/timeout", "--signal=KILL", str(plan["timeout"] + BACKSTOP), *plan["command"]],
        "cpu": CPU,
        "cpu_limit": CPU,
        "memory": MEMORY_MIB * 2**20,
        "memory_limit": MEMORY_MIB * 2**20,
        "log_cap": LOG_CAP,
        "spares_the_rest": False,
    }


def _last_line(directory: str) -> str:
    """Made fit to show in a terminal."""
    output = b""
    for start, end in log_segments(directory)[-2:]:
        with suppress(OSError), open(f"{directory}/log.{start}", "rb") as segment:
            segment.seek(max(0, end - start - OUTPUT_READ))
            output += segment.read(OUTPUT_READ)
    line = output.decode(errors="replace").strip().rpartition("\n")[2].strip()
    quote = "".join(character if character.isprintable() else " " for character in line[:LONGEST_QUOTE])
    return quote if len(line) <= LONGEST_QUOTE else f"{quote}..."
