"""For code that runs in a replica: leases, retiring, and its removal cost."""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from http.client import HTTPException
from typing import TypeVar
from urllib.parse import urlencode

from dibs.client.calls import Duration
from dibs.client.client import socket_url
from dibs.client.connection import RECONNECT_EVERY, RESTART_AFTER, Connection, as_json, notify
from dibs.client.errors import DibsError
from dibs.home import Home

T = TypeVar("T")

BEATS_MISSED = 2
_WORTH_ANOTHER_TRY = ("unreachable", "unavailable")
_outer_lease: ContextVar["_Lease | None"] = ContextVar("dibs_lease", default=None)


@contextmanager
def busy(*, ttl: Duration | None = None) -> Iterator[None]:
    """Protects this replica for the length of the block. Take the task inside it, and finish all of it there.

    Raises Retiring, before the block, if the replica must take no new task. If this process dies, the lease ends
    after `ttl` (15s). A block inside another shares its lease.
    """
    lease = _outer_lease.get()
    if lease is None or not lease.join():
        lease = _Lease(_server(), as_json(ttl) if isinstance(ttl, timedelta) else ttl)
    outer = _outer_lease.set(lease)
    try:
        yield
    finally:
        lease.leave()
        with suppress(ValueError):  # A generator may be closed in another context than it began in.
            _outer_lease.reset(outer)


def retire() -> None:
    """Lowers the service's count by one. This replica is stopped as soon as it has no lease."""
    _patiently(lambda: _server().request("POST", "/replica/retire"))


def set_removal_cost(cost: int | str) -> None:
    """Among idle replicas, the lowest go first. Each starts at 0."""
    _patiently(lambda: _server().request("PUT", "/replica/cost", body={"cost": cost}))


def _server() -> Connection:
    token, path = os.environ.get("DIBS_REPLICA_TOKEN"), os.environ.get("DIBS_REPLICA_SOCKET")
    urls = os.environ.get("DIBS_REPLICA_URL", ""), *os.environ.get("DIBS_REPLICA_OTHER_URLS", "").split(",")
    url = socket_url(path) if path else ",".join(each.removesuffix("/replica") for each in urls if each)
    if not (token and url):
        message = "This is for the replicas of a service, and DIBS_REPLICA_TOKEN shows that this process is in none."
        raise DibsError("not_a_replica", f"{message} Run it with: dibs service start NAME -- CMD")
    return _connection_to(url, token, os.getpid())


@cache
def _connection_to(url: str, token: str, _process: int) -> Connection:
    """A forked process gets its own. None starts a server, which would run inside this replica and end with it."""
    return Connection(url, token, Home.from_environment(), start_server=False)


def _patiently(call: Callable[[], T]) -> T:
    gone_since, told = time.monotonic(), False
    while True:
        try:
            return call()
        except DibsError as error:
            if error.code not in _WORTH_ANOTHER_TRY:
                raise
        if not told and time.monotonic() - gone_since > RESTART_AFTER:
            told = True
            notify("The Dibs server is away. Tasks under way go on; a new one waits until it is back.")
        time.sleep(RECONNECT_EVERY)


class _Lease:
    """It lasts as long as a connection stays open, so a task that holds the interpreter for hours keeps it."""

    def __init__(self, server: Connection, ttl: str | None) -> None:
        self._server = server
        self._path = f"/replica/leases/{os.urandom(8).hex()}"
        self._query = urlencode({"hold": "true", **({"ttl": os.fsencode(ttl)} if ttl is not None else {})})
        self._holders = 1
        self._turn = threading.Lock()  # So that it is never taken again after it has been ended.
        _patiently(self._take)
        threading.Thread(target=self._keep, name="dibs-lease", daemon=True).start()

    def join(self) -> bool:
        with self._turn:
            self._holders += self._holders > 0
            return self._holders > 0

    def leave(self) -> None:
        with self._turn:
            self._holders -= 1
            if self._holders:
                return
        try:
            self._end()
        except DibsError:
            # The worker need not wait. If it exits first, the lease expires.
            threading.Thread(target=self._end_when_possible, name="dibs-lease", daemon=True).start()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _take(self) -> bool:
        with self._turn:
            if self._holders:
                self._socket, self._answer = self._server.begin("PUT", f"{self._path}?{self._query}")
                # A server that has hung may have been replaced by one that knows nothing of this connection.
                self._socket.settimeout(BEATS_MISSED * float(self._answer.headers["Dibs-Beat"]))
            return self._holders > 0

    def _keep(self) -> None:
        try:
            while True:
                with self._socket, self._answer, suppress(OSError, HTTPException):
                    try:
                        self._answer.read()
                    except TimeoutError:
                        self._server.try_another_server()
                if not _patiently(self._take):
                    return
        except DibsError as error:
            notify(f"The lease was lost, so this task is no longer protected. {error}")

    def _end(self) -> None:
        self._server.request("DELETE", self._path)

    def _end_when_possible(self) -> None:
        with suppress(DibsError):
            _patiently(self._end)
        self._server.close()
