"""Gives each interactive replica somewhere to listen, and takes it back."""

import errno
import json
import os
from collections.abc import Callable
from contextlib import suppress

from dibs.backends.local.launcher.messages import LOOPBACK, Address, FromLauncher, Key
from dibs.backends.local.launcher.spool import Record

SOCKETS = "/tmp"  # Short, and open to every user, which the spool is not.
PORT_TRIES = 100
DEEPEST_REMOVAL = 32
DIRECTORY_ITSELF = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Addresses:
    def __init__(self, send: Callable[[FromLauncher], None]) -> None:
        self._send = send
        self._taken: dict[Key, str | int] = {}

    def choose(self, kind: str) -> str | int:
        """Nobody can guess a socket's directory, so nobody can make it first."""
        return self._free_port() if kind == "port" else f"{SOCKETS}/dibs-{os.urandom(12).hex()}/listen.sock"

    def take(self, key: Key, address: Address, record: Record) -> None:
        record.note("address", json.dumps(address))
        if isinstance(address.where, str):
            directory = os.path.dirname(address.where)
            os.mkdir(directory, 0o700)
            os.chown(directory, address.uid, -1, follow_symlinks=False)
        self._announce(key, address)

    def recall(self, key: Key, facts: dict[str, str]) -> Address | None:
        if "address" not in facts:
            return None
        address = Address(*json.loads(facts["address"]))
        self._announce(key, address)
        return address

    def release(self, key: Key, address: Address) -> None:
        self._taken.pop(key, None)
        if isinstance(address.where, str):
            with suppress(OSError):
                _remove(os.path.dirname(address.where), None, address.uid, DEEPEST_REMOVAL)

    def _announce(self, key: Key, address: Address) -> None:
        self._taken[key] = address.where
        self._send({"kind": "listening", "job": key[0], "attempt": key[1], "address": address})

    def _free_port(self) -> int:
        """The kernel would offer again a port that a replica has been given and has yet to bind."""
        import socket  # Here, so that a launcher of plain jobs stays as cheap to fork.

        for _ in range(PORT_TRIES):
            with socket.socket() as probe:
                probe.bind((LOOPBACK, 0))
                port: int = probe.getsockname()[1]
            if port not in self._taken.values():
                return port
        raise OSError(errno.EADDRINUSE, "No loopback port is free")


def _remove(name: str, parent: int | None, owner: int, depth: int) -> None:
    """Follows no link and empties only the owner's directories, so root removes nothing that they could not."""
    try:
        directory = os.open(name, DIRECTORY_ITSELF, dir_fd=parent)
    except NotADirectoryError:
        os.unlink(name, dir_fd=parent)
        return
    try:
        if depth and os.fstat(directory).st_uid == owner:
            for entry in os.listdir(directory):
                with suppress(OSError):
                    _remove(entry, directory, owner, depth - 1)
    finally:
        os.close(directory)
    os.rmdir(name, dir_fd=parent)
