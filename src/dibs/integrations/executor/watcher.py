"""The one thread that follows an executor's jobs, for as long as it has any."""

import atexit
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dibs.client import Client, Job, Unavailable
from dibs.client.jobs import IDS_AT_ONCE, ManyJobs
from dibs.integrations.executor.future import Future

SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 2
# It pauses for this share of the time since anything happened, and for this many times as long as its last look took.
SHARE_OF_QUIET, PAUSE_PER_LOOK = 0.1, 5


class Watcher:
    def __init__(self, client: Client) -> None:
        self._client, self._server = client, ManyJobs(client)
        self._turn = threading.Lock()
        self._futures: dict[str, Future[Any]] = {}
        self._calls_in: Counter[Path] = Counter()
        self._to_cancel: dict[str, None] = {}
        self._next_in_turn = 0
        self._thread: threading.Thread | None = None
        self._news, self._idle = threading.Event(), threading.Event()
        self._idle.set()

    def follow(self, futures: Sequence[Future[Any]]) -> None:
        with self._turn:
            self._futures.update((future.job_id, future) for future in futures)
            self._calls_in.update(future._call.folder for future in futures)
            if self._thread is None:
                self._idle.clear()
                self._thread = threading.Thread(target=self._watch, name="dibs-executor", daemon=True)
                self._thread.start()
                atexit.register(self._at_exit)
        self._news.set()

    def cancel_job(self, job_id: str) -> None:
        with self._turn:
            self._to_cancel[job_id] = None
        self._news.set()

    def cancel_pending(self) -> None:
        for future in self._unfinished():
            future.cancel()

    def wait(self) -> None:
        """Until every job has finished. Ctrl-C ends them."""
        try:
            if threading.current_thread() is not self._thread:  # A future's callback would be waiting for itself.
                self._idle.wait()
        except KeyboardInterrupt:
            self.end_all()
            raise

    def end_all(self) -> None:
        """Running ones too."""
        atexit.unregister(self._at_exit)  # So that one more Ctrl-C leaves.
        self.cancel_pending()  # First, or they would start in the room that the running ones leave.
        for future in self._unfinished():
            if not future.cancel():
                self.cancel_job(future.job_id)
        self._idle.wait()

    def _at_exit(self) -> None:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self.end_all()
        else:
            self.wait()

    def _unfinished(self) -> list[Future[Any]]:
        with self._turn:
            return list(self._futures.values())

    def _watch(self) -> None:
        last_news = time.monotonic()
        while self._goes_on():
            began = time.monotonic()
            finished = self._look()
            took = time.monotonic() - began
            for job_id, ending in finished.items():
                self._futures[job_id]._end(ending)
                self._forget(self._futures[job_id])
            if self._futures:
                time.sleep(min(took * PAUSE_PER_LOOK, LONGEST_PAUSE))
                quiet = 0 if finished else time.monotonic() - last_news
                if self._news.wait(min(max(quiet * SHARE_OF_QUIET, SHORTEST_PAUSE), LONGEST_PAUSE)) or finished:
                    last_news = time.monotonic()
                self._news.clear()
        self._client.close()  # This thread's own socket.

    def _goes_on(self) -> bool:
        with self._turn:
            if not self._futures:
                self._thread = None
                atexit.unregister(self._at_exit)
                self._idle.set()
            return bool(self._futures)

    def _look(self) -> dict[str, Job | Exception]:
        try:
            self._cancel_jobs()
            ids = self._worth_a_look([future.job_id for future in self._unfinished()])
            return {job.id: job for job in self._server.finished_among(ids)}
        except Unavailable:
            return {}
        except Exception as error:  # Such as a token that has been revoked. Nobody must wait for ever.
            return {future.job_id: error for future in self._unfinished()}

    def _cancel_jobs(self) -> None:
        with self._turn:
            doomed = list(self._to_cancel)
        self._server.cancel(doomed)
        for job_id in doomed:
            with self._turn:
                del self._to_cancel[job_id]
            if (future := self._futures.get(job_id)) and future.cancelled():
                self._forget(future)

    def _worth_a_look(self, ids: list[str]) -> list[str]:
        """The oldest, which start first, and some of the others in turn. So a look costs the same however many wait."""
        start = self._next_in_turn if IDS_AT_ONCE < self._next_in_turn < len(ids) else IDS_AT_ONCE
        self._next_in_turn = start + IDS_AT_ONCE
        return ids[:IDS_AT_ONCE] + ids[start : self._next_in_turn]

    def _forget(self, future: Future[Any]) -> None:
        folder = future._call.folder
        with suppress(OSError):
            future._call.remove()
        with self._turn:
            del self._futures[future.job_id]
            self._calls_in[folder] -= 1
            if not self._calls_in[folder]:
                del self._calls_in[folder]
                shutil.rmtree(folder, ignore_errors=True)
