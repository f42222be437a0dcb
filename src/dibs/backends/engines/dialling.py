"""Connects to a replica's own address."""

import asyncio
import socket
from contextlib import ExitStack

PATIENCE = 10


async def dial(address: str, port: int) -> socket.socket:
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
        connection.setblocking(False)
        async with asyncio.timeout(PATIENCE):
            await asyncio.get_running_loop().sock_connect(connection, (address, port))
        on_failure.pop_all()
        return connection
