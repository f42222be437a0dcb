"""`dibs logs` and `dibs wait`."""

import codecs
import json
import sys
import time
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TextIO

import click

from dibs.cli.options import together
from dibs.cli.output import Json, json_option, notice, print_json, state_line
from dibs.cli.session import connect
from dibs.client import Client
from dibs.client.jobs import FINISHED, exit_status
from dibs.core.reasons import listing

REDRAW_EVERY = 0.3
FAILURES_TOLD = 20


log_options: Callable[[Any], Any] = together(
    click.option("-f", "--follow", is_flag=True, help="Keep printing until it has finished."),
    click.option("-n", "--tail", type=click.IntRange(min=0), metavar="N", help="Only the last N lines."),
    click.option("--sidecar", metavar="NAME", help="Of a replica: this side-car's output."),
    json_option,
)


@click.command()
@click.argument("job_id", metavar="ID")
@log_options
def logs(job_id: str, as_json: bool, **which: Any) -> None:
    """Print a job's output; for an array, each task's in turn."""
    client = connect()
    job = client.job(job_id)
    if not as_json:
        copy_output(client, job, sys.stdout, **which)
    elif job["array"]:
        print_logs_in_json(client, client.tasks(job_id), **which)
    else:
        _write_log_in_json(client, job, "", **which)
        click.echo()


def print_logs_in_json(client: Client, jobs: Sequence[Json], **which: Any) -> None:
    for index, job in enumerate(jobs):
        _write_log_in_json(client, job, ", " if index else "[", **which)
    click.echo("]" if jobs else "[]")


def _write_log_in_json(client: Client, job: Json, before: str, **which: Any) -> None:
    """In pieces, since it may be huge. The first is read before anything is written, in case it is refused."""
    texts = codecs.iterdecode(client.logs(job["id"], **which), "utf-8", "replace")
    first = next(texts, "")
    sys.stdout.write(f'{before}{{"id": {json.dumps(job["id"])}, "text": "')
    sys.stdout.writelines(json.dumps(text)[1:-1] for text in chain([first], texts))
    sys.stdout.write('"}')


def copy_output(client: Client, job: Json, stream: TextIO, **which: Any) -> None:
    copy_each(client, client.tasks(job["id"]) if job["array"] else [job], stream, titled=bool(job["array"]), **which)


def copy_each(
    client: Client, jobs: Sequence[Json], stream: TextIO, *, titled: bool, follow: bool, **which: Any
) -> None:
    for job in jobs:
        if not (job["attempts"] or (follow and job["state"] not in FINISHED)):
            continue
        if titled:
            notice(f"==> {job['id']} <==")
        for data in client.logs(job["id"], follow=follow, **which):
            stream.buffer.write(data)
            stream.buffer.flush()


def tell_failure(client: Client, job: Json) -> None:
    notice(state_line(job))
    if (
        job["array"]
        and job["nodes"] == 1
        and (failed := [task["id"] for task in client.tasks(job["id"]) if task["state"] == "failed"])
    ):
        named = listing(failed, most=FAILURES_TOLD)
        notice(f"Failed: {named}. `dibs retry {job['id']} --failed` runs those again.")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@json_option
def wait(ids: tuple[str, ...], as_json: bool) -> int:
    """Wait for jobs to finish. Exits 0 if all succeeded, else as the first that did not."""
    client = connect()
    jobs: Sequence[Json] = client.jobs(list(dict.fromkeys(ids)))
    if sys.stderr.isatty():
        _show_progress(client, jobs)
    jobs = [job if job["state"] in FINISHED else client.wait(job["id"]) for job in jobs]
    if as_json:
        print_json(jobs)
    failures = [job for job in jobs if job["state"] != "succeeded"]
    for job in failures[:FAILURES_TOLD]:
        tell_failure(client, job)
    if len(failures) > FAILURES_TOLD:
        notice(f"{len(failures) - FAILURES_TOLD} more did not succeed.")
    return exit_status(failures[0]) if failures else 0


def _count(jobs: Sequence[Json], states: Sequence[str] | None = None) -> int:
    tallies = (job["array"]["states"] if job["array"] else {job["state"]: 1} for job in jobs)
    return sum(count for tally in tallies for state, count in tally.items() if states is None or state in states)


def _show_progress(client: Client, jobs: Sequence[Json]) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=Console(stderr=True)) as progress:
        bar = progress.add_task("", total=_count(jobs))
        while True:
            counts = {state: _count(jobs, [state]) for state in ("running", "pending", "failed", "cancelled")}
            note = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
            progress.update(bar, completed=_count(jobs, FINISHED), description=note)
            unfinished = [job["id"] for job in jobs if job["state"] not in FINISHED]
            if not unfinished:
                return
            time.sleep(REDRAW_EVERY)
            jobs = [job for job in jobs if job["state"] in FINISHED] + client.jobs(unfinished)
