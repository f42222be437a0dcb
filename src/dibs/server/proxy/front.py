"""The proxy as the server sees it. Most servers never have a visitor, so aiohttp is loaded only for the first."""

import asyncio
import importlib
import logging
import socket
from typing import TYPE_CHECKING

from dibs.core.jobs.ids import AttemptId
from dibs.server.proxy.addresses import Addresses
from dibs.server.proxy.switchboard import Switchboard

if TYPE_CHECKING:
    from dibs.server.proxy.gateway import Gateway

log = logging.getLogger(__name__)


class Proxy:
    """The listener stays the caller's to close."""

    def __init__(self, listener: socket.socket, addresses: Addresses, switchboard: Switchboard) -> None:
        self._listener = listener
        self._addresses = addresses
        self._switchboard = switchboard
        self._gateway: Gateway | None = None
        self._starting: asyncio.Task[None] | None = None
        self._is_closed = False

    def open(self) -> None:
        asyncio.get_running_loop().add_reader(self._listener.fileno(), self._on_first_connection)

    async def check(self, replica: AttemptId, path: str, timeout: float) -> str | None:
        """What is wrong with the replica's answer to GET `path`, if anything. This is not traffic."""
        gateway = await self._loaded()
        if gateway is None:
            return f"GET {path} was not sent, as the server is stopping"
        return await gateway.upstream.check(replica, path, timeout)

    async def take(self, visitor: socket.socket) -> None:
        """A connection that came to another server."""
        if gateway := await self._loaded():
            await gateway.take(visitor)
        else:
            visitor.close()

    async def close(self) -> None:
        self._is_closed = True
        asyncio.get_running_loop().remove_reader(self._listener.fileno())
        if self._starting:
            await self._starting
        if self._gateway:
            await self._gateway.close()

    def _on_first_connection(self) -> None:
        asyncio.get_running_loop().remove_reader(self._listener.fileno())
        self._starting = asyncio.create_task(self._start())

    async def _start(self) -> None:
        try:
            if gateway := await self._loaded():
                await gateway.serve(self._listener.dup())
        except Exception:
            log.exception("The proxy could not start, so no service can be visited until the server is restarted.")

    async def _loaded(self) -> "Gateway | None":
        if self._gateway is None:
            # The import takes a good part of a second, which scheduling should not wait for.
            module = await asyncio.to_thread(importlib.import_module, "dibs.server.proxy.gateway")
            if self._gateway is None and not self._is_closed:
                self._gateway = module.Gateway(self._addresses, self._switchboard)
        return None if self._is_closed else self._gateway
