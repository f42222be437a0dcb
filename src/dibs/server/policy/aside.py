"""Long computing, done in a copy of this process, since a thread would share the scheduler's interpreter.

A fork has the state just as it is, with nothing to encode. It also works for a shared server, which may have no right
to start Python anew.
"""

import asyncio
import gc
import json
import os
import resource
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from dibs.core.text.units import GIB

NICENESS = 10  # At 19 it would hardly move on a machine that jobs keep busy.
MORE_MEMORY = GIB


class Died(Exception):
    """With no answer. Unless it was killed, the cause is in the server's log."""


async def computed_aside(work: Callable[[], object]) -> Any:
    """The result travels as JSON. The process ends when this is cancelled, and when the server dies."""
    loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
    with ours:
        with theirs:
            if (pid := os.fork()) == 0:
                _serve(theirs, work)
        try:
            ours.setblocking(False)
            answer = bytearray()
            while piece := await loop.sock_recv(ours, 1 << 16):
                answer += piece
        finally:
            os.kill(pid, signal.SIGKILL)
            loop.run_in_executor(None, os.waitpid, pid, 0)
    try:
        return json.loads(answer)
    except ValueError:
        raise Died from None


def _serve(line: socket.socket, work: Callable[[], object]) -> NoReturn:
    try:
        gc.freeze()  # Or a collection would copy all the server's memory, and finalise what is the server's.
        signal.set_wakeup_fd(-1)
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        _close_all_but(line.fileno())
        _stand_back()
        threading.Thread(target=_end_with, args=[line], daemon=True).start()
        line.sendall(json.dumps(work()).encode())
        line.shutdown(socket.SHUT_WR)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _close_all_but(line: int) -> None:
    """So it can reach neither the database nor the launcher. A shared server imports through descriptors."""
    kept = {f"/proc/self/fd/{number}" for number in (0, 1, 2, line)}.union(sys.path)
    for path in list(Path("/proc/self/fd").iterdir()):
        if str(path) not in kept:
            with suppress(OSError):  # The one that the listing used.
                os.close(int(path.name))


def _stand_back() -> None:
    os.nice(NICENESS)
    with suppress(OSError):  # Not for a process that has given up root.
        Path("/proc/self/oom_score_adj").write_text("1000")
    most = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MORE_MEMORY
    with suppress(ValueError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_AS, (most, most))


def _end_with(line: socket.socket) -> None:
    with suppress(OSError):
        line.recv(1)
    os._exit(0)
