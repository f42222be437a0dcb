"""`dibs submit` and `dibs run`."""

import re
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from threading import Thread
from typing import Any, Self

import click

from dibs.cli.jobs.following import copy_output, tell_failure
from dibs.cli.jobs.looking import print_outlook
from dibs.cli.options import FLAGS_FIRST, choice_options, terms_options, together
from dibs.cli.output import Json, json_option, notice, pass_on_notices, print_json, resources_text, say, state_line
from dibs.cli.session import connect
from dibs.client import Client, DibsError
from dibs.client.jobs import FINISHED, exit_status
from dibs.core.text.units import format_count

ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_SHELLS = ("sh", "bash", "zsh")
_SCRIPT_HEAD = 16384  # Bytes. Directives come before a script's first command.

_submission_options: Callable[[Any], Any] = together(
    terms_options,
    choice_options,
    click.option("--array", metavar="0-99%10", help="Many tasks, each with DIBS_TASK_ID; after %, how many at once."),
    click.option("--directory", metavar="DIR", help="Where it starts. Default: here."),
    click.option("--delay", metavar="TIME", help="Keep it out of the queue for this long."),
    click.option("--suspended", is_flag=True, help="Keep it out of the queue until `dibs resume`."),
    click.option("--webhook", metavar="URL", help="Call this when the job has ended. The policy must allow it."),
    click.option("--immediate", is_flag=True, help="Start now, or be refused."),
    click.option("--housekeeping", is_flag=True, help="For administrators: run it on the control plane."),
    click.option("--dry-run", is_flag=True, help="Say what would happen, and submit nothing."),
    json_option,
    click.argument("command", nargs=-1),
)


@click.command(context_settings=FLAGS_FIRST, options_metavar="[FLAGS] --")
@_submission_options
def submit(command: tuple[str, ...], dry_run: bool, as_json: bool, **options: Any) -> None:
    """Submit a job, and print its id."""
    _check_where_flags_end(command)
    _point_out_directives(command, options["directory"])
    if dry_run:
        _print_rehearsal(connect().dry_run(command, **options), as_json)
        return
    job = connect().submit(command, **options)
    pass_on_notices(job)
    if job["state"] == "cancelled":
        notice(state_line(job))
    if as_json:
        print_json(job)
    else:
        say(job["id"])


@click.command(context_settings=FLAGS_FIRST, options_metavar="[FLAGS] --")
@click.option("-t", "--tty", is_flag=True, help="Give it this terminal, as for a shell. Keys then go to the job.")
@_submission_options
def run(command: tuple[str, ...], tty: bool, dry_run: bool, as_json: bool, **options: Any) -> int:
    """Submit a job, show its output, and exit with its status.

    Ctrl-C cancels the job. With --json the output goes to stderr, and the finished job to stdout.
    """
    _check_where_flags_end(command)
    _point_out_directives(command, options["directory"])
    client = connect()
    if dry_run:
        _print_rehearsal(client.dry_run(command, **options), as_json)
        return 0
    if tty:
        return _run_on_this_terminal(client, command, as_json, options)
    with _CancelOnSignal(client) as signals:
        job = client.submit(command, **options)
        signals.aim_at(job["id"])
        pass_on_notices(job)
        if job["state"] == "pending":
            notice(state_line(job))
        try:
            copy_output(client, job, sys.stderr if as_json else sys.stdout, follow=True)
        except BrokenPipeError:
            client.cancel(job["id"])
            return 128 + signal.SIGPIPE
        job = client.wait(job["id"])
    if as_json:
        print_json(job)
    if job["attempts"] > 1 and not job["array"]:
        notice(f"That was the output of {job['attempts']} attempts. `dibs events {job['id']}` says how each ended.")
    if signals.caught:
        notice(state_line(job))
        return 128 + signals.caught
    if job["state"] == "succeeded":
        return 0
    if job["array"] or job["reason"]["code"] != "exit_code" or job["exit_code"] > 128:
        tell_failure(client, job)
    return exit_status(job)


def _run_on_this_terminal(client: Client, command: tuple[str, ...], as_json: bool, options: Json) -> int:
    from dibs.integrations.terminal import run_attached

    def tell(job: Json) -> None:
        for message in job.get("notices", ()):
            notice(message)
        if job["state"] not in ("running", *FINISHED):
            notice(state_line(job))

    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        ending = run_attached(client, command, tty=True, tell=tell, **options)
    if ending.caught == signal.SIGHUP and not sys.stdin.isatty():
        return ending.status  # There is nobody left to tell.
    if as_json:
        print_json(ending.job)
    if ending.caught or ending.job["reason"]["code"] not in ("succeeded", "exit_code"):
        notice(state_line(ending.job))
    return ending.status


def _check_where_flags_end(command: tuple[str, ...]) -> None:
    """Where no `--` comes just before the command, some of its words may well have been meant for Dibs."""
    if sys.argv[-len(command) - 1] == "--":
        return
    if "--" in command:
        raise click.UsageError(
            f"{command[0]!r} comes before -- but belongs to no flag. Give each flag one word, as in --after 1,2 or "
            "--time-limit 1h30m. If it is the command, put -- before it."
        )
    ours = {flag for option in submit.params for flag in option.opts if flag.startswith("--")} - {"--json"}
    if late := next((word for word in command if word.partition("=")[0] in ours), None):
        notice(f"{late} comes after {command[0]}, so it goes to that. Dibs's own flags go first, and then --.")


def _point_out_directives(command: tuple[str, ...], directory: str | None) -> None:
    """A batch script would run here all the same, but not at the size that it asks for."""
    match command:
        case (shell, script, *_) if Path(shell).name in _SHELLS:
            pass
        case (script, *_) if "/" in script:
            pass
        case _:
            return
    path = Path(directory or "", script)
    with suppress(OSError):  # The server says what is wrong with a program.
        if path.is_file():
            with path.open("rb") as file:
                if re.search(rb"^#SBATCH\s", file.read(_SCRIPT_HEAD), re.MULTILINE):
                    notice(f"The #SBATCH lines of {script} have no effect here. `dibs sbatch {script}` reads them.")


class _CancelOnSignal:
    """A first signal cancels the job, as soon as its id is known, while its last output is shown. A second leaves."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._job_id: str | None = None
        self.caught = 0

    def __enter__(self) -> Self:
        self._before = {number: signal.signal(number, self._on_signal) for number in ENDING_SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def aim_at(self, job_id: str) -> None:
        self._job_id = job_id
        if self.caught:
            self._cancel()

    def _on_signal(self, number: int, _: object) -> None:
        if self.caught:
            sys.exit(128 + number)
        self.caught = number
        if self._job_id is not None:
            Thread(target=self._cancel).start()  # This thread may be half-way through a request.

    def _cancel(self) -> None:
        assert self._job_id is not None
        try:
            if self._client.cancel(self._job_id)["state"] == "stopping":
                notice(f"Cancelling job {self._job_id}. Press Ctrl-C again to leave before it has stopped.")
        except DibsError as error:
            notice(f"Job {self._job_id} was not cancelled. {error} Press Ctrl-C again to leave.")


def _print_rehearsal(rehearsal: Json, as_json: bool) -> None:
    pass_on_notices(rehearsal)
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
