"""`dibs submit` and `dibs run`."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from dibs.cli.following import copy_output
from dibs.cli.looking import print_outlook
from dibs.cli.options import terms_options, together
from dibs.cli.output import Json, json_option, notice, print_json, resources_text, say, state_line
from dibs.client import Client
from dibs.core.units import format_count

ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM}

# Everything from the first word that is not a flag belongs to the job, with or without `--`.
_command = click.command(context_settings={"allow_interspersed_args": False}, options_metavar="[FLAGS] --")

_submission_options: Callable[[Any], Any] = together(
    terms_options,
    click.option("--array", metavar="0-99%10", help="Many tasks, each with DIBS_TASK_ID; after %, how many at once."),
    click.option("--directory", metavar="DIR", help="Where it starts. Default: here."),
    click.option("--immediate", is_flag=True, help="Start now, or be refused."),
    click.option("--dry-run", is_flag=True, help="Say what would happen, and submit nothing."),
    json_option,
    click.argument("command", nargs=-1),
)


@_command
@_submission_options
def submit(command: tuple[str, ...], dry_run: bool, as_json: bool, **options: Any) -> None:
    """Submit a job, and print its id."""
    if dry_run:
        _print_rehearsal(Client().dry_run(command, **options), as_json)
    elif as_json:
        print_json(Client().submit(command, **options))
    else:
        say(Client().submit(command, **options)["id"])


@_command
@_submission_options
def run(command: tuple[str, ...], dry_run: bool, as_json: bool, **options: Any) -> int:
    """Submit a job, show its output, and exit with its status.

    Ctrl-C cancels the job. With --json the output goes to stderr, and the finished job to stdout.
    """
    client = Client()
    if dry_run:
        _print_rehearsal(client.dry_run(command, **options), as_json)
        return 0
    job: Json | None = None
    try:
        with _signals_as_interrupts() as allow_interrupts:
            job = client.submit(command, **options)
            allow_interrupts()
            if job["state"] == "pending":
                notice(state_line(job))
            copy_output(client, job, sys.stderr if as_json else sys.stdout, follow=True)
            job = client.wait(job["id"])
    except (_Interrupt, BrokenPipeError) as cause:
        number = cause.number if isinstance(cause, _Interrupt) else signal.SIGPIPE
        if job is not None:
            _cancel(client, job, as_json, quietly=number == signal.SIGPIPE)
        return 128 + number
    if as_json:
        print_json(job)
    if job["state"] == "succeeded":
        return 0
    if job["array"] or job["reason"]["code"] != "exit_code" or job["exit_code"] > 128:
        notice(state_line(job))
    return int(job["exit_code"] or 1)


class _Interrupt(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def _signals_as_interrupts() -> Iterator[Callable[[], None]]:
    """A first signal is held back until the job's id is known, or the job would be left running unseen."""
    caught: list[int] = []
    allowed = False

    def on_signal(number: int, _: object) -> None:
        caught.append(number)
        if allowed or len(caught) > 1:
            raise _Interrupt(number)

    def allow() -> None:
        nonlocal allowed
        allowed = True
        if caught:
            raise _Interrupt(caught[0])

    before = {number: signal.signal(number, on_signal) for number in ENDING_SIGNALS}
    try:
        yield allow
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _cancel(client: Client, job: Json, as_json: bool, *, quietly: bool) -> None:
    job = client.cancel(job["id"])
    if quietly:
        return
    if job["state"] == "stopping":
        notice(f"Cancelling job {job['id']}. Press Ctrl-C again to leave before it has stopped.")
        job = client.wait(job["id"])
    notice(state_line(job))
    if as_json:
        print_json(job)


def _print_rehearsal(rehearsal: Json, as_json: bool) -> None:
    if as_json:
        print_json(rehearsal)
        return
    tasks = rehearsal["tasks"]
    asks = f"{format_count(tasks, 'task')} of" if tasks > 1 else "It asks for"
    say(f"{asks} {resources_text(rehearsal)}. Nothing was submitted.")
    if rehearsal["starts_now"]:
        say(f"It would start now, on {rehearsal['node']}.")
    else:
        say(f"It would wait. {rehearsal['reason']['message']}")
        print_outlook(rehearsal)
