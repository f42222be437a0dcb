"""Follows one container's log while it runs, and makes sure of its end."""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus

from dibs.backends.kubernetes.attempts.transcript import Transcript
from dibs.backends.kubernetes.connection.api import PATIENCE, Api, Refused, Unavailable

RESUME_DELAY = 1.0
SILENCE = 300  # Seconds after which a quiet stream is opened afresh, in case it is a dead one.
LINGER = 2  # How long a stream may be silent, once its container has ended, before it is given up.
LAST_READ_PATIENCE = 20


class Follower:
    def __init__(self, api: Api, pod_path: str, container: str, transcript: Transcript) -> None:
        self._api, self._path, self._container, self._transcript = api, f"{pod_path}/log", container, transcript
        self._task: asyncio.Task[None] | None = None
        self._heard_at = 0.0
        self._is_ending = self._is_finished = False
        self.is_attached = asyncio.Event()

    def follow(self) -> None:
        if self._task is None and not self._is_ending:
            self._task = asyncio.create_task(self._keep_following())

    async def finish(self, is_api_away: Callable[[], bool]) -> None:
        """Its container has ended. A stream can close a moment early, so the end is always read once more."""
        self._is_ending, self._heard_at = True, time.monotonic()
        while self._task and not self._task.done() and self.is_attached.is_set() and self._has_been_heard():
            await asyncio.wait([self._task], timeout=LINGER)
        self.cancel()
        deadline = time.monotonic() + LAST_READ_PATIENCE
        while not self._is_finished:
            try:
                await self._read(follow=False)
                self._is_finished = True
            except Refused as error:  # Usually since the kubelet has discarded the log of a deleted pod.
                if error.status == HTTPStatus.FORBIDDEN:
                    self._transcript.remark(f"this log could not be fetched: {error}")
                self._is_finished = True
            except Unavailable as error:
                if is_api_away():
                    deadline = time.monotonic() + LAST_READ_PATIENCE
                elif time.monotonic() >= deadline:
                    self._transcript.remark(f"the end of this log could not be fetched: {error}")
                    self._is_finished = True
                await error.sit_out()

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def _has_been_heard(self) -> bool:
        return time.monotonic() - self._heard_at < LINGER

    async def _keep_following(self) -> None:
        while not self._is_ending:
            delay = RESUME_DELAY
            try:
                await self._read(follow=True)
            except Unavailable as error:
                delay = error.delay
            except Refused:
                pass
            if not self._is_ending:
                self.is_attached.clear()
                await asyncio.sleep(delay)

    async def _read(self, *, follow: bool) -> None:
        query = {"container": self._container, "timestamps": "true", "follow": str(follow).lower()}
        if since := self._transcript.rewind():
            query["sinceTime"] = since
        async with self._api.stream(self._path, query, SILENCE if follow else PATIENCE) as content:
            self.is_attached.set()
            async for chunk in content.iter_any():
                self._transcript.take(chunk)
                self._heard_at = time.monotonic()
                await asyncio.sleep(0)  # A job that floods its log must not hold up the server.
