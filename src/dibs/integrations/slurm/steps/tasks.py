"""The processes of a step on this node."""

import os
import shutil
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread
from typing import NamedTuple

STREAMS = (1, 2)
CANNOT_START = 2  # As in Slurm.
BACKLOG = 100  # Reports. Beyond that, a task waits for its output to be written.
_LONGEST_LINE = 2**16


class Task(NamedTuple):
    """`gpus` count from the job's first on its node. `source` is a file to read; None leaves it our own input."""

    number: int
    command: list[str]
    directory: str
    environment: dict[str, str]
    gpus: list[int] | None
    source: str | None


class Line(NamedTuple):
    task: int
    stream: int
    data: bytes


class Ended(NamedTuple):
    """`status` is negative for a signal."""

    task: int
    status: int


Report = Callable[[Line | Ended], None]


class Tasks:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._running: set[int] = set()

    def start(self, task: Task, descriptors: Sequence[int] | None = None) -> None:
        """Unless it is given descriptors to write to, its output is reported line by line, all before its end."""
        pipes = [] if descriptors else [os.pipe() for _ in STREAMS]
        copiers = [
            Thread(target=self._copy, args=(task.number, stream, pipe[0]), daemon=True)
            for stream, pipe in zip(STREAMS, pipes, strict=False)
        ]
        try:
            pid = _spawn(task, descriptors or [pipe[1] for pipe in pipes])
        except OSError as error:
            message = f"srun: error: {error.filename or task.command[0]}: {error.strerror}\n"
            Thread(target=self._give_up, args=(task.number, message), daemon=True).start()  # A report may have to wait.
            return
        finally:
            for pipe in pipes:
                os.close(pipe[1])
        self._running.add(pid)
        Thread(target=self._attend, args=(task.number, pid, copiers), daemon=True).start()

    def send_signal(self, number: int) -> None:
        for pid in list(self._running):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _give_up(self, task: int, message: str) -> None:
        self._report(Line(task, 2, os.fsencode(message)))
        self._report(Ended(task, CANNOT_START))

    def _attend(self, task: int, pid: int, copiers: list[Thread]) -> None:
        for copier in copiers:
            copier.start()
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        self._running.discard(pid)
        for copier in copiers:
            copier.join()
        self._report(Ended(task, status))

    def _copy(self, task: int, stream: int, descriptor: int) -> None:
        with open(descriptor, "rb") as pipe:
            while data := pipe.readline(_LONGEST_LINE):
                self._report(Line(task, stream, data))


def become(task: Task) -> None:
    os.chdir(task.directory)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these two.
        signal.signal(number, signal.SIG_DFL)
    os.execve(_program(task), task.command, _environment(task))


def _spawn(task: Task, descriptors: Sequence[int]) -> int:
    """subprocess could not undo the blocking of signals, by which srun learns who sent each."""
    os.chdir(task.directory)
    actions: list[tuple[object, ...]] = [
        (os.POSIX_SPAWN_DUP2, *pair) for pair in zip(descriptors, STREAMS, strict=True)
    ]
    with open(task.source or os.devnull, "rb") as source:  # noqa: PTH123
        if task.source:
            actions.append((os.POSIX_SPAWN_DUP2, source.fileno(), 0))
        return os.posix_spawn(
            _program(task),
            task.command,
            _environment(task),
            file_actions=actions,
            setsigmask=(),
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )


def _program(task: Task) -> str:
    """Slurm also looks in the directory, where a name with no slash leads if PATH has none."""
    return shutil.which(task.command[0], path=task.environment.get("PATH")) or task.command[0]


def _environment(task: Task) -> dict[str, str]:
    if task.gpus is None:
        return task.environment
    visible = [device for device in task.environment.get("CUDA_VISIBLE_DEVICES", "").split(",") if device]
    devices = ",".join(visible[place] if place < len(visible) else str(place) for place in task.gpus)
    return task.environment | {"CUDA_VISIBLE_DEVICES": devices, "SLURM_STEP_GPUS": devices}
