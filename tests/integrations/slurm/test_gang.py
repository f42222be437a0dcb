"""A step on another node of a gang, which here is another process."""

import signal
import subprocess
from contextlib import suppress
from queue import Queue

from dibs.integrations.slurm import links
from dibs.integrations.slurm.steps import gang
from dibs.integrations.slurm.steps.tasks import Ended, Line, Task
from tests.site import PATIENCE, free_port, until


def test_tasks_their_bytes_and_signals_cross_to_another_node(monkeypatch):
    port = free_port()
    for name, value in {"PEERS": "127.0.0.1,127.0.0.1", "SLURM_MEETING": f"{port - 1} secret", "RANK": "1"}.items():
        monkeypatch.setenv(f"DIBS_{name}", value)
    command = ["/bin/sh", "-c", 'echo "$WORD $DIBS_RANK" >&2; exec /bin/sleep 60']
    task, reports = Task(3, command, "/", {"WORD": "é\udcff"}, None, "/dev/null"), Queue()

    def started():
        with suppress(ConnectionRefusedError):
            return gang.start_on(1, [task], reports.put)

    with subprocess.Popen(links.python_running(gang.__name__)) as node:
        try:
            send_signal = until(started, "the node")
            assert reports.get(timeout=PATIENCE) == Line(3, 2, b"\xc3\xa9\xff 1\n")
            send_signal(signal.SIGUSR1)
            assert reports.get(timeout=PATIENCE) == Ended(3, -signal.SIGUSR1)
        finally:
            node.kill()
