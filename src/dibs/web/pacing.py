"""Keeps open pages from taking the scheduler's time, however many there are. They share one thread with it."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dibs.core.reasons import Refusal

SHARE_WHEN_BUSY, SHARE_WHEN_QUIET = 0.03, 0.3
BUSY = 0.15  # The share of the thread that other work must take for the server to count as busy.
WINDOW = 1  # Seconds over which that is judged, and for which an unused share can be saved up.
LONGEST_REST = 10
LONGEST_TURN = 3  # A page that is waiting for another server must not hold up the rest.


class Pacer:
    def __init__(self) -> None:
        self._line = asyncio.Lock()
        self._rest_until = 0.0
        self._share = SHARE_WHEN_QUIET
        self._window_began, self._others_began, self._spent = time.monotonic(), time.thread_time(), 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """One at a time, first come first served, and each followed by a rest in proportion to what it cost."""
        async with self._line:
            await asyncio.sleep(self._rest_until - time.monotonic())
            began = time.thread_time()
            try:
                async with asyncio.timeout(LONGEST_TURN):
                    yield
            except TimeoutError:
                raise Refusal("unavailable", "That took too long.") from None
            cost, now = time.thread_time() - began, time.monotonic()
            self._spent += cost
            self._judge_load(now)
            self._rest_until = max(self._rest_until, now - WINDOW) + min(cost / self._share, LONGEST_REST)

    def _judge_load(self, now: float) -> None:
        if (length := now - self._window_began) >= WINDOW:
            others = time.thread_time() - self._spent
            self._share = SHARE_WHEN_BUSY if others - self._others_began > BUSY * length else SHARE_WHEN_QUIET
            self._window_began, self._others_began = now, others
