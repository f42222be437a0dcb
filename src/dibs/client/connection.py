"""Getting a request to the server and its answer back, across restarts."""

import json
import os
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple, cast
from urllib.parse import unquote, urlencode, urlsplit

from dibs.client import personal
from dibs.client.errors import DibsError
from dibs.core.reasons import Refusal
from dibs.home import Home, connect_to

TIMEOUT = 120
RECONNECT_EVERY = 0.1
RESTART_AFTER = 3  # Time for whoever killed the server to start the next one in their own way.
TRIES = 3
LONGEST_HOLD_UP = 300  # Over one request, while the server says that we have had more than our share.
# Among several servers, one that hangs is left for the next: over what takes no time, and over a whole take-over.
SHORT_TIMEOUT, TIMEOUT_AMONG_SEVERAL = 5, 25


class Reply(NamedTuple):
    headers: HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def as_json(value: object) -> str:
    """For what JSON has no type for."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    raise TypeError(f"Dibs cannot send {value!r}. Use text, a plain number or a timedelta.")


class _UnixConnection(HTTPConnection):
    """Sends a request's headers and body together, or the server would be woken for each."""

    def __init__(self, path: Path) -> None:
        super().__init__("dibs")
        self._path = path
        self._unsent: list[bytes] = []

    def send(self, data: Any) -> None:
        self._unsent.append(data)

    def request(self, *arguments: Any, **options: Any) -> None:
        self._unsent = []
        super().request(*arguments, **options)
        super().send(b"".join(self._unsent))

    def connect(self) -> None:
        self.sock = connect_to(self._path)
        self.sock.settimeout(TIMEOUT)


