"""`dibs server`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from dibs.cli.options import together
from dibs.cli.output import Json, json_option, moment, notice, print_fields, print_json
from dibs.cli.session import connect
from dibs.client import Client, DibsError, personal
from dibs.home import Home

_server_options: Callable[[Any], Any] = together(
    click.option("--cpu", metavar="N", help="Offer exactly this many CPUs. Default: detected."),
    click.option("--memory", metavar="SIZE", help="Offer exactly this much memory. Default: detected."),
    click.option("--gpu", metavar="N", help="Offer exactly this many GPUs. Default: detected."),
    click.option("--gpu-model", metavar="MODEL", help="The model of the GPUs declared with --gpu."),
    click.option("--listen", metavar="[HOST:]PORT", help="For TCP, which needs the token. Default: loopback."),
    click.option("--no-cgroups", is_flag=True, default=None, help="Leave cgroups alone, and enforce less."),
    json_option,
)


def _given(flags: Json) -> dict[str, object]:
    return {name: value for name, value in flags.items() if value is not None}


def _announce(view: Json, not_enforced: list[str], as_json: bool) -> None:
    notice("\n".join([f"Serving {view['home']} as process {view['pid']}, at {view['url']}.", *not_enforced]))
    if as_json:
        print_json(view)


@click.group()
def server() -> None:
    """Run, start, stop or ask after the server in DIBS_HOME."""


@server.command()
@_server_options
def run(as_json: bool, **flags: Any) -> None:
    """Run the server in the foreground."""
    from dibs.server.main import serve

    serve(Home.from_environment(), _given(flags), lambda view, not_enforced: _announce(view, not_enforced, as_json))


@server.command()
@_server_options
def start(as_json: bool, **flags: Any) -> None:
    """Start the server in the background."""
    home, given = Home.from_environment(), _given(flags)
    started = personal.start(home, given)
    if not started and given and given != personal.last_flags(home):
        raise DibsError(
            "already_running", "A server is already running, with other flags. Run `dibs server stop` first."
        )
    if not started:
        notice("The server was already running.")
    client = Client(f"unix:{quote(os.fsencode(home.socket))}")
    _announce(client.server(), [gap for node in client.nodes() for gap in node["not_enforced"]], as_json)


@server.command()
@json_option
def stop(as_json: bool) -> None:
    """Stop the server. Running jobs go on, and the next server adopts them."""
    home = Home.from_environment()
    try:
        view = connect(start_server=False).stop_server()
    except DibsError as error:
        if error.code != "not_running":
            raise
        notice(f"No server is running in {home.path}.")
        if as_json:
            print_json(None)
        return
    if Path(view["home"]).resolve() == home.path.resolve():
        personal.until_stopped(home)
    notice("The server has stopped. Any running jobs go on, and the next server adopts them.")
    if as_json:
        print_json(view)


@server.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the server is running, and where."""
    view = connect(start_server=False).server()
    if as_json:
        print_json(view)
        return
    fields = {"Process": view["pid"], "URL": view["url"], "Home": view["home"], "Version": view["version"]}
    print_fields(fields | {"Started": moment(view["started"])})
