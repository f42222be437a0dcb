"""Connections between servers. Each end proves that it can read the site's database; nothing is encrypted."""

import asyncio
import hmac
import os
import socket
from contextlib import ExitStack, suppress
from enum import IntEnum

PATIENCE = 3
NONCE = PROOF = 32
CHUNK = 64 * 1024


class Purpose(IntEnum):
    LINK = 1
    PROXY = 2  # A visitor's connection, for the leader's proxy.
    REPLICA = 3  # To a replica on the server's own machine.


def _proof(key: bytes, side: bytes, nonces: bytes, purpose: int) -> bytes:
    return hmac.digest(key, side + nonces + bytes([purpose]), "sha256")


async def dial(key: bytes, host: str, port: int, purpose: Purpose) -> socket.socket:
    """Raises OSError. It reads nothing past the greeting, so the socket can be handed on."""
    loop = asyncio.get_running_loop()
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET))
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with asyncio.timeout(PATIENCE):
            await loop.sock_connect(connection, (host, port))
            theirs, ours = await receive(connection, NONCE), os.urandom(NONCE)
            await loop.sock_sendall(connection, bytes([purpose]) + ours + _proof(key, b"dial", theirs + ours, purpose))
            if not hmac.compare_digest(
                await receive(connection, PROOF), _proof(key, b"answer", theirs + ours, purpose)
            ):
                raise ConnectionRefusedError(f"What listens at {host}:{port} is no server of this site")
        on_failure.pop_all()
    return connection


async def receive(connection: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await asyncio.get_running_loop().sock_recv(connection, size - len(data))):
            raise ConnectionResetError("The other server hung up")
        data += more
    return data


async def greet(key: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> int | None:
    """The caller's purpose; None for a stranger."""
    with suppress(OSError, EOFError):
        writer.write(ours := os.urandom(NONCE))
        greeting = await asyncio.wait_for(reader.readexactly(1 + NONCE + PROOF), PATIENCE)
        purpose, theirs, proof = greeting[0], greeting[1:-PROOF], greeting[-PROOF:]
        if hmac.compare_digest(proof, _proof(key, b"dial", ours + theirs, purpose)):
            writer.write(_proof(key, b"answer", ours + theirs, purpose))
            return purpose
    return None


async def splice(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, other: socket.socket) -> None:
    """Passes bytes both ways until both ends have finished, or one has failed."""
    other_reader, other_writer = await asyncio.open_connection(sock=other)
    both_ways = [asyncio.create_task(_copy(*way)) for way in ((reader, other_writer), (other_reader, writer))]
    try:
        with suppress(OSError, RuntimeError):  # uvloop raises the second for a transport that has closed.
            await asyncio.gather(*both_ways)
    finally:
        for way in both_ways:
            way.cancel()
        writer.close()
        other_writer.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(CHUNK):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
