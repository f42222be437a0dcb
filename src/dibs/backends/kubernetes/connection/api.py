"""Requests to the API server, and which of its refusals are worth another try."""

import asyncio
import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
import msgspec

from dibs.backends.kubernetes.connection.credentials import Credentials

AT_ONCE = 16
CONNECT_PATIENCE, PATIENCE = 5, 30
RETRY_DELAY, LONGEST_RETRY_DELAY, TOUCH_DELAY = 1.0, 60.0, 0.2
_PASSING = (HTTPStatus.UNAUTHORIZED, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_TOO_LARGE_TO_STORE = re.compile("etcdserver: request is too large|message larger than max")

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


class _Details(msgspec.Struct, rename="camel"):
    retry_after_seconds: int = 0


class _Status(msgspec.Struct):
    kind: str = ""
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None


def error_in(body: bytes, status: int = 0, retry_after: str = "") -> Refused | Unavailable:
    try:
        said = msgspec.json.decode(body, type=_Status)
    except msgspec.DecodeError:
        said = _Status()
    status = status or said.code
    message = said.message.rstrip(".") or f"it answered with status {status}"
    if not _may_pass(status, said):
        return Refused(status, said.reason, message)
    asked = int(retry_after) if retry_after.isdecimal() else said.details and said.details.retry_after_seconds
    return Unavailable(message, min(asked or RETRY_DELAY, LONGEST_RETRY_DELAY), status)


def _may_pass(status: int, said: _Status) -> bool:
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return not _TOO_LARGE_TO_STORE.search(said.message)
    if status == HTTPStatus.NOT_FOUND:  # A proxy says this when it has nowhere to go, and then nothing is gone.
        return said.kind != "Status"
    return status < HTTPStatus.BAD_REQUEST or status in _PASSING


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

    async def create(self, path: str, body: Json) -> bytes:
        try:
            return await self.change("POST", path, body)
        except Refused as error:
            if error.reason == "Conflict":  # With another request, over a quota's count.
                raise Unavailable(str(error)) from None
            raise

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
        credentials = self.credentials
        url, name = (credentials.server + path, credentials.server_name) if path.startswith("/") else (path, None)
        kind = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_PATIENCE, sock_read=silence)
        try:
            token = await credentials.token()
            if body is not None and not self._in_touch():
                raise Unavailable("this server is out of touch with its site", TOUCH_DELAY)
            headers = {"Content-Type": kind, "User-Agent": "dibs"} | (
                {"Authorization": f"Bearer {token}"} if token else {}
            )
            async with self._session.request(
                method,
                url,
                params=query,
                data=body,
                headers=headers,
                timeout=timeout,
                allow_redirects=False,
                server_hostname=name if url.startswith("https") else None,
            ) as response:
                if response.status == HTTPStatus.UNAUTHORIZED and path.startswith("/"):
                    credentials.expire(token)
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    said = await response.read()
                    said = said.replace(token.encode(), b"[the token]") if token else said
                    raise error_in(said, response.status, response.headers.get("Retry-After", ""))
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
