"""A personal Dibs server as it comes: SQLite fully synced, a cgroup and a log for each job."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import psutil

from benchmarks.peers.system import ENVIRONMENT, JOB_MIB, NODE_MIB, SLOTS, UnixConnection, call
from dibs import Client

DIBS = str(Path(sys.executable).with_name("dibs"))
MEMORY = f"{JOB_MIB}Mi"
CANCELLED_AT_ONCE = 1000


class Dibs:
    def __init__(self, client: Client, environment: dict[str, str]) -> None:
        self._client, self.environment, self.version = client, environment, client.server()["version"]
        (node,) = client.nodes()
        assert node["enforcement"]["memory"].startswith("cgroup"), "Dibs is to be measured with cgroups on."

    def submit(self, line: str, cpus: int = 1, array: str | None = None) -> str:
        how = {"cpu": cpus, "memory": MEMORY, "array": array, "directory": "/", "environment": ENVIRONMENT}
        return self._client.submit(["/bin/sh", "-c", line], **how)["id"]

    def submit_array(self, line: str, tasks: int) -> str:
        return self.submit(line, array=f"1-{tasks}")

    def command_to_submit(self, line: str) -> list[str]:
        return [DIBS, "submit", "--cpu", "1", "--memory", MEMORY, "--directory", "/", "--", "/bin/sh", "-c", line]

    def command_to_list(self) -> list[str]:
        return [DIBS, "ls"]

    def is_idle(self) -> bool:
        return not self._client.jobs(limit=1)

    def successes(self, ids: Sequence[str]) -> int:
        states = (job["array"]["states"] if job["array"] else {job["state"]: 1} for job in self._client.jobs(ids))
        return sum(each.get("succeeded", 0) for each in states)

    def daemons(self) -> list[psutil.Process]:
        server = psutil.Process(self._client.server()["pid"])
        return [server, *server.children()]


def cancel(ids: list[str], folder: Path) -> None:
    with closing(UnixConnection(folder / "socket")) as connection:
        for start in range(0, len(ids), CANCELLED_AT_ONCE):
            call(connection, "/api/v1/jobs/cancel", {"ids": ids[start : start + CANCELLED_AT_ONCE]})


@contextmanager
def running(folder: Path) -> Iterator[Dibs]:
    environment = {**ENVIRONMENT, "DIBS_HOME": str(folder)}

    def run(*words: str) -> None:
        subprocess.run([DIBS, *words], env=environment, check=True, capture_output=True)

    run("server", "start", "--cpu", str(SLOTS), "--memory", f"{NODE_MIB}Mi")
    try:
        with Client(f"unix:{quote(str(folder / 'socket'))}") as client:
            try:
                yield Dibs(client, environment)
            finally:
                cancel([job["id"] for job in reversed(client.jobs())], folder)  # They would outlive the server.
    finally:
        run("server", "stop")
