"""srun: inside a job of sbatch or srun it starts tasks, and anywhere else it runs them as a job of their own."""

import signal
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dibs.client import Client, DibsError
from dibs.client.calls import Json, Options
from dibs.client.jobs import FINISHED, exit_status
from dibs.integrations.slurm.batch import prologue
from dibs.integrations.slurm.batch.flags import SRUN, Given, merged
from dibs.integrations.slurm.batch.reporting import inform, tell_rehearsal, warn
from dibs.integrations.slurm.batch.terms import request_for
from dibs.integrations.slurm.options import invalid
from dibs.integrations.slurm.printing import complain
from dibs.integrations.slurm.steps.allocation import Allocation
from dibs.integrations.slurm.steps.running import run_step

_FOR_THE_STEP = ("pty", "label", "output", "error", "input", "kill-on-bad-exit")


def main(arguments: list[str]) -> int:
    options, command = SRUN.parse(arguments, until_first_word=True)
    given = merged(options)
    if not command:
        raise invalid("No command given to execute.")
    if given.get("mpi", "none").lower() != "none":
        raise DibsError("unsupported", f"--mpi={given['mpi']} is not supported. Start an MPI program with mpirun.")
    if allocation := Allocation.around_us():
        return run_step(allocation, given, command)
    if named := next((name for name in ("nodelist", "exclude", "overcommit") if name in given), None):
        raise DibsError("unsupported", f"--{named} is supported only inside a job. Choose a pool with --partition.")
    return _run_as_a_job(given, command)


def _run_as_a_job(given: Given, command: list[str]) -> int:
    from dibs.integrations.terminal import run_attached  # A step has no use for it.

    client = Client()
    request = request_for(client, given, given.get("job-name") or Path(command[0]).name)
    flags = [f"--{name}={given[name]}".removesuffix("=") for name in _FOR_THE_STEP if name in given]
    launch = prologue.for_step(given, request, [*flags, "--", *command])
    warn("srun", request.warnings)
    options = request.options | {"environment": launch.environment}
    if "test-only" in given:
        tell_rehearsal("srun", client.dry_run(launch.command, **options))
        return 0

    def tell(job: Mapping[str, Any]) -> None:
        warn("srun", job.get("notices", ()))
        if job["state"] in ("pending", "suspended") and "quiet" not in given:
            inform("srun", f"job {job['id']} queued and waiting for resources. {job['reason']['message']}")

    try:
        job, caught = run_attached(client, launch.command, tty="pty" in given, tell=tell, **options)
    except DibsError as error:
        if error.code != "unsupported" or "pty" in given:
            raise
        job, caught = _run_elsewhere(client, launch.command, options, tell), 0
    if caught:
        return 128 + caught
    if job["state"] != "succeeded" and job["reason"]["code"] != "exit_code":
        complain("srun", f"job {job['id']}: {job['reason']['message']}")
    return exit_status(job)


def _run_elsewhere(client: Client, command: list[str], options: Options, tell: Callable[[Json], None]) -> Json:
    """A job on another machine cannot have our streams, so we show its log."""
    job = client.submit(command, **options)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        tell(job)
        for data in client.logs(client.tasks(job["id"])[0]["id"], follow=True):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        job = client.wait(job["id"])
    finally:
        if job["state"] not in FINISHED:
            Client().cancel(job["id"])  # The other may be half-way through a request.
    return job
