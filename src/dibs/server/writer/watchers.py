"""Requests that are waiting for something to happen to a job, or to anything."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable


class Watchers:
    def __init__(self) -> None:
        self._waiting: dict[int, set[asyncio.Future[None]]] = defaultdict(set)
        self.turns = 0
        self._turned = asyncio.Event()
        self.dismissal: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def dismissed(self) -> bool:
        return self.dismissal.done()

    async def next_event(self, number: int, timeout: float) -> None:
        """Returns at the submission's next committed event, or after the timeout."""
        woken = asyncio.get_running_loop().create_future()
        self._waiting[number].add(woken)
        try:
            await asyncio.wait([woken], timeout=timeout)
        finally:
            self._waiting[number].discard(woken)
            if not self._waiting[number]:
                del self._waiting[number]

    def wake(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            for woken in self._waiting.get(number, ()):
                if not woken.done():
                    woken.set_result(None)

    def wake_all(self) -> None:
        self.wake(self._waiting)

    async def turn_after(self, seen: int) -> None:
        """Returns once the writer has taken more turns than these."""
        while self.turns <= seen and not self.dismissed:
            await self._turned.wait()

    def count_turn(self) -> None:
        self.turns += 1
        self._turned.set()
        self._turned.clear()

    def dismiss(self) -> None:
        """The server is stopping: every long poll answers with what it has."""
        if not self.dismissed:
            self.dismissal.set_result(None)
        self.wake_all()
        self.count_turn()
