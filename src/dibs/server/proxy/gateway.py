"""The proxy's HTTP server: admit a request, choose its replica, relay it."""

import asyncio
import logging
import socket
from functools import partial

import aiohttp
from aiohttp import web

from dibs.server.proxy import headers, pages, streams, websockets
from dibs.server.proxy.addresses import SIGN_IN_PATH, Addresses
from dibs.server.proxy.affinity import Affinity
from dibs.server.proxy.door import Door
from dibs.server.proxy.switchboard import Switchboard
from dibs.server.proxy.upstream import LONGEST_HEADER, Upstream
from dibs.server.proxy.visit import Visit


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Anyone can send a malformed request, and aiohttp would log it with a traceback, credentials and all."""
    return not (record.exc_info and isinstance(record.exc_info[1], aiohttp.http.HttpProcessingError))


log = logging.getLogger(__name__)
log.addFilter(_is_our_fault)


class Gateway:
    def __init__(self, addresses: Addresses, switchboard: Switchboard) -> None:
        self.upstream = Upstream(switchboard)
        self._scheme = addresses.scheme
        self._switchboard = switchboard
        self._door = Door(addresses, switchboard)
        self._affinity = Affinity()
        self._listening: asyncio.Server | None = None
        self._server = web.Server(
            self._handle,
            handler_cancellation=True,  # Or a quiet stream would outlive its visitor.
            auto_decompress=False,
            logger=log,
            access_log=None,
            keepalive_timeout=120,
            max_line_size=LONGEST_HEADER,
            max_field_size=LONGEST_HEADER,
        )

    async def serve(self, listener: socket.socket) -> None:
        self._listening = await asyncio.get_running_loop().create_server(self._server, sock=listener)

    async def take(self, visitor: socket.socket) -> None:
        await asyncio.get_running_loop().connect_accepted_socket(self._server, visitor)

    async def close(self) -> None:
        if self._listening:
            self._listening.close()
        # Closing would wait for each visitor to read what is buffered. Losing its connection cancels a handler.
        for connection in self._server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._server.shutdown(websockets.CLOSE_TIMEOUT)
        await self.upstream.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not request.raw_path.startswith("/"):
            raise pages.not_a_path()
        if request.path == SIGN_IN_PATH:
            raise self._door.sign_in(request)
        service, user, destination = self._door.admit(request)
        replica = self._affinity.replica_for(service, user, destination)
        if replica is None:
            raise pages.no_replica(destination)

        sent = headers.for_service(request, self._scheme, user, self._switchboard.secret_of(replica))
        visit = Visit(request, replica, sent, partial(self._switchboard.saw_traffic, replica))
        visit.saw_traffic()
        relay = websockets.relay if websockets.is_handshake(request) else streams.relay
        try:
            with visit.only_while(self._door.admit):
                return await relay(visit, self.upstream)
        except (aiohttp.ClientError, ConnectionError):
            raise pages.not_answering(destination) from None
