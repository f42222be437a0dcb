"""Nomad with raw_exec, and with logs and retries off, through its HTTP API on a connection that is kept open."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import psutil

from benchmarks.peers.system import ENVIRONMENT, JOB_MIB, TOOLS, call, cluster, recorded_process

NOMAD = str(TOOLS / "nomad/env/bin/nomad")
MHZ_PER_CPU = 1000


class Nomad:
    def __init__(self, folder: Path, connection: HTTPConnection) -> None:
        self._folder, self._connection, self._numbers = folder, connection, count(1)
        self._token = (folder / "token").read_text().strip()
        address = f"http://{connection.host}:{connection.port}"
        self.environment = {**ENVIRONMENT, "NOMAD_ADDR": address, "NOMAD_TOKEN": self._token}
        self.version = self._call("agent/self")["member"]["Tags"]["build"]

    def submit(self, line: str, cpus: int = 1, tasks: int = 1) -> str:
        job = self._job(line, cpus, tasks)
        self._call("jobs", {"Job": job})
        return job["ID"]

    def submit_array(self, line: str, tasks: int) -> str:
        return self.submit(line, tasks=tasks)

    def command_to_submit(self, line: str) -> list[str]:
        (file := self._folder / "job.json").write_text(json.dumps({"Job": self._job(line, 1, 1)}))
        return [NOMAD, "job", "run", "-detach", "-json", str(file)]

    def command_to_list(self) -> list[str]:
        return [NOMAD, "job", "status"]

    def is_idle(self) -> bool:
        return not self._call("jobs?" + urlencode({"filter": 'Status != "dead"', "per_page": 1}))

    def successes(self, ids: Sequence[str]) -> int:
        """A job's own status is "dead" however it ended."""
        wanted = set(ids)
        return sum(each["JobID"] in wanted and each["ClientStatus"] == "complete" for each in self._call("allocations"))

    def daemons(self) -> list[psutil.Process]:
        boxes = (recorded_process(self._folder / f"state/{name}.pid") for name in ("server", "nomad-1"))
        return [each for box in boxes for each in box.children(recursive=True) if each.cmdline()[1:2] == ["agent"]]

    def _job(self, line: str, cpus: int, tasks: int) -> dict[str, Any]:
        """Each has a new name, or Nomad would take it for the last one and run nothing."""
        task = {
            "Name": "task",
            "Driver": "raw_exec",
            "Config": {"command": "/bin/sh", "args": ["-c", line]},
            "Env": ENVIRONMENT,
            "Resources": {"CPU": cpus * MHZ_PER_CPU, "MemoryMB": JOB_MIB},
            "LogConfig": {"Disabled": True, "MaxFiles": 1, "MaxFileSizeMB": 1},
        }
        group = {
            "Name": "group",
            "Count": tasks,
            "Tasks": [task],
            "EphemeralDisk": {"SizeMB": 10},
            "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
        }
        return {"ID": f"job-{next(self._numbers)}", "Type": "batch", "TaskGroups": [group]}

    def _call(self, path: str, body: object = None) -> Any:
        return call(self._connection, f"/v1/{path}", body, Authorization=f"Bearer {self._token}")


@contextmanager
def running(folder: Path) -> Iterator[Nomad]:
    with cluster("nomad-up", folder, NOMAD_UP_TOOLS=str(TOOLS / "nomad"), NOMAD_UP_FOR_LOAD="1"):
        address = (folder / "url").read_text().strip().removeprefix("http://")
        with closing(HTTPConnection(address)) as connection:
            yield Nomad(folder, connection)