class Connection:
    """To `url`, which may list several servers, or else to the one in `home`. Each thread keeps a socket of its own."""

    def __init__(self, url: str | None, token: str | None, home: Home, *, start_server: bool) -> None:
        self._home = home
        self._urls = deque([url] if url is None or url.startswith("unix:") else url.replace(",", " ").split() or [url])
        self._may_start = start_server and url is None and home.is_ours_to_start
        self._prefix = "/api/v1"
        self._headers = {"Content-Type": "application/json"}
        self._threads = threading.local()
        self._has_answered = False
        if token:
            if not (token.isascii() and token.isprintable()):
                raise DibsError("invalid", "DIBS_TOKEN is not a token. Copy it again, as one line.")
            self._headers["Authorization"] = f"Bearer {token}"

    @property
    def _url(self) -> str | None:
        return self._urls[0]

    def try_another_server(self) -> None:
        self._urls.rotate(-1)

    def always_send(self, header: str, value: str) -> None:
        self._headers[header] = value

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        patient: bool = False,
        repeatable: bool = True,
    ) -> Reply:
        """A patient request waits for a server that has gone away. One that is not repeatable is sent at most once."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"{path}?{urlencode(given, doseq=True)}" if given else path
        content = None if body is None else json.dumps(body, default=as_json).encode()
        if not repeatable:
            self.close()  # A socket kept from earlier may be dead, and that only shows after sending.
        tries_left, has_others, began = TRIES, len(self._urls) > 1, time.monotonic()
        while True:
            link = self._link(patient=patient and self._has_answered)
            try:
                if has_others and link.sock:
                    link.sock.settimeout(TIMEOUT_AMONG_SEVERAL + float(cast(bytes, given.get("wait", b"0"))))
                link.request(method, self._prefix + target, content, {**self._headers, **(headers or {})})
                response = link.getresponse()
                return self._checked(response.status, Reply(response.headers, response.read()))
            except (OSError, HTTPException) as error:
                self.close()
                self.try_another_server()
                tries_left -= 1
                lost_patience = not tries_left or (isinstance(error, TimeoutError) and not has_others)
                if not repeatable or (lost_patience and not (patient and self._has_answered)):
                    raise self._unreachable(error) from None
            except DibsError as error:
                if error.code == "too_many_requests" and (patient or time.monotonic() - began < LONGEST_HOLD_UP):
                    self.close()  # Nothing was done, so any request can go again.
                    time.sleep(error.details["retry_after"])
                    continue
                tries_left -= 1
                may_pass = error.details.get("no_leader") and (patient or (has_others and tries_left > 0))
                if not (may_pass and repeatable):
                    raise
                self.close()
                self.try_another_server()
                time.sleep(RECONNECT_EVERY)
            except BaseException:
                self.close()  # Such as Ctrl-C in mid-reply, which leaves the socket unusable.
                raise

    def begin(self, method: str, target: str) -> tuple[socket.socket, HTTPResponse]:
        """For an answer that stays open. It has a socket of its own, which is the caller's to close."""
        link = self._unconnected()
        try:
            link.request(method, self._prefix + target, headers=self._headers)
            opened, response = link.sock, link.getresponse()
            if response.status >= 300:
                self._checked(response.status, Reply(response.headers, response.read()))
        except BaseException as error:
            link.close()
            if not isinstance(error, DibsError) or error.code == "unavailable":
                self.try_another_server()
            raise self._unreachable(error) if isinstance(error, OSError | HTTPException) else error from None
        return opened, response

    def close(self) -> None:
        if link := getattr(self._threads, "link", None):
            link.close()
            self._threads.link = None

    def _checked(self, status: int, reply: Reply) -> Reply:
        if status < 300:
            self._has_answered = True
            return reply
        try:
            error = DibsError(**reply.json()["error"])
        except (ValueError, KeyError, TypeError):
            raise DibsError("unreachable", f"{self._url} answered {status}, and not as Dibs does.") from None
        raise error

    def _link(self, *, patient: bool) -> HTTPConnection:
        if getattr(self._threads, "pid", None) != os.getpid():
            self.close()  # After a fork it is the parent's too, and each would read answers meant for the other.
            self._threads.pid = os.getpid()
        link: HTTPConnection | None = getattr(self._threads, "link", None)
        if link is None:
            try:
                link = self._connected(patient=patient)
            except OSError as error:
                raise self._unreachable(error) from None
            self._threads.link = link
        return link

    def _unconnected(self) -> HTTPConnection:
        if self._url is None:
            return _UnixConnection(self._home.socket)
        try:
            parts = urlsplit(self._url)
            if parts.scheme == "unix":
                return _UnixConnection(Path(unquote(parts.path, errors="surrogateescape")))
            if parts.scheme in ("http", "https") and parts.hostname:
                self._prefix = parts.path.rstrip("/").removesuffix("/api/v1") + "/api/v1"
                kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
                timeout = SHORT_TIMEOUT if len(self._urls) > 1 else TIMEOUT
                return kind(parts.hostname, parts.port or kind.default_port, timeout=timeout)
        except (ValueError, HTTPException):
            pass
        raise DibsError("invalid", f"{self._url!r} is not an address. Write DIBS_URL like http://127.0.0.1:8642.")

    def _first_to_answer(self) -> HTTPConnection:
        for _ in range(len(self._urls) - 1):
            with suppress(OSError):
                (link := self._unconnected()).connect()
                return link
            self.try_another_server()
        (link := self._unconnected()).connect()
        return link

    def _connected(self, *, patient: bool) -> HTTPConnection:
        gone_since, told, starts_left = time.monotonic(), False, TRIES
        while True:
            try:
                return self._first_to_answer()
            except (FileNotFoundError, ConnectionRefusedError):
                long_gone = time.monotonic() - gone_since > RESTART_AFTER
                crashed = self._may_start and personal.has_crashed(self._home)
                if (self._may_start and not patient) or (crashed and long_gone):
                    if not (starts_left := starts_left - 1):
                        raise
                    self._start_server()
                    continue  # It may have been stopped again by now.
                if not patient:
                    raise
            if long_gone and not told:
                told = True
                notify("The server has stopped. Running jobs go on; waiting for it to come back.")
            time.sleep(RECONNECT_EVERY)

    def _start_server(self) -> None:
        flags = personal.last_flags(self._home)
        try:
            started = personal.start(self._home, flags)
        except Refusal as refusal:
            raise DibsError(refusal.reason.code, refusal.reason.message) from None
        if started:
            kind = "the shared" if self._home.is_shared else "a personal"
            as_before = f", with {' '.join(personal.as_arguments(flags))} as before" if flags else ""
            notify(f"Started {kind} server in {self._home.path}{as_before}. `dibs server stop` stops it.")

    def _unreachable(self, error: Exception) -> DibsError:
        cause = getattr(error, "strerror", None) or error
        if self._url is not None:
            where = " or ".join(sorted(map(str, self._urls)))
            return DibsError("unreachable", f"Cannot reach the server at {where}: {cause}. Check DIBS_URL.")
        is_down = isinstance(error, FileNotFoundError | ConnectionRefusedError)
        if is_down and not self._home.is_ours_to_start:
            return DibsError("not_running", f"The shared server in {self._home.path} is down. Ask root to start it.")
        if is_down and not self._may_start:
            return DibsError(
                "not_running", f"No server is running in {self._home.path}. `dibs server start` starts one."
            )
        return DibsError("unreachable", f"Cannot use the server in {self._home.path}: {cause}. Check DIBS_HOME.")
