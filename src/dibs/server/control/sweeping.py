"""Removing what stands in a cluster for attempts that have ended, where their controllers have not."""

import asyncio
import time

from dibs.core.jobs.ids import AttemptId
from dibs.core.text.units import HOUR, MINUTE
from dibs.server.writer.loop import Writer

EVERY = MINUTE
# A server that was paused as it launched an attempt finds the name taken for this long.
STANDS_AMONG_SEVERAL = HOUR


class Sweeper:
    def __init__(self, writer: Writer, stands_for: float) -> None:
        self._writer, self._stands_for = writer, stands_for
        self._first_seen: dict[AttemptId, float] = {}

    async def run(self) -> None:
        while self._writer.fleet.own.clusters:
            self.sweep(time.monotonic())
            await asyncio.sleep(EVERY)

    def sweep(self, now: float) -> None:
        earlier, self._first_seen = self._first_seen, {}
        if not self._writer.is_ready:
            return
        for cluster in self._writer.fleet.own.clusters.values():
            for attempt in [each for each in cluster.standing() if self._writer.whereabouts(each) is None]:
                self._first_seen[attempt] = earlier.get(attempt, now)
                if now - self._first_seen[attempt] >= self._stands_for:
                    cluster.release(attempt)
