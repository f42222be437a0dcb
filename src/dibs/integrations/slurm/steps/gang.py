"""Steps on the other nodes of a gang.

Each of those listens on a port, for callers that know the job's secret. The first node holds a line open to each until
its script has ended, and they end when it drops. Messages are JSON.
"""

import json
import os
import re
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from queue import Queue
from socketserver import BaseRequestHandler, ForkingTCPServer
from threading import Thread
from typing import Any

from dibs.integrations.slurm.steps.tasks import BACKLOG, Ended, Line, Report, Task, Tasks

_PATIENCE = 300  # Seconds. Another node may still be pulling its image.
_OF_THE_NODE = re.compile(r"DIBS_(JOB_ID|RANK|SLURM_JOB)|HOSTNAME|(CUDA|NVIDIA)_VISIBLE_DEVICES|NOMAD_.*|TMPDIR")


def start_on(node: int, tasks: list[Task], report: Report) -> Callable[[int], None]:
    """Returns what sends them a signal."""
    line = _call(node)
    _send(line, tasks)

    def listen() -> None:
        left = {task.number for task in tasks}
        with suppress(EOFError, OSError):
            while left:
                report(news := _news_from(_receive(line)))
                if isinstance(news, Ended):
                    left.remove(news.task)
        for task in left:
            report(Ended(task, -signal.SIGKILL))

    def send_signal(number: int) -> None:
        with suppress(OSError):
            _send(line, number)

    Thread(target=listen, daemon=True).start()
    return send_signal


def main() -> None:
    rank = int(os.environ["DIBS_RANK"])
    try:
        if rank:
            _serve(rank)
        else:
            _hold_lines()
    except (OSError, EOFError, AuthenticationError) as error:
        sys.exit(f"sbatch: error: The job's nodes, {os.environ['DIBS_PEERS']}, could not reach each other: {error}")


def _address(node: int) -> tuple[str, int]:
    return os.environ["DIBS_PEERS"].split(",")[node], int(os.environ["DIBS_SLURM_MEETING"].split()[0]) + node


def _secret() -> bytes:
    return os.environ["DIBS_SLURM_MEETING"].split()[1].encode()


def _send(line: Connection, message: object) -> None:
    line.send_bytes(json.dumps(message, default=lambda data: data.decode("latin-1")).encode())


def _receive(line: Connection) -> Any:
    return json.loads(line.recv_bytes())


def _news_from(message: list[Any]) -> Line | Ended:
    match message:
        case [task, stream, text]:
            return Line(task, stream, text.encode("latin-1"))
    return Ended(*message)


def _call(node: int) -> Connection:
    line = Connection(socket.create_connection(_address(node)).detach())
    answer_challenge(line, _secret())
    deliver_challenge(line, _secret())
    return line


def _hold_lines() -> None:
    """Returns once every node has answered, and leaves behind a process that ends with the job's script."""
    lines: list[Connection] = []
    deadline = time.monotonic() + _PATIENCE
    for node in range(1, int(os.environ["DIBS_NODES"])):
        while len(lines) < node:
            try:
                lines.append(_call(node))
            except OSError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
        _send(lines[-1], None)
    if os.fork() == 0:
        _ignore_warnings()
        while True:
            signal.pause()


def _ignore_warnings() -> None:
    """A signal to all of a job's processes is meant for the user's."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, lambda *_: None)


class _Server(ForkingTCPServer):
    allow_reuse_address, block_on_close, max_children = True, False, 10_000


class _Caller(BaseRequestHandler):
    def handle(self) -> None:
        self.server.socket.close()  # type: ignore[attr-defined]
        line = Connection(self.request.detach())
        with suppress(EOFError, OSError, AuthenticationError):
            deliver_challenge(line, _secret())
            answer_challenge(line, _secret())
            if tasks := _receive(line):
                _run([Task(*each) for each in tasks], line)
            else:
                listener = os.getppid()
                line.poll(None)
                os.kill(listener, signal.SIGALRM)


def _serve(rank: int) -> None:
    _ignore_warnings()
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    _Server(_address(rank), _Caller).serve_forever()


def _run(wanted: list[Task], line: Connection) -> None:
    """Until the caller hangs up, which kills any that are left."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # Tasks that are told to stop may still have things to write.
    reports: Queue[Line | Ended] = Queue(maxsize=BACKLOG)

    def answer() -> None:
        with suppress(OSError):
            while True:
                _send(line, reports.get())

    Thread(target=answer, daemon=True).start()
    tasks, own = Tasks(reports.put), {name: value for name, value in os.environ.items() if _OF_THE_NODE.fullmatch(name)}
    try:
        for task in wanted:
            tasks.start(task._replace(environment=task.environment | own))
        while True:
            tasks.send_signal(_receive(line))
    finally:
        tasks.send_signal(signal.SIGKILL)
