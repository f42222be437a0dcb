"""`dibs server`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dibs.cli.options import together
from dibs.cli.output import Json, json_option, moment, notice, print_fields, print_json
from dibs.cli.session import ForNoUser, connect
from dibs.client import Client, DibsError, personal
from dibs.client.client import socket_url
from dibs.core.reasons import listing
from dibs.home import Home, is_root

_server_options: Callable[[Any], Any] = together(
    click.option("--cpu", metavar="N", help="Offer exactly this many CPUs. Default: detected."),
    click.option("--memory", metavar="SIZE", help="Offer exactly this much memory. Default: detected."),
    click.option("--gpu", metavar="N", help="Offer exactly this many GPUs. Default: detected."),
    click.option("--gpu-model", metavar="MODEL", help="The model of the GPUs declared with --gpu."),
    click.option("--node-type", metavar="NAME", help="The kind of node that this is, for profiles. Default: its name."),
    click.option("--label", metavar="KEY=VALUE", multiple=True, help="A label of this node. May be repeated."),
    click.option("--shared", is_flag=True, default=None, help="As root: run everyone's jobs, each as its submitter."),
    click.option("--listen", metavar="[HOST:]PORT", help="The API and pages over TCP. Default: loopback."),
    click.option("--proxy-listen", metavar="[HOST:]PORT", help="For visitors to services. Default: loopback."),
    click.option("--proxy-url", metavar="URL", help="Services get subdomains of this. Default: http://localhost:PORT."),
    click.option("--no-cgroups", is_flag=True, default=None, help="Leave cgroups alone, and enforce less."),
    click.option("--kubernetes", metavar="KUBECONFIG|in-cluster", help="Run work on this Kubernetes cluster."),
    click.option("--namespace", metavar="NAME", help="The Kubernetes namespace of pods. Default: the kubeconfig's."),
    click.option("--nomad", metavar="URL", help="Run work on this Nomad cluster. NOMAD_TOKEN is read."),
    click.option("--role", metavar="control|hybrid", help="Hybrid runs jobs itself. Default: control, with a cluster."),
    click.option("--name", metavar="NAME", help="Of this server and its node. Default: after the machine."),
    click.option(
        "--database", metavar="URL", help="Keep the site in PostgreSQL. Default: DIBS_DATABASE, or as before."
    ),
    click.option(
        "--peer-listen", metavar="[HOST:]PORT", help="For the site's other servers. Default: the host of --listen."
    ),
    click.option("--site-url", metavar="URL", help="Where replicas on a cluster reach the API. Default: each server."),
    click.option("--pages-url", metavar="URL", help="Where browsers reach the pages. Default: at --listen."),
    click.option("--oidc-issuer", metavar="URL", help="Let people sign in to the pages with this OpenID provider."),
    click.option("--oidc-client-id", metavar="ID", help="The id under which the provider knows this site."),
    click.option(
        "--oidc-client-secret-file", metavar="FILE", help="Its secret. Default: DIBS_OIDC_CLIENT_SECRET, or as before."
    ),
    click.option("--oidc-scopes", metavar="SCOPES", help="What to ask the provider for. Default: email,profile."),
    json_option,
)


def _given(flags: Json) -> dict[str, object]:
    flags = {**flags, "label": list(flags["label"]) or None}
    if (database := flags.pop("database")) is not None:
        os.environ["DIBS_DATABASE"] = database  # It may hold a password, which other users could see in arguments.
    if flags["kubernetes"] not in (None, "in-cluster"):
        flags["kubernetes"] = str(Path(flags["kubernetes"]).expanduser().absolute())
    if secret_file := flags["oidc_client_secret_file"]:
        flags["oidc_client_secret_file"] = str(Path(secret_file).expanduser().absolute())
    return {name: value for name, value in flags.items() if value is not None}


def _about_sharing(home: Home, flags: Json) -> list[str]:
    asked = flags["shared"]
    if not is_root():
        if flags["kubernetes"] or flags["nomad"]:
            return []
        warning = "Only root can run jobs as other users, so this server will run only your own, in spite of --shared."
        return [warning] if asked and not home.is_shared else []
    if asked:
        return list(home.sharing_warnings())
    return ["This home has been shared, so the server is too.", *home.sharing_warnings()] if home.is_shared else []


def _announce(view: Json, warnings: list[str], as_json: bool) -> None:
    notice("\n".join([f"Serving {view['home']} as process {view['pid']}, at {view['url']}.", *warnings]))
    if as_json:
        print_json(view)


@click.group()
def server() -> None:
    """Run, start, stop or ask after the server in DIBS_HOME."""


@server.command(cls=ForNoUser)
@_server_options
def run(as_json: bool, **flags: Any) -> None:
    """Run the server in the foreground."""
    from dibs.server.main import serve

    home = Home.from_environment(to_share=flags["shared"])
    home.create(to_share=flags["shared"])
    warnings = _about_sharing(home, flags)  # Now, while we can still see all that root can.
    serve(home, _given(flags), lambda view, not_enforced: _announce(view, warnings + not_enforced, as_json))


@server.command(cls=ForNoUser)
@_server_options
def start(as_json: bool, **flags: Any) -> None:
    """Start the server in the background."""
    home, given = Home.from_environment(to_share=flags["shared"]), _given(flags)
    left_out = {name: value for name, value in personal.last_flags(home).items() if name not in (*given, "shared")}
    started = personal.start(home, given)
    if started and left_out:
        notice(f"Its last start had {' '.join(personal.as_arguments(left_out))}, and this one does not.")
    if not started and given and given | ({"shared": True} if home.is_shared else {}) != personal.last_flags(home):
        raise DibsError(
            "already_running", "A server is already running, with other flags. Run `dibs server stop` first."
        )
    if not started:
        notice("The server was already running.")
    client = Client(socket_url(home.socket))
    view = client.server()
    own = [node for node in client.nodes() if node["name"] == view["name"]] if view["leader"] else []
    not_enforced = [gap for node in own if view["role"] == "hybrid" for gap in node["not_enforced"]]
    _announce(view, _about_sharing(home, flags) + not_enforced + view["troubles"], as_json)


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
        personal.until_stopped(home, view["pid"])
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
    fields |= {
        "Proxy": view["proxy_url"],
        "Started": moment(view["started"]),
        "Name": view["name"],
        "Role": view["role"],
    }
    if view["servers"] != [view["name"]]:
        fields |= {"Leader": view["leader"] or "none", "Servers": listing(view["servers"]) or None}
    print_fields(fields)
    for trouble in view["troubles"]:
        notice(trouble)
