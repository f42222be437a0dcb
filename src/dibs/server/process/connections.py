"""One client's connection to the API: who is calling, and how long a client that has stalled is waited for."""

import asyncio
import socket
from typing import ClassVar

from dibs.backends.local.dialling import peer_uid
from dibs.core.text.units import MIB
from dibs.server.api import replica
from dibs.server.auth.people import user_name
from dibs.server.request_limits.parsing import BoundedProtocol

LOOK_EVERY = 60.0  # A client is dropped if two looks find it at the same point of a request or of an answer.
LAST_CHANCE = 1  # Seconds, once the server is stopping.
MOST_UNREAD = 128 * MIB  # Of all answers but the newest. Past it, whoever has been behind for longest is dropped.


class ClientConnection(BoundedProtocol):
    """Gives each request `peer`, the kernel's word on who is calling or None over TCP, and a way to `hang_up`.

    Uvicorn by itself times only the wait between requests.
    """

    _behind: ClassVar[dict["ClientConnection", int]] = {}  # The bytes held for each, the longest behind first.
    _next_look: asyncio.TimerHandle
    _owes_a_request = True
    _moves = 0  # How often it has sent something, or caught up with its answer.
    _at_last_look: tuple[int, int] | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        connection = transport.get_extra_info("socket")
        peer = user_name(peer_uid(connection)) if connection.family == socket.AF_UNIX else None
        self.app_state = {"peer": peer, "hang_up": transport.abort}
        self._next_look = self.loop.call_later(LOOK_EVERY, self._look)
        super().connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        self._behind.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._moves += 1
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._owes_a_request = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._owes_a_request = False
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        unread = sum(self._behind.values())
        while unread > MOST_UNREAD:
            unread -= self._behind.pop(slowest := next(iter(self._behind)))
            slowest.transport.abort()
        self._behind[self] = self.transport.get_write_buffer_size()

    def resume_writing(self) -> None:
        self._moves += 1
        self._behind.pop(self, None)
        super().resume_writing()

    def shutdown(self) -> None:
        super().shutdown()
        self._next_look.cancel()
        self._next_look = self.loop.call_later(LAST_CHANCE, self._drop_if_waited_for)

    def _is_waited_for(self) -> bool:
        return self._owes_a_request or self.transport.get_write_buffer_size() > 0

    def _drop_if_waited_for(self) -> None:
        if self._is_waited_for():
            self.transport.abort()

    def _holds_a_lease(self) -> bool:
        """Its worker may be too busy to read for days."""
        return not self._owes_a_request and self.scope["path"].startswith(f"{replica.router.prefix}/leases/")

    def _look(self) -> None:
        is_behind = self._is_waited_for() and not self._holds_a_lease()
        point = (self._moves, self.transport.get_write_buffer_size()) if is_behind else None
        if point is not None and point == self._at_last_look:
            self.transport.abort()
        else:
            self._at_last_look, self._next_look = point, self.loop.call_later(LOOK_EVERY, self._look)
