"""Commands for use inside a replica: `dibs busy` and `dibs replica`."""

import os
import signal
import sys

import click

import dibs
from dibs.cli.options import FLAGS_FIRST, TakesANumber
from dibs.cli.output import notice

PASSED_ON = (signal.SIGTERM, signal.SIGHUP)
NOT_FOUND, NOT_RUNNABLE = 127, 126  # As in a shell.


@click.command(context_settings=FLAGS_FIRST, options_metavar="[FLAGS] --")
@click.option("--ttl", metavar="TIME", help="How long protection lasts if this command is killed. Default: 15s.")
@click.argument("command", nargs=-1, required=True)
def busy(ttl: str | None, command: tuple[str, ...]) -> int:
    """Inside a replica: run COMMAND, protected from scale-down.

    It exits with COMMAND's status. If the replica is being retired, this exits 75 and COMMAND is not run.
    """
    # The order to stop can arrive before the refusal that goes with it.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.EX_TEMPFAIL))
    try:
        with dibs.busy(ttl=ttl):
            return _run(command)
    except dibs.Retiring as refusal:
        notice(f"dibs: {refusal}")
        return os.EX_TEMPFAIL


def _run(command: tuple[str, ...]) -> int:
    import subprocess  # Most commands never get here.

    try:
        child = subprocess.Popen(command, close_fds=False)
    except OSError as error:
        notice(f"dibs: {command[0]}: {error.strerror}.")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
    for number in PASSED_ON:
        signal.signal(number, lambda caught, _: child.send_signal(caught))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the child too.
    status = child.wait()
    return status if status >= 0 else 128 - status


@click.group()
def replica() -> None:
    """Inside a replica: retire it, or set the cost of removing it."""


@replica.command()
def retire() -> None:
    """Lower the count by one, and be stopped as soon as this replica has no lease."""
    dibs.retire()


@replica.command(cls=TakesANumber)
@click.argument("cost", metavar="N")
def cost(cost: str) -> None:
    """Set the cost of removing this replica. Among idle ones, the lowest go first."""
    dibs.set_removal_cost(cost)
