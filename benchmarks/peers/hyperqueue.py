"""HyperQueue's wheel, with output off. It keeps its state in memory, makes no cgroups and has no command line."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.peers.system import ENVIRONMENT, ROOT, SLOTS, TOOLS

PACKAGES = TOOLS / "hyperqueue"
SERVER = f"""
import sys
from hyperqueue.cluster import LocalCluster, WorkerConfig
cluster = LocalCluster(sys.argv[1], WorkerConfig(cores={SLOTS}))
print("ready", flush=True)
sys.stdin.read()
"""


class HyperQueue:
    environment = ENVIRONMENT

    def __init__(self, server: psutil.Process, folder: Path) -> None:
        import hyperqueue
        from hyperqueue.ffi.protocol import ResourceRequest

        self._new_job, self._request = hyperqueue.Job, ResourceRequest
        self._server, self._client = server, hyperqueue.Client(folder)
        self._unfinished: list[int] = []
        self.version = version("hyperqueue")

    def submit(self, line: str, cpus: int = 1, tasks: int = 1) -> int:
        job = self._new_job(default_env=ENVIRONMENT)
        for _ in range(tasks):
            job.program(["/bin/sh", "-c", line], cwd="/", stdout=None, stderr=None, resources=self._request(cpus=cpus))
        self._unfinished.append(number := self._client.submit(job).id)
        return number

    def submit_array(self, line: str, tasks: int) -> int:
        return self.submit(line, tasks=tasks)

    def command_to_submit(self, line: str) -> None:
        return None

    def command_to_list(self) -> None:
        return None

    def is_idle(self) -> bool:
        """Its client can only wait, and looks but once a second. So this leaves at the first look."""

        def leave_unless_done(jobs: dict[int, dict[str, int]]) -> None:
            if not all(job["completed"] for job in jobs.values()):
                raise InterruptedError

        with suppress(InterruptedError):
            self._client.connection.wait_for_jobs(self._unfinished, leave_unless_done)
            self._unfinished = []
        return not self._unfinished

    def successes(self, ids: Sequence[int]) -> int:
        seen: dict[int, dict[str, int]] = {}
        self._client.connection.wait_for_jobs(ids, seen.update)
        return sum(job["finished"] for job in seen.values())

    def daemons(self) -> list[psutil.Process]:
        return [self._server]


@contextmanager
def running(folder: Path) -> Iterator[HyperQueue]:
    if not PACKAGES.exists():
        options = ["--quiet", "--constraint", ROOT / "constraints.txt", "--target", PACKAGES]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, "hyperqueue"], check=True)
    sys.path.append(str(PACKAGES))
    command, environment = [sys.executable, "-P", "-c", SERVER, folder], {**ENVIRONMENT, "PYTHONPATH": str(PACKAGES)}
    with psutil.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert "ready\n" in server.stdout, "HyperQueue did not start."
            yield HyperQueue(server, folder)
        finally:
            for process in [server, *server.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
