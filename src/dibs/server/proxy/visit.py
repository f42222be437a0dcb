"""One admitted request, for as long as it lasts."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aiohttp import web
from multidict import CIMultiDict

from dibs.core.jobs.ids import AttemptId

RECHECK_INTERVAL = 3.0


@dataclass(slots=True)
class Visit:
    request: web.BaseRequest
    replica: AttemptId
    headers: CIMultiDict[str]  # As the service is to see them.
    saw_traffic: Callable[[], None]
    has_lost_permission: bool = False

    @contextmanager
    def only_while(self, admit: Callable[[web.BaseRequest], object]) -> Iterator[None]:
        """Cancels the current task once `admit` raises, which is how unsharing reaches streams and WebSockets."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        timer: asyncio.TimerHandle

        def recheck() -> None:
            nonlocal timer
            try:
                admit(self.request)
            except Exception as error:  # Not knowing counts as no.
                self.has_lost_permission = True
                task.cancel()
                if not isinstance(error, web.HTTPException):
                    raise
            else:
                timer = loop.call_later(RECHECK_INTERVAL, recheck)

        timer = loop.call_later(RECHECK_INTERVAL, recheck)
        try:
            yield
        finally:
            timer.cancel()
