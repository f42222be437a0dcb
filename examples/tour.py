"""Real jobs through a throwaway server: `make run`. Each command is shown as you would type it."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import click

DIBS = str(Path(sys.executable).with_name("dibs"))


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def dibs(line: str, *, fails: bool = False) -> None:
    click.secho(f"$ dibs {line}", fg="cyan")
    status = subprocess.run([DIBS, *shlex.split(line)], check=False).returncode
    if bool(status) != fails:
        sys.exit(f"The tour stops here: that command exited with status {status}.")


def tour() -> None:
    heading("A server that offers 2 CPUs and 4Gi. (Without this step, the first command starts one by itself.)")
    dibs("server start --cpu 2 --memory 4Gi")
    dibs("run --cpu 2 -- sh -c 'echo I am job $DIBS_JOB_ID, with $OMP_NUM_THREADS threads.'")

    heading("A long job takes most of the memory, so the next one waits. Dibs says why, and what would help.")
    dibs("submit --name sweep --memory 3Gi --time-limit 1h --priority low --preempt freeze -- sleep 600")
    dibs("submit --name train --memory 2Gi -- echo trained")
    dibs("why 3")
    dibs("update 3 --memory 1Gi")
    dibs("logs -f 3")

    heading("Urgent work needs both CPUs. The long job agreed to be frozen, and carries on afterwards.")
    dibs("run --name urgent --cpu 2 --priority high -- echo urgent work done")
    dibs("events 2")

    heading("An array, four tasks at a time, and a job that runs after it.")
    dibs("submit --name shard --array 0-19%4 --cpu 0.25 --memory 64Mi -- sleep 0.4")
    dibs("submit --name merge --after 5 -- echo merged")
    dibs("ls")
    dibs("wait 5 6")

    heading("Limits hold, and mistakes come back with their fix.")
    dibs("run --name slow --time-limit 1s -- sleep 600", fails=True)
    dibs("submit --memory 64Gi -- true", fails=True)
    dibs("submit --memory 512 -- true", fails=True)

    heading("Cancelling ends every process of a job.")
    dibs("cancel 2")
    dibs("wait 2", fails=True)
    dibs("ls --all")


def clear_up() -> None:
    """Jobs outlive their server, so they go first."""
    listed = subprocess.run([DIBS, "ls"], capture_output=True, text=True, check=False).stdout
    left = [line.split()[0] for line in listed.splitlines()[1:]]
    for words in (["cancel", *left], ["server", "stop"]):
        subprocess.run([DIBS, *words], capture_output=True, check=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="dibs-tour-") as home:
        os.environ.update(DIBS_HOME=home, DIBS_URL="")
        try:
            tour()
        finally:
            clear_up()
    heading("That server is gone. Your own starts with:  .venv/bin/dibs run -- echo hello")
