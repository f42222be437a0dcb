"""A call that is a job."""

import concurrent.futures
import threading
from collections.abc import Callable
from typing import TypeVar

from dibs.client import Client, Job
from dibs.integrations.executor.exchange import Call
from dibs.integrations.executor.outcomes import result_of

T = TypeVar("T")


class Future(concurrent.futures.Future[T]):
    """It is running from when its job begins the call, and can be cancelled until then."""

    job_id: str

    def __init__(self, job_id: str, call: Call, client: Client, cancel_job: Callable[[str], None]) -> None:
        super().__init__()
        self.job_id = job_id
        self._call, self._client, self._cancel_job = call, client, cancel_job
        self._turn = threading.Lock()
        self._is_withdrawn = self._has_ended = False

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else "finished" if self.done() else None
        return f"<Future of job {self.job_id}: {state or ('running' if self.running() else 'pending')}>"

    def output(self) -> str:
        """What the call has printed so far."""
        return self._client.output(self.job_id)

    def running(self) -> bool:
        return self._call.is_taken and not self.done()

    def cancel(self) -> bool:
        with self._turn:
            is_first = not (self._has_ended or self._is_withdrawn) and self._call.withdraw()
            self._is_withdrawn |= is_first
        if not self._is_withdrawn:
            return False
        super().cancel()
        if is_first:
            self.set_running_or_notify_cancel()  # Only this wakes `wait` and `as_completed`.
            self._cancel_job(self.job_id)
        return True

    def _end(self, ending: Job | Exception) -> None:
        """With its finished job, or with what keeps the executor from following that."""
        with self._turn:
            if self._is_withdrawn:
                return
            self._has_ended = True
        try:
            if isinstance(ending, Exception):
                raise ending
            result = result_of(ending, self._call, self._client)
        except BaseException as error:  # The call's own SystemExit, for one.
            self.set_exception(error.with_traceback(None))
        else:
            self.set_result(result)
