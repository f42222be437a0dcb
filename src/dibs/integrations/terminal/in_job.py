"""What an attached job starts as: `in_job.py MODE UID ADDRESS COMMAND...` calls its client, and becomes the command.

It is run as a script, on a bare Python with no site packages.
"""

import errno
import fcntl
import os
import signal
import socket
import struct
import sys
import termios
from contextlib import suppress
from typing import NoReturn

CANNOT_START, NOT_FOUND = 126, 127


def peer_uid(link: socket.socket) -> int:
    """Anyone may call an abstract address, or take one that is free, so each end checks the other."""
    _, uid, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII")))
    return int(uid)


def _own_terminal(link: socket.socket) -> list[int]:
    """It is made here so that it belongs to the job's user. The client answers once it has set its size and modes."""
    master, terminal = os.openpty()
    socket.send_fds(link, [b"."], [master])
    if not link.recv(1):
        return []
    os.setsid()
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    return [terminal] * 3


def _streams(mode: str, uid: int, address: str) -> list[int]:
    with suppress(ConnectionError), socket.socket(socket.AF_UNIX) as link:
        link.connect(f"\0{address}")
        if peer_uid(link) == uid:
            return _own_terminal(link) if mode == "tty" else socket.recv_fds(link, 1, 3)[1]
    return []


def _become(command: list[str]) -> NoReturn:
    """Python has changed two signals and perhaps the locale's variables, and the command gets them as they were."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:  # noqa: PTH123  (pathlib is slow to import)
        environment = dict(entry.split(b"=", 1) for entry in file.read().split(b"\0")[:-1])
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line, which other jobs may be too.
            os.execve("/bin/sh", ["sh", "-c", '"$@"', "sh", *command], environment)
        _fail(
            f"cannot run {command[0]!r}: {error.strerror}.", NOT_FOUND if error.errno == errno.ENOENT else CANNOT_START
        )


def _fail(message: str, status: int) -> NoReturn:
    print(f"dibs: {message}", file=sys.stderr)
    sys.exit(status)


def main(mode: str, uid: str, address: str, *command: str) -> NoReturn:
    if not (streams := _streams(mode, int(uid), address)):
        _fail(
            "this job is interactive, and the command that submitted it has gone or is on another machine.",
            CANNOT_START,
        )
    for target, stream in enumerate(streams):
        os.dup2(stream, target)
    for stream in set(streams):
        os.close(stream)
    _become(list(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
