"""Keeping this server's place in the election, from a thread, so that a long pass does not cost it the lead."""

import asyncio
import logging
import threading
from collections.abc import Callable

from dibs.core.reasons import Refusal
from dibs.server.writer.clock import since_boot
from dibs.store.postgresql.election import LEASE, Election, Leadership

EVERY = 0.5
SURE_FOR = LEASE - 1
HUNG_AFTER = 60  # A server whose event loop has stood still for this long lets another lead.

log = logging.getLogger(__name__)


class Ballot:
    def __init__(self, election: Election, on_news: Callable[[], None]) -> None:
        self.election, self._on_news = election, on_news
        self.latest = Leadership(0, None, is_ours=False)
        self.urls: dict[str, str] = {}  # Of the servers that are alive, by name.
        self.trouble: str | None = None
        self.expulsion: Refusal | None = None  # Why this server may no longer take part.
        self._sure_until = 0.0
        self._loop, self._loop_seen = asyncio.get_running_loop(), since_boot()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ballot", daemon=True)
        self._thread.start()

    def sure_for(self, epoch: int) -> float:
        """For how many more seconds nobody else can have taken over from us."""
        return max(0, self._sure_until - since_boot()) if self.latest.epoch == epoch else 0

    async def close(self) -> None:
        self._closing.set()
        await asyncio.to_thread(self._thread.join)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._beat()
            self._loop.call_soon_threadsafe(self._tell_the_loop)
            self._closing.wait(EVERY)
        self.election.close()

    def _beat(self) -> None:
        asked_at = since_boot()
        try:
            found = self.election.beat(may_lead=asked_at - self._loop_seen < HUNG_AFTER)
            if found.epoch != self.latest.epoch or not found.is_ours:
                self._sure_until = 0
            self.latest, self._sure_until = found, asked_at + SURE_FOR if found.is_ours else 0
            self.urls = {each.name: each.url for each in self.election.members()}
        except Refusal as refusal:
            self.expulsion, self._sure_until = refusal, 0
        except Exception as error:  # Such as a cancelled query or a full disk, which may pass.
            if self.trouble is None:
                log.warning("The database is away: %s", getattr(error, "orig", error))
            self.trouble = "The database is away. Running jobs go on."
        else:
            self.trouble = None

    def _tell_the_loop(self) -> None:
        self._loop_seen = since_boot()
        self._on_news()
