"""A process that cancels the job once its client has let go of it, which a killed client could not do itself."""

import os
import signal
import socket
import time
from typing import NoReturn

from dibs.client import Client, DibsError, Unavailable

TRY_EVERY, TRIES = 1, 600


class Guard:
    """It forks, so make it before any thread."""

    def __init__(self, client: Client, job_id: str) -> None:
        self._line, theirs = socket.socketpair()
        with theirs:
            self._pid = os.fork() or _stand_guard(client, job_id, theirs)

    def hold(self, master: int) -> None:
        """So that the job is cancelled before its terminal hangs up. Otherwise it would fail, and might be retried."""
        socket.send_fds(self._line, [b"."], [master])

    def release_terminal(self) -> None:
        self._line.send(b".")

    def close(self) -> None:
        """Lets go of the job."""
        self._line.close()

    def dismiss(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)


def _stand_guard(client: Client, job_id: str, line: socket.socket) -> NoReturn:
    try:
        os.setsid()
        client.close()
        _close_all_but(line.fileno())
        held: list[int] = []
        while (message := socket.recv_fds(line, 1, 1))[0]:
            _close(held)
            held = message[1]
        for _ in range(TRIES):
            if _cancel(client, job_id):
                break
            _close(held)
            time.sleep(TRY_EVERY)
    finally:
        os._exit(0)


def _close_all_but(kept: int) -> None:
    """Whoever reads the client's output must not be kept waiting for us."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(3, kept)
    os.closerange(kept + 1, os.sysconf("SC_OPEN_MAX"))


def _close(descriptors: list[int]) -> None:
    while descriptors:
        os.close(descriptors.pop())


def _cancel(client: Client, job_id: str) -> bool:
    """False if it is worth trying again."""
    try:
        client.cancel(job_id)
    except DibsError as error:
        return not isinstance(error, Unavailable)
    return True
