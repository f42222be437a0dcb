"""Requests to the API server. They go through aiohttp: lightkube's pool slows down with each log that is followed."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import msgspec

from dibs.backends.kubernetes.credentials import Credentials

AT_ONCE = 16
CONNECT_PATIENCE, PATIENCE = 5, 30
RETRY_DELAY, LONGEST_RETRY_DELAY, TOUCH_DELAY = 1.0, 60.0, 0.2

Json = dict[str, Any]
T = TypeVar("T")


class Refused(Exception):
    """The API server has answered no, and would again."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class Unavailable(Exception):
    """It is worth asking again. What was asked may or may not have been done."""

    def __init__(self, message: str, delay: float = RETRY_DELAY, status: int | None = None) -> None:
        super().__init__(message)
        self.delay, self.status = delay, status

    async def sit_out(self) -> None:
        await asyncio.sleep(self.delay * random.uniform(1, 1.5))


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""


def error_in(body: bytes, status: int = 0, retry_after: str = "") -> Refused | Unavailable:
    try:
        said = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:
        said = _Status()
    status = status or said.code
    message = said.message.rstrip(".") or f"it answered with status {status}"
    if status >= 500 or status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
        delay = min(int(retry_after), LONGEST_RETRY_DELAY) if retry_after.isdecimal() else 0
        return Unavailable(message, delay or RETRY_DELAY, status)
    return Refused(status, said.reason, message)


async def patiently(action: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await action()
        except Unavailable as error:
            await error.sit_out()


class Api:
    def __init__(self, credentials: Credentials, in_touch: Callable[[], bool]) -> None:
        self.credentials, self._in_touch = credentials, in_touch
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=credentials.tls, limit=0))

    async def get(self, path: str, query: Mapping[str, str] | None = None) -> bytes:
        async with self._turns, self.stream(path, query) as content:
            return await content.read()

    async def change(self, method: str, path: str, body: Json) -> bytes:
        async with self._turns, self._request(method, path, None, msgspec.json.encode(body), PATIENCE) as response:
            return await response.read()

    @asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str] | None = None, silence: float | None = PATIENCE
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """`path` may also be a whole URL, of a server that the cluster's own authority vouches for."""
        async with self._request("GET", path, query, None, silence) as response:
            yield response.content

    async def close(self) -> None:
        await self._session.close()

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: Mapping[str, str] | None, body: bytes | None, silence: float | None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self.credentials.server + path if path.startswith("/") else path
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_PATIENCE, sock_read=silence)
        try:
            identity = await self.credentials.current()
            if body is not None and not self._in_touch():
                raise Unavailable("this server is out of touch with its site", TOUCH_DELAY)
            headers = {"Content-Type": kind, "User-Agent": "dibs", **identity}
            async with self._session.request(
                method, url, params=query, data=body, headers=headers, timeout=timeout, allow_redirects=False
            ) as response:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self.credentials.expire(identity)
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise error_in(await response.read(), response.status, response.headers.get("Retry-After", ""))
                yield response
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable(_words_for(error)) from None


def _words_for(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"its certificate is not trusted ({error.certificate_error})"
    if isinstance(error, aiohttp.ClientConnectorError):
        is_refused = isinstance(error.os_error, ConnectionRefusedError)
        return f"it cannot be reached ({'connection refused' if is_refused else error.strerror or 'it hung up'})"
    if isinstance(error, TimeoutError):
        return "it does not answer"
    return "the connection broke" if isinstance(error, aiohttp.ClientError) else str(error)
