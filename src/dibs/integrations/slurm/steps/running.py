"""One step, from claiming its share of the job until its last task has ended."""

import os
import signal
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from queue import Queue
from threading import Thread, Timer

from dibs.client.errors import DibsError
from dibs.integrations.slurm.batch.flags import Given
from dibs.integrations.slurm.batch.patterns import for_a_task
from dibs.integrations.slurm.batch.prologue import parse_open_mode
from dibs.integrations.slurm.printing import complain
from dibs.integrations.slurm.steps.allocation import Allocation, claim, wish_of
from dibs.integrations.slurm.steps.planning import plan
from dibs.integrations.slurm.steps.tasks import BACKLOG, STREAMS, Ended, Line, Task, Tasks, become
from dibs.integrations.slurm.units import parse_time_limit

_PASSED_ON = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
_KILL_WAIT = 30


def run_step(allocation: Allocation, given: Given, command: list[str]) -> int:
    """Returns the highest status of any task."""
    if os.environ.get("DIBS_RANK", "0") != "0":
        raise DibsError("unsupported", "Steps can be started only on the job's first node.")
    wish, time_limit = wish_of(allocation, given), given.read("time", parse_time_limit)
    if "test-only" in given:
        return 0
    placed = list(plan(allocation, given, command, wish, *claim(allocation, wish, patient="immediate" not in given)))
    tasks = [task for _, task in placed]
    if "pty" in given:
        become(tasks[0])
    outputs = _open_outputs(given, tasks)

    signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)
    reports: Queue[Line | Ended] = Queue(maxsize=BACKLOG)
    here = Tasks(reports.put)
    senders: list[Callable[[int], None]] = [here.send_signal]
    for task in (task for node, task in placed if node == 0):
        here.start(task, None if "label" in given else outputs[task.number])
    for other in {node for node, _ in placed} - {0}:
        from dibs.integrations.slurm.steps.gang import start_on  # Most jobs have one node.

        senders.append(start_on(other, [task for node, task in placed if node == other], reports.put))

    def send(number: int) -> None:
        for sender in senders:
            sender(number)

    Thread(target=_pass_on_signals, args=(send,), daemon=True).start()
    _set_alarms(send, time_limit)
    statuses: list[int] = []
    while len(statuses) < len(tasks):
        if isinstance(report := reports.get(), Line):
            label = f"{report.task:{len(str(len(tasks) - 1))}}: " if "label" in given else ""
            with open(outputs[report.task][report.stream - 1], "wb", closefd=False) as output:
                output.write(label.encode() + report.data)
            continue
        statuses.append(128 - report.status if report.status < 0 else report.status)
        if report.status:
            _tell_failure(tasks[report.task], report.status)
            if given.get("kill-on-bad-exit", "0") != "0":
                send(signal.SIGKILL)
    return max(statuses)


def _open_outputs(given: Given, tasks: list[Task]) -> list[list[int]]:
    """Two descriptors for each task. A file that several share is opened once."""
    appends = (given.read("open-mode", parse_open_mode) or os.environ.get("SLURM_OPEN_MODE")) == "a"

    @cache
    def opened(path: Path) -> int:
        path.parent.mkdir(parents=True, exist_ok=True)
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | (0 if appends else os.O_TRUNC), 0o666)

    patterns = given.get("output"), given.get("error") or given.get("output")
    return [
        [
            opened(Path(task.directory, for_a_task(pattern, task.environment))) if pattern else stream
            for stream, pattern in zip(STREAMS, patterns, strict=True)
        ]
        for task in tasks
    ]


def _pass_on_signals(send: Callable[[int], None]) -> None:
    """But for those with which a terminal or Dibs ends the job. The tasks get them too, and must not get two."""
    while True:
        caught = signal.sigwaitinfo(_PASSED_ON)
        if caught.si_signo in (signal.SIGUSR1, signal.SIGUSR2) or _is_in_the_job(caught.si_pid):
            send(caught.si_signo)


def _is_in_the_job(pid: int) -> bool:
    try:
        return pid != 0 and os.getsid(pid) == os.getsid(0)
    except ProcessLookupError:  # The program `kill` is soon gone.
        return True


def _set_alarms(send: Callable[[int], None], time_limit: int | None) -> None:
    alarms: list[tuple[float, int]] = []
    if time_limit:
        alarms += [(time_limit, signal.SIGTERM), (time_limit + _KILL_WAIT, signal.SIGKILL)]
    if warning := os.environ.get("DIBS_SLURM_SIGNAL"):
        number, moment = map(int, warning.split())
        alarms.append((moment - time.time(), number))
    for delay, number in alarms:
        if delay > 0:
            timer = Timer(delay, send, [number])
            timer.daemon = True
            timer.start()


def _tell_failure(task: Task, status: int) -> None:
    how = signal.strsignal(-status) if status < 0 else f"Exited with exit code {status}"
    complain("srun", f"{task.environment['SLURMD_NODENAME']}: task {task.number}: {how}")
