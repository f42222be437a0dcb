"""Removing what stands in a cluster for attempts that have ended, where their controllers have not."""

import asyncio
import time

from sqlalchemy.exc import DBAPIError

from dibs.core.jobs.ids import AttemptId
from dibs.core.text.units import HOUR
from dibs.server.writer.loop import Writer
from dibs.store.database import Unreachable
from dibs.store.jobs import attempts

EVERY = 5.0  # Seconds. What a restore has forgotten takes room that counts as free until then.
# A server that was paused as it launched an attempt finds the name taken for this long.
STANDS_AMONG_SEVERAL = HOUR


class Sweeper:
    def __init__(self, writer: Writer, stands_for: float) -> None:
        self._writer, self._stands_for = writer, stands_for
        self._first_seen: dict[AttemptId, float] = {}
        self._on_record: set[AttemptId] = set()  # Of those, the ones that the store is known to have.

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
                is_due = now - self._first_seen[attempt] >= self._stands_for
                if is_due or (attempt not in self._on_record and self._is_forgotten(attempt)):
                    cluster.release(attempt)
        self._on_record &= self._first_seen.keys()

    def _is_forgotten(self, attempt: AttemptId) -> bool:
        """A restore has gone back to before it. It may still be running, in room that counts as free."""
        try:
            made = attempts.placements(self._writer.store, attempt.job)
        except (Unreachable, DBAPIError):
            return False
        self._on_record.update(AttemptId(attempt.job, number) for number, _, _ in made)
        return attempt not in self._on_record
