"""A `concurrent.futures.Executor` whose calls are jobs."""

import concurrent.futures
import copy
import os
import re
import shutil
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import Any, ParamSpec, Self, TypeVar, Unpack

from dibs.client import Client
from dibs.client.calls import Id, Sizes, Word
from dibs.core.jobs.model import MOST_TASKS
from dibs.core.reasons import suggestion_among
from dibs.integrations.executor.exchange import Arguments, Call, call_each, save_function
from dibs.integrations.executor.future import Future
from dibs.integrations.executor.watcher import Watcher
from dibs.integrations.extras import require_extra

P = ParamSpec("P")
T = TypeVar("T")

LONGEST_NAME = 60


class CallOptions(Sizes, total=False):
    """As for `Client.submit`. There is no `nodes`, since a call is one process."""

    name: str | None
    retries: int | str | None
    after: Id | Sequence[Id] | None
    profile: str | None
    image: str | None
    directory: Word | None
    environment: Mapping[str, str] | None


class Executor(concurrent.futures.Executor):
    """Runs each call as a job, with the resources in `options`.

    Calls and results pass through `folder` (default: ~/.cache/dibs/executor), which the nodes must share.
    Jobs run this interpreter, unless `python` names another of the same version.
    """

    def __init__(
        self,
        *,
        client: Client | None = None,
        folder: Word | None = None,
        python: Word | None = None,
        **options: Unpack[CallOptions],
    ) -> None:
        require_extra("dibs.Executor", "executor")
        usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "dibs", "executor")
        self._folder = Path(folder or usual).expanduser().absolute()
        self._client, self._python, self._options = client or Client(), python, _checked(options)
        self._watcher = Watcher(self._client)
        self._intake, self._shut = threading.RLock(), threading.Event()

    def with_options(self, **options: Unpack[CallOptions]) -> Self:
        """This same executor, for calls that need other resources. Shutting either down shuts down both."""
        other = copy.copy(self)
        other._options = self._options | _checked(options)
        return other

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Raises at once if the call cannot be pickled, or its job is refused."""
        return self._start(fn, _name_of(fn), [(args, kwargs)], as_array=False)[0]

    def map(
        self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: float | None = None, chunksize: int = 1
    ) -> Iterator[T]:
        """One array, with a task for every `chunksize` calls."""
        if chunksize < 1:
            raise ValueError("chunksize must be at least 1.")
        deadline = None if timeout is None else time.monotonic() + timeout
        futures: list[Future[list[T]]] = []
        for chunks in _batches(_batches(zip(*iterables, strict=False), chunksize), MOST_TASKS):
            calls: list[Arguments] = [((chunk,), {}) for chunk in chunks]
            futures += self._start(partial(call_each, fn), _name_of(fn), calls, as_array=True)
        return _in_order(futures, deadline)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ctrl-C during the wait cancels every job, running or not."""
        with self._intake:
            self._shut.set()
        if cancel_futures:
            self._watcher.cancel_pending()
        if wait:
            self._watcher.wait()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        interrupted = isinstance(error, KeyboardInterrupt)
        self.shutdown(wait=not interrupted)
        if interrupted:
            self._watcher.end_all()

    def _start(
        self, function: Callable[..., object], name: str, arguments: list[Arguments], *, as_array: bool
    ) -> list[Future[Any]]:
        with self._intake:
            if self._shut.is_set():
                raise RuntimeError("This executor has been shut down, and takes no more calls.")
            self._folder.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self._folder))  # Closed to other users.
            calls = [Call(folder, number) for number in range(len(arguments))]
            try:
                save_function(folder, function, self._search_path())
                for call, each in zip(calls, arguments, strict=True):
                    call.offer(each)
                command = [self._python or sys.executable, "-Pum", "dibs.integrations.executor.worker", folder]
                options: CallOptions = {"name": name, **self._options}
                job = self._client.submit(command, array=f"0-{len(calls) - 1}" if as_array else None, **options)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            futures: list[Future[Any]] = [
                Future(f"{job.id}_{call.number}" if as_array else job.id, call, self._client, self._watcher.cancel_job)
                for call in calls
            ]
            self._watcher.follow(futures)
        for notice in job.notices:
            warnings.warn(notice, stacklevel=3)
        return futures

    def _search_path(self) -> list[str]:
        """Another interpreter has its own library and packages."""
        ours_alone = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib") if self._python else ()
        return [str(Path(entry).absolute()) for entry in sys.path if not str(entry).startswith(ours_alone)]


def _checked(options: CallOptions) -> CallOptions:
    known = sorted(CallOptions.__annotations__)
    for name in options:
        if name not in known:
            raise TypeError(f"An executor has no option {name!r}. {suggestion_among(name, known, 'options')}")
    return options


def _name_of(function: object) -> str:
    inner = function.func if isinstance(function, partial) else function
    return re.sub(r"\W", "", str(getattr(inner, "__name__", type(inner).__name__)))[:LONGEST_NAME] or "call"


def _batches(items: Iterator[T], size: int) -> Iterator[list[T]]:
    while batch := list(islice(items, size)):
        yield batch


def _in_order(futures: list[Future[list[T]]], deadline: float | None) -> Iterator[T]:
    """Once a call has failed, or nobody reads on, those that have not begun are cancelled."""
    futures.reverse()
    try:
        while futures:
            results = futures[-1].result(None if deadline is None else deadline - time.monotonic())
            futures.pop()
            yield from results
    finally:
        for future in reversed(futures):
            future.cancel()
