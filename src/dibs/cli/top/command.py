"""`dibs top`."""

import os
import shutil
import sys
import time

import click

from dibs.cli.output import Json, json_option, print_json
from dibs.cli.session import connect
from dibs.client import Client
from dibs.client.unpublished import look_up
from dibs.core.text.units import parse_duration

MOST_ROWS = 100
ROWS_PRINTED = 20
MEASURING_TAKES, LOOK_EVERY = 3, 0.25
_JOB_FIELDS = ("name", "user", "state", "node", "backend", "resources", "attempt_started", "time_limit")


def _seconds(_: click.Context, __: click.Parameter, text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if not 0.5 <= seconds <= 60:
        raise click.BadParameter(f"{text!r} is not between 0.5s and 1m.")
    return seconds


@click.command()
@click.option("--every", metavar="TIME", default="2s", callback=_seconds, help="How often to look. Default: 2s.")
@click.option("--once", is_flag=True, help="Print it once, as happens without a terminal.")
@json_option
def top(every: float, once: bool, as_json: bool) -> None:
    """Watch who holds what, what runs and what waits. Press q to leave."""
    client = connect()
    if as_json:
        print_json(_measured(client))
        return
    from dibs.cli.top.screen import show_live, show_once

    if once or not (sys.stdin.isatty() and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        show_once(_measured(client))
        return
    first, watcher = _look_for_screen(client), connect(start_server=False)  # A server that is stopped stays so.
    show_live(first, lambda: _look_for_screen(watcher), every)


def _look_for_screen(client: Client) -> Json:
    return look(client, min(MOST_ROWS, shutil.get_terminal_size().lines))


def look(client: Client, rows: int) -> Json:
    """At most so many rows of each kind, however large the site is."""
    occupancy = look_up(client, "/occupancy", limit=0, users=rows)
    jobs: list[Json] = []
    for state in ("unknown", "stopping", "running", "suspended"):
        if room := min(rows, occupancy["totals"]["jobs"]) - len(jobs):
            found = look_up(client, "/jobs", tasks=True, state=state, limit=room, field=_JOB_FIELDS)
            jobs += (job | {"use": look_up(client, f"/jobs/{job['id']}/use")} for job in found if job["node"])
    queue = look_up(client, "/queue", limit=rows)
    site = {key: occupancy[key] for key in ("totals", "users", "user_count")}
    return {"at": queue["at"], **site, "jobs": jobs, "queue": queue, "troubles": client.server()["troubles"]}


def _measured(client: Client) -> Json:
    """The server measures only while somebody looks, and a rate takes it two measurements."""
    deadline = time.monotonic() + MEASURING_TAKES
    while True:
        view = look(client, ROWS_PRINTED)
        running = (job for job in view["jobs"] if job["state"] == "running" and job["backend"] == "local")
        if all(job["use"]["at"] for job in running) or time.monotonic() > deadline:
            return view
        time.sleep(LOOK_EVERY)
