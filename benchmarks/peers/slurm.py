"""Slurm with cgroups, set to schedule at once, through slurmrestd on a connection that is kept open."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil

from benchmarks.peers.system import ENVIRONMENT, JOB_MIB, UnixConnection, call, cluster, recorded_process


class Slurm:
    environment = ENVIRONMENT

    def __init__(self, folder: Path, connection: HTTPConnection) -> None:
        self._folder, self._connection, self._inside = folder, connection, str(folder / "run")
        self.version = self._output("sinfo", "--version").split()[1]

    def submit(self, line: str, cpus: int = 1, **more: str) -> int:
        job = {
            "cpus_per_task": cpus,
            "memory_per_node": JOB_MIB,
            "environment": ENVIRONMENT,
            "current_working_directory": "/",
            "standard_output": "/dev/null",
            **more,
        }
        answer = call(self._connection, "/slurm/v0.0.38/job/submit", {"script": f"#!/bin/sh\n{line}\n", "job": job})
        return answer["job_id"]

    def submit_array(self, line: str, tasks: int) -> int:
        return self.submit(line, array=f"1-{tasks}")

    def command_to_submit(self, line: str) -> list[str]:
        """srun starts a job some ten times sooner than sbatch does."""
        return [self._inside, "srun", f"--mem={JOB_MIB}", "--chdir=/", "/bin/sh", "-c", line]

    def command_to_list(self) -> list[str]:
        return [self._inside, "squeue"]

    def is_idle(self) -> bool:
        return not self._output("squeue", "--noheader", "--format=%i")

    def successes(self, ids: Sequence[int]) -> int:
        wanted = set(map(str, ids))
        lines = (self._folder / "log/jobcomp.txt").read_text().splitlines()
        records = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines)
        return sum(
            each.get("ArrayJobId", each["JobId"]) in wanted and each["JobState"] == "COMPLETED" for each in records
        )

    def daemons(self) -> list[psutil.Process]:
        names = ("slurmctld", "slurmd-n1", "slurmrestd", "munged")
        return [recorded_process(self._folder / "pids" / name) for name in names]

    def _output(self, *words: str) -> str:
        return subprocess.check_output([self._inside, *words], text=True)


@contextmanager
def running(folder: Path) -> Iterator[Slurm]:
    with cluster("slurm-up", folder, SLURM_UP_NODES="1"), closing(UnixConnection(folder / "rest/socket")) as connection:
        yield Slurm(folder, connection)
