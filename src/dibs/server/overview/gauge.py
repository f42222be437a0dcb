"""Measuring what running jobs use, for as long as somebody looks. Nothing is stored, and nobody waits for it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from dibs.backends.contract import Measurement
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, Wanted
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE
from dibs.server.control.fleet import Fleet
from dibs.server.writer.clock import Clock

SHORTEST_GAP, USUAL_GAP = 1, 5
WANTED_FOR = 90  # After the last look: long enough for something that asks once a minute.
NEXT_TO_NOTHING = 0.05  # Of one CPU, or of a smaller request.

log = logging.getLogger(__name__)


class Reading(NamedTuple):
    attempt: int
    at: float
    measured: Measurement
    cpu: float | None = None  # In cores, since the reading before.
    cpu_quiet_since: float | None = None
    gpus_quiet_since: float | None = None


def next_reading(job: Job, last: Reading | None, measured: Measurement, now: float) -> Reading:
    attempt = job.live
    assert attempt is not None
    if last is None or last.attempt != attempt.number or now <= last.at:
        return Reading(attempt.number, now, measured)
    # A total falls when a process ends that nobody waits for, and takes its time with it.
    cpu = max(0, measured.cpu_time - last.measured.cpu_time) / (now - last.at)
    ran_throughout = attempt.wanted is Wanted.RUN and attempt.turn_started <= last.at

    def quiet_since(is_quiet: bool, before: float | None) -> float | None:
        return None if not (is_quiet and ran_throughout) else last.at if before is None else before

    cpu_since = quiet_since(cpu < NEXT_TO_NOTHING * min(1, job.terms.request.cpu / WHOLE), last.cpu_quiet_since)
    gpus_since = quiet_since(measured.gpu_active is False, last.gpus_quiet_since)
    return Reading(attempt.number, now, measured, cpu, cpu_since, gpus_since)


class Gauge:
    def __init__(self, fleet: Fleet, clock: Clock, state: Callable[[], State], announce: Callable[[], None]) -> None:
        self._fleet, self._clock, self._state, self._announce = fleet, clock, state, announce
        self.readings: dict[JobId, Reading] = {}
        self._wanted_until = 0.0
        self._is_urgent = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    def look(self, at: Job | None = None) -> None:
        """A rate takes two measurements, so they come sooner at first, and for a job that has yet to have one."""
        self._wanted_until = self._clock.now() + WANTED_FOR
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_measuring())
            self._is_urgent.set()
        elif at is not None and not self.has_measured(at):
            self._is_urgent.set()

    def reading_of(self, job: Job) -> Reading | None:
        reading, attempt = self.readings.get(job.id), job.live
        return reading if reading and attempt and reading.attempt == attempt.number else None

    def has_measured(self, job: Job) -> bool:
        reading = self.reading_of(job)
        return reading is not None and reading.cpu is not None

    def close(self) -> None:
        if self._task is not None:
            self._task.cancel()

    async def _keep_measuring(self) -> None:
        try:
            while self._clock.now() < self._wanted_until:
                await self._measure()
                await asyncio.sleep(SHORTEST_GAP)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._is_urgent.wait(), USUAL_GAP - SHORTEST_GAP)
                self._is_urgent.clear()
        except Exception:
            log.exception("The running jobs could not be measured.")
        finally:
            self.readings = {}

    async def _measure(self) -> None:
        found = await self._fleet.measure()
        state, now, before = self._state(), self._clock.now(), self.readings
        self.readings = {
            job.id: next_reading(job, before.get(job.id), measured, now)
            for attempt, measured in found.items()
            if (job := state.job_during(attempt))
        }
        if before or self.readings:
            self._announce()
