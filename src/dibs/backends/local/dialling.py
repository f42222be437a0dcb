"""Connects to where a replica listens, and makes sure that its owner is who listens there."""

import asyncio
import errno
import os
import socket
import stat
import struct
from contextlib import ExitStack

from dibs.backends.local.launcher.messages import LOOPBACK

# From linux/netlink.h, sock_diag.h and inet_diag.h.
NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST = 4, 20, 1
NETLINK_HEADER = struct.Struct("=IHHII")  # Length, type, flags, sequence and port.
DIAG_REQUEST = struct.Struct("=BB2xI2s2x16s16xI8s")  # Family, protocol, states, port, address, interface and cookie.
DIAG_REPLY = struct.Struct("=64xII")  # Owner and inode.
TCP_LISTEN, LOOPBACK_INTERFACE, ANY_COOKIE = 10, 1, b"\xff" * 8
CREDENTIALS = struct.Struct("=iII")  # Pid, user and group.


def peer_uid(connection: socket.socket) -> int:
    """The kernel's word on who is at the other end of a Unix socket."""
    _, uid, _ = CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size))
    return int(uid)


def dial_socket(path: str, owner: int) -> socket.socket:
    """Never blocks: raises BlockingIOError if too many connections are waiting to be accepted."""
    parent, name = os.path.split(path)
    with ExitStack() as always, ExitStack() as on_failure:
        always.callback(os.close, directory := os.open(parent, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW))
        always.callback(os.close, file := os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=directory))
        found = os.fstat(file)
        if not stat.S_ISSOCK(found.st_mode) or found.st_uid != owner:
            raise PermissionError(errno.EACCES, "What is there is not a socket of the replica's owner")
        connection = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        connection.setblocking(False)
        connection.connect(f"/proc/self/fd/{file}")  # The very file that we looked at.
        if peer_uid(connection) != owner:
            raise PermissionError(errno.EACCES, "Another user is listening on the replica's socket")
        on_failure.pop_all()
        return connection


async def dial_port(port: int, owner: int) -> socket.socket:
    """If one socket listened both before and after, no other can have taken the connection."""
    listener = _owners_listener(port, owner)
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(socket.socket())
        connection.setblocking(False)
        await asyncio.get_running_loop().sock_connect(connection, (LOOPBACK, port))
        if _owners_listener(port, owner) != listener:
            raise ConnectionResetError(errno.ECONNRESET, "The replica's port changed hands")
        on_failure.pop_all()
        return connection


def _owners_listener(port: int, owner: int) -> int:
    """The inode of the socket that the kernel would give a connection to."""
    where = port.to_bytes(2, "big"), socket.inet_aton(LOOPBACK), LOOPBACK_INTERFACE
    request = DIAG_REQUEST.pack(socket.AF_INET, socket.IPPROTO_TCP, 1 << TCP_LISTEN, *where, ANY_COOKIE)
    header = NETLINK_HEADER.pack(NETLINK_HEADER.size + len(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, NETLINK_SOCK_DIAG) as kernel:
        kernel.send(header + request)
        reply = kernel.recv(8192)
    if NETLINK_HEADER.unpack_from(reply)[1] != SOCK_DIAG_BY_FAMILY:
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"Nothing is listening on {LOOPBACK}:{port}")
    uid, inode = DIAG_REPLY.unpack_from(reply, NETLINK_HEADER.size)
    if uid != owner:
        raise PermissionError(errno.EACCES, f"Another user is listening on {LOOPBACK}:{port}")
    return int(inode)
