"""What the measures need of a scheduler. A job is one line for /bin/sh, with one CPU unless it says otherwise."""

import json
import os
import socket
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Protocol

import psutil

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
SLOTS, NODE_MIB, JOB_MIB = 16, 16000, 100
ENVIRONMENT = {"PATH": os.defpath}


class System(Protocol):
    version: str
    environment: Mapping[str, str]  # For its commands.

    def submit(self, line: str, cpus: int = 1) -> Any:
        """Through its API. Returns the job's id."""

    def submit_array(self, line: str, tasks: int) -> Any: ...

    def command_to_submit(self, line: str) -> list[str] | None:
        """None if it has no command line."""

    def command_to_list(self) -> list[str] | None:
        """The unfinished jobs, one to a line under one line of headings."""

    def is_idle(self) -> bool:
        """Whether, by its own account, every job has finished."""

    def successes(self, ids: Sequence[Any]) -> int:
        """How many of these jobs, or of their tasks, it has recorded as having succeeded."""

    def daemons(self) -> list[psutil.Process]:
        """All that stays up between jobs."""


class UnixConnection(HTTPConnection):
    def __init__(self, address: Path) -> None:
        super().__init__("localhost")
        self._address = address

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self._address))


@contextmanager
def cluster(script: str, folder: Path, **settings: str) -> Iterator[None]:
    path, environment = ROOT / "tests/clusters/scripts" / script, os.environ | settings
    try:
        subprocess.run([path, "up", folder], env=environment, check=True)
        yield
    finally:
        subprocess.run([path, "down", folder], env=environment, check=True)


def recorded_process(record: Path) -> psutil.Process:
    return psutil.Process(int(record.read_text().split()[0]))


def call(connection: HTTPConnection, path: str, body: object = None, **headers: str) -> Any:
    content = None if body is None else json.dumps(body).encode()
    connection.request("POST" if content else "GET", path, content, {"Content-Type": "application/json", **headers})
    response = connection.getresponse()
    answer = response.read()
    assert response.status == 200, answer
    return json.loads(answer)
