"""All that a server runs only while it leads. One that is alone on SQLite leads for as long as it lives."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from dibs.core.reasons import Refusal
from dibs.server.api.app import create_app
from dibs.server.api.site import OwnView
from dibs.server.auth.access import Site
from dibs.server.control.own import OwnController
from dibs.server.control.sweeping import Sweeper
from dibs.server.nodes.growing import Grower
from dibs.server.proxy.addresses import Addresses
from dibs.server.proxy.front import Proxy
from dibs.server.services.monitor import Monitor
from dibs.server.services.visiting import Visits
from dibs.server.upkeep.housekeeping import Housekeeper
from dibs.server.upkeep.retention import Pruner
from dibs.server.webhooks.courier import Courier
from dibs.server.writer.batch import Batch
from dibs.server.writer.event_log import EventLog
from dibs.server.writer.loop import Writer
from dibs.store.store import Store
from dibs.store.tables import audit


class Server(NamedTuple):
    """What a server has, whether it leads or not."""

    view: OwnView
    site: Site
    store: Store
    event_log: EventLog
    controller: OwnController
    proxy_port: socket.socket
    stopping: asyncio.Event


class Term:
    def __init__(self, server: Server, *, objects_stand_for: float = 0) -> None:
        self.writer = writer = Writer(server.store, server.controller, server.event_log)
        self.stop_server: Callable[[], None] = server.stopping.set
        addresses = Addresses(server.view["proxy_url"], server.store.signing_key("visitors"))
        visits = Visits(writer, server.site, addresses)
        self.proxy = Proxy(server.proxy_port, addresses, visits)
        self._routines = (
            Monitor(writer, self.proxy, visits),
            Sweeper(writer, objects_stand_for),
            Grower(writer, self.start),
            Housekeeper(writer, server.site),
            Courier(writer, self.start),
            Pruner(writer, server.site),
        )
        self._tasks: set[asyncio.Task[None]] = set()
        self.app = create_app(writer, server.view, server.site, visits, self.stop_server)
        self._server = server
        self._is_trying = False

    async def open(self) -> None:
        await self.writer.open()
        self.proxy.open()
        for routine in self._routines:
            self.start(routine.run())

    def is_ready(self) -> bool:
        """A server that is not ready is sent nothing to save, so to be asked makes it try a write of its own."""
        if self.writer.is_failing and not self._is_trying:
            self._is_trying = True
            self.start(self._try_a_write())
        return self.writer.is_ready and not self.writer.is_failing

    async def _try_a_write(self) -> None:
        def note_recovery(batch: Batch) -> None:
            server = self._server
            by, pid, details = server.site.owner, str(server.view["pid"]), {"name": server.view["name"]}
            batch.write(audit.adding(batch.state.now, by, None, "server.recover", pid, details))

        with suppress(Refusal):
            await self.writer.change(note_recovery)
        self._is_trying = False

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """A task that ends with the term."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        self.writer.watchers.dismiss()
        await self.proxy.close()
        await self.writer.close()
        for task in self._tasks:
            task.cancel()
