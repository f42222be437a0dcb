"""`dibs open`."""

import os
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from dibs.cli.output import json_option, notice, print_json, say
from dibs.cli.session import connect

PEOPLE = range(1000, 60_000)  # User ids.


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@json_option
def open(no_browser: bool, as_json: bool) -> None:
    """Sign your browser in to the pages. The link works once, within five minutes."""
    url = connect().pages_link()
    if as_json:
        print_json({"url": url})
        return
    say(url)
    if sys.stdout.isatty() and (no_browser or not _may_start_a_browser() or not webbrowser.open(url)):
        notice("Open this link in a browser. It works once, within five minutes.")


def _may_start_a_browser() -> bool:
    """The link would be among its arguments, where anyone else who is on the machine could read it first."""
    owners = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            owners.add(process.stat().st_uid)
    has_screen = not os.environ.keys().isdisjoint({"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"})
    return has_screen and not any(uid in PEOPLE for uid in owners - {os.getuid()})
