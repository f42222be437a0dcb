"""Keeps up with one kind of object: list, then watch from there, and list again if the thread is lost."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from dibs.backends.kubernetes.connection.api import RETRY_DELAY, Api, Refused, Unavailable, error_in

PAGE = 500
WATCH_FOR, SLACK = 15, 5  # Seconds. Short watches are how a connection that has silently died is found out.
QUICKEST_RETURN = 0.1
LIST_STANDS_FOR = 10  # Seconds, in which no failure is worth listing again for.

log = logging.getLogger(__name__)


class _Versioned(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    more: str = msgspec.field(name="continue", default="")


class _Object(msgspec.Struct):
    metadata: _Versioned


class Page(_Object):
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class Listing(NamedTuple):
    items: Sequence[bytes]
    version: int
    asked_at: float


class Watch:
    def __init__(
        self,
        api: Api,
        path: str,
        replace: Callable[[Listing], None],
        update: Callable[[bytes, bool], None],
        on_health: Callable[[], None],
    ) -> None:
        """`update` is given one object, and whether it has gone."""
        self._api, self._path = api, path
        self._replace, self._update, self._on_health = replace, update, on_health
        self._version: str | None = None
        self._listed_at = 0.0
        self.has_listed = False
        self.problem: str | None = None
        self.failing_since: float | None = None

    async def list_all(self) -> None:
        try:
            listing = await self._read_pages({"limit": str(PAGE)})
        except Refused as error:
            if error.status != HTTPStatus.GONE:
                raise
            listing = await self._read_pages({})  # Its place among the pages has expired, and might again.
        self._replace(listing)
        self._version, self._listed_at, self.has_listed = str(listing.version), time.monotonic(), True
        self._note(None)

    async def run(self) -> None:
        while True:
            try:
                await (self.list_all() if self._version is None else self._watch(self._version))
            except Unavailable as error:
                self.fail(error)
                await error.sit_out()
            except Refused as error:
                self._version = None
                if error.status != HTTPStatus.GONE:
                    self.fail(error)
                await asyncio.sleep(QUICKEST_RETURN if error.status == HTTPStatus.GONE else RETRY_DELAY)
            except Exception as error:
                log.exception("What Kubernetes said of %s could not be read.", self._path)
                self._version = None
                self.fail(error)
                await asyncio.sleep(RETRY_DELAY)

    def fail(self, error: Exception) -> None:
        """After an outage its database may be one from a backup, and a watch from a later version says nothing."""
        is_throttled = isinstance(error, Unavailable) and error.status == HTTPStatus.TOO_MANY_REQUESTS
        if not is_throttled and time.monotonic() - self._listed_at >= LIST_STANDS_FOR:
            self._version = None
        self._note(str(error))

    async def _read_pages(self, query: dict[str, str]) -> Listing:
        items: list[bytes] = []
        asked_at = time.monotonic()
        while True:
            page = msgspec.json.decode(await self._api.get(self._path, query), type=Page)
            items += map(bytes, page.items or ())
            if not page.metadata.more:
                return Listing(items, int(page.metadata.resource_version), asked_at)
            query["continue"] = page.metadata.more

    async def _watch(self, version: str) -> None:
        query = {"watch": "1", "resourceVersion": version, "allowWatchBookmarks": "1", "timeoutSeconds": str(WATCH_FOR)}
        began = time.monotonic()
        async with self._api.stream(self._path, query, WATCH_FOR + SLACK) as content:
            self._note(None)
            rest = b""
            async for chunk in content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._take(msgspec.json.decode(line, type=_Event))
        await asyncio.sleep(began + QUICKEST_RETURN - time.monotonic())

    def _take(self, event: _Event) -> None:
        text = bytes(event.object)
        if event.type == "ERROR":
            raise error_in(text)
        if event.type != "BOOKMARK":
            self._update(text, event.type == "DELETED")
        self._version = msgspec.json.decode(text, type=_Object).metadata.resource_version

    def _note(self, problem: str | None) -> None:
        self.problem = problem
        self.failing_since = None if problem is None else self.failing_since or time.monotonic()
        self._on_health()
