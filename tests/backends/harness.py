"""Drives a real local back end as the server would, from tests that are not themselves async."""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from glob import glob
from pathlib import Path
from typing import Any, TypeVar

import psutil
import uvloop

from dibs.backends.contract import Backend, Observation, Program, Report, Work
from dibs.backends.local.backend import LocalBackend
from dibs.backends.local.capacity import Declared
from dibs.backends.local.interpreter import LAUNCHER
from dibs.backends.local.launcher.hierarchy import UNIFIED, own_cgroups
from dibs.backends.local.launcher.spool import Record
from dibs.core.events import AttemptExited, NodeSeen, Order
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Policy
from dibs.core.resources import Amount
from dibs.core.text.units import MIB

T = TypeVar("T")

PATIENCE = 60
FOR_EVER = 3600  # A grace period that no test sits out.
PYTHON = "/usr/bin/python3" if Path("/usr/bin/python3").exists() else psutil.Process().exe()
SMALL = Amount(1000, 256 * MIB)
AWAIT_GO = "until [ -e go ]; do sleep 0.02; done"
SERVER_ID = 54321  # The user and group of a shared server. It needs no account.


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def cgroups_of(spool: Path) -> list[Path]:
    pattern = f"dibs-{(spool / 'token').read_text()}-*"
    places = own_cgroups()
    parents = {place.directory for place in places.values()}
    if UNIFIED in places:  # There the launcher may have a scope of its own, anywhere.
        parents |= {directory for directory, _, _ in os.walk(places[UNIFIED].mount)}
    # Unlike Path.glob, this does not mind a cgroup that goes as it is read.
    return [Path(parent, name) for parent in parents for name in glob(pattern, root_dir=parent)]  # noqa: PTH207


class Harness:
    def __init__(self, root: Path, *, use_cgroups: bool, shared_with: str | None = None) -> None:
        """Only root can share it. Replicas are then the named user's."""
        self.shared, self.user = shared_with is not None, shared_with or "ada"
        self.spool, self.directory = root / "spool", root / "work"
        self.directory.mkdir()
        self.use_cgroups = use_cgroups
        self.reports: list[Report] = []
        self.loop = uvloop.new_event_loop()
        self._unreported: set[tuple[JobId, int]] = set()
        self.open()
        self.loop.run_until_complete(self.backend.catch_up())  # As a server does, before it gives anything new.

    def open(self) -> None:
        self.reports.clear()
        backend = LocalBackend(self.spool, Declared(gpu=2), "ada", use_cgroups=self.use_cgroups)
        if self.shared:
            backend.serve_everyone(SERVER_ID, SERVER_ID)
        self.backend: Backend = backend
        self.loop.run_until_complete(self.backend.open(Policy(), self._receive))

    def close(self) -> None:
        self.loop.run_until_complete(self.backend.close())

    def restart(self) -> None:
        self.close()
        self.open()

    def tear_down(self) -> None:
        self.restart()
        for job, attempt in list(self._unreported):
            self.stop(job, grace=0, attempt=attempt)
        self.until(lambda: not self._unreported)
        self.close()
        self.loop.close()

    def _receive(self, report: Report) -> None:
        self.reports.append(report)
        if isinstance(report, AttemptExited):
            self._unreported.discard((report.job, report.attempt))

    def order(self, job: JobId, wanted: Wanted, work: Work | None = None, attempt: int = 1, grace: float = 0) -> None:
        async def send() -> None:
            self.backend.obey(Order("local", job, attempt, wanted, grace), work)
            await self.backend.catch_up()

        self._unreported.add((job, attempt))
        self.loop.run_until_complete(send())

    def run(
        self,
        job: JobId,
        *command: str,
        amount: Amount = SMALL,
        attempt: int = 1,
        environment: Mapping[str, str] | None = None,
        directory: Path | None = None,
    ) -> None:
        program = Program(command, str(directory or self.directory), environment or {"PATH": os.defpath})
        self.order(job, Wanted.RUN, Work("test", "ada", program, amount), attempt)

    def shell(self, job: JobId, script: str, amount: Amount = SMALL, attempt: int = 1) -> None:
        self.run(job, "sh", "-c", script, amount=amount, attempt=attempt)

    def replica(self, job: JobId, script: str, amount: Amount = SMALL, **parts: Any) -> Work:
        """Returns what later orders to it have to carry."""
        environment = {"PATH": os.defpath} | parts.pop("environment", {})
        program = Program(["sh", "-c", script], str(self.directory), environment)
        work = Work("test", self.user, program, amount, is_replica=True, **parts)
        self.order(job, Wanted.RUN, work)
        return work

    def observe(self) -> dict[JobId, Observation]:
        return {replica.job: seen for replica, seen in self.loop.run_until_complete(self.backend.observe()).items()}

    def checks(self, job: JobId, count: int) -> list[str | None]:
        """At least so many more results of its health command."""
        results: list[str | None] = []

        def enough() -> bool:
            results.extend(self.observe().get(job, Observation(0)).checks)
            return len(results) >= count

        self.until(enough)
        return results

    def connect(self, job: JobId) -> socket.socket:
        connection = self.loop.run_until_complete(self.backend.connect(AttemptId(job, 1)))
        connection.settimeout(PATIENCE)
        return connection

    def freeze(self, job: JobId) -> None:
        self.order(job, Wanted.FREEZE)

    def stop(self, job: JobId, grace: float = FOR_EVER, attempt: int = 1) -> None:
        self.order(job, Wanted.STOP, attempt=attempt, grace=grace)

    def until(self, condition: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"Gave up waiting. Reports so far: {self.reports}"
            self.loop.run_until_complete(asyncio.sleep(0.005))
        return result

    def exits(self, job: JobId, attempt: int = 1) -> list[AttemptExited]:
        exits = (report for report in self.reports if isinstance(report, AttemptExited))
        return [report for report in exits if (report.job, report.attempt) == (job, attempt)]

    def exit_of(self, job: JobId, attempt: int = 1) -> AttemptExited:
        return self.until(lambda: self.exits(job, attempt))[-1]

    def log(self, job: JobId, sidecar: str | None = None) -> bytes:
        return self.backend.read_log(AttemptId(job, 1), 0, 4 * MIB, sidecar).data

    def text(self, name: str) -> str:
        """What a job has written to a file in its directory."""
        path = self.directory / name
        return path.read_text() if path.exists() else ""

    def process(self, name: str) -> psutil.Process:
        """The one whose pid a job writes to this file."""
        return psutil.Process(int(self.until(lambda: self.text(name))))

    def go(self) -> None:
        (self.directory / "go").touch()

    def record(self, job: JobId) -> Record:
        return Record(str(self.spool / "jobs" / str(job)), 1)

    def shim(self, job: JobId) -> psutil.Process:
        return psutil.Process(int(self.until(lambda: self.record(job).read().get("claimed")).split()[1]))

    def launcher(self) -> psutil.Process:
        (found,) = (child for child in psutil.Process().children() if str(self.spool) in child.cmdline())
        if self.shared:  # That was the standby.
            (found,) = (child for child in found.children() if alive(child) and LAUNCHER in " ".join(child.cmdline()))
        return found

    def kill_launcher(self) -> None:
        """Returns once it has been replaced."""
        earlier = len(self.reports)
        self.launcher().kill()
        self.until(lambda: any(isinstance(report, NodeSeen) for report in self.reports[earlier:]))

    def by_cgroup(self, what: str) -> bool:
        return self.backend.facts("any").enforcement[what].startswith("cgroup")

    def cgroups(self) -> list[Path]:
        return cgroups_of(self.spool)
