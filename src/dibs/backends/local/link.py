"""The server's end of the socket to one launcher process."""

import asyncio
import json
import socket
from asyncio.subprocess import Process
from contextlib import suppress
from pathlib import Path

from dibs.backends.local.interpreter import LAUNCHER, PATIENCE, started_by_server
from dibs.backends.local.launcher.messages import FromLauncher, Ready, ToLauncher, encode
from dibs.backends.local.standby_link import Standby
from dibs.core.reasons import Refusal

LONGEST_MESSAGE = 2**26  # One observation covers every replica.


class Link:
    def __init__(self, reports: asyncio.StreamReader, orders: asyncio.StreamWriter, process: Process | None) -> None:
        self._reports, self._orders = reports, orders
        self._process = process  # None if it is the standby's child, and the standby's to end.

    @classmethod
    async def start(cls, spool: Path, standby: Standby | None, *, use_cgroups: bool) -> tuple["Link", Ready]:
        if standby is not None:
            ours, process = standby.new_launcher(), None
        else:
            command = await asyncio.to_thread(started_by_server, LAUNCHER, spool, use_cgroups=use_cgroups)
            ours, theirs = socket.socketpair()
            with theirs:
                process = await asyncio.create_subprocess_exec(
                    *command, stdin=theirs.fileno(), stdout=theirs.fileno(), cwd="/", start_new_session=True
                )
        link, greeting = cls(*await asyncio.open_unix_connection(sock=ours, limit=LONGEST_MESSAGE), process), None
        try:
            with suppress(TimeoutError):
                greeting = await asyncio.wait_for(link.receive(), PATIENCE)
            if greeting is None or greeting["kind"] != "ready":
                message = f"The job launcher did not start. Check that {spool} is writable and no other server uses it."
                raise Refusal("unavailable", message)
        except BaseException:
            await link.close(patience=0)
            raise
        return link, greeting

    def send(self, message: ToLauncher) -> None:
        """If the launcher has died this is dropped, and `receive` will say so."""
        if not self._orders.is_closing():
            self._orders.write(encode(message))

    async def receive(self) -> FromLauncher | None:
        """None once the launcher has gone."""
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            message: FromLauncher = json.loads(await self._reports.readuntil())
            return message
        return None

    async def close(self, patience: float = PATIENCE) -> None:
        """The launcher carries out what it has been sent, and exits."""
        if not self._orders.is_closing():
            with suppress(TimeoutError, ConnectionError):
                self._orders.write_eof()
                await asyncio.wait_for(self._reports.read(), patience)
        self._orders.close()
        if self._process is not None:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
