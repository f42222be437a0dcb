"""`dibs service`."""

import sys
import time
from typing import Any

import click

from dibs.cli.jobs.following import copy_each, log_options, print_logs_in_json
from dibs.cli.jobs.looking import print_events
from dibs.cli.options import TakesANumber, file_name, people_argument, read_text, split_ids, urgency_options
from dibs.cli.output import Json, json_option, notice, print_json, say, some_of
from dibs.cli.services.options import as_options, restart_option, service_options
from dibs.cli.services.output import plan_lines, print_service, print_services, service_line
from dibs.cli.session import connect
from dibs.client import Client, DibsError
from dibs.core.reasons import listing

LOOK_EVERY = 0.2

_name = click.argument("name", metavar="NAME")
_replica = click.argument("replica", metavar="REPLICA")


@click.group()
def service() -> None:
    """Keep worker pools and notebooks running. Someone else's service is OWNER/NAME."""


def _report(found: Json, as_json: bool, *lines: str) -> None:
    if as_json:
        print_json(found)
    notice("\n".join([*found.get("notices", ()), *(lines or [service_line(found)])]))


def _report_declared(found: Json, as_json: bool) -> None:
    hint = [f"`dibs service open {found['name']}` lets you in."] if found["url"] else []
    _report(found, as_json, service_line(found), *hint)


@service.command(options_metavar="")
@click.argument("name", metavar="NAME [FLAGS] --")
@service_options
@json_option
def start(name: str, command: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Start a service. With no command or app, start a stopped one again as it was."""
    _report_declared(connect().start_service(name, command, **as_options(flags)), as_json)


@service.command(options_metavar="")
@click.argument("name", metavar="NAME [FLAGS] --")
@service_options
@restart_option
@urgency_options
@json_option
def update(name: str, command: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Change what is named. A new command or size rolls the replicas over, idle ones first."""
    _report(connect().update_service(name, command, **as_options(flags)), as_json)


@service.command()
@click.argument("file")
@restart_option
@urgency_options
@json_option
def apply(file: str, as_json: bool, **how: Any) -> None:
    """Start the service in FILE, or make the running one match it."""
    _report_declared(connect().apply_service(read_text(file), file_name=file_name(file), **how), as_json)


@service.command("list")
@click.option("-a", "--all", "stopped_too", is_flag=True, help="Stopped services too.")
@json_option
def list_services(stopped_too: bool, as_json: bool) -> None:
    """List your services, and those that are shared with you."""
    found = connect().services(all=stopped_too)
    if as_json:
        print_json(found)
    elif found:
        print_services(found)
    else:
        notice("No service is running. Try: dibs service start pool --replicas 2 -- python worker.py")


@service.command()
@_name
@json_option
def show(name: str, as_json: bool) -> None:
    """Show each replica, busy or idle, and what the service is waiting for."""
    (print_json if as_json else print_service)(connect().service(name))


@service.command(cls=TakesANumber)
@_name
@click.argument("replicas", metavar="N")
@click.option(
    "--remove", metavar="REPLICA", multiple=True, callback=split_ids, help="This one goes first. May be repeated."
)
@click.option("--dry-run", is_flag=True, help="Say who would go and why, and change nothing.")
@urgency_options
@json_option
def scale(name: str, replicas: str, dry_run: bool, as_json: bool, **how: Any) -> None:
    """Set the wanted count, and return at once. A busy replica goes only when its task ends."""
    found = connect().scale_service(name, replicas, dry_run=dry_run, **how)
    lines = plan_lines(found["plan"], dry_run=dry_run)
    if not dry_run:
        _report(found, as_json, *lines, service_line(found))
    elif as_json:
        print_json(found)
    else:
        say("\n".join([*lines, "Nothing was changed."] if lines else ["No replica would go or start."]))


@service.command()
@_name
@urgency_options
@json_option
def stop(name: str, as_json: bool, **how: Any) -> None:
    """Stop it. A busy replica first finishes its task."""
    _report(connect().stop_service(name, **how), as_json)


@service.command(cls=TakesANumber)
@_name
@click.argument("demand", metavar="N")
@json_option
def demand(name: str, demand: str, as_json: bool) -> None:
    """Tell an autoscaling service how much work there is, such as the depth of its queue."""
    _report(connect().push_demand(name, demand), as_json)


@service.command()
@_name
@_replica
@json_option
def protect(name: str, replica: str, as_json: bool) -> None:
    """Keep a replica as if it were busy, until `unprotect`."""
    _report(connect().mark_replica(name, replica, protected=True), as_json, f"Replica {replica} is protected.")


@service.command()
@_name
@_replica
@json_option
def unprotect(name: str, replica: str, as_json: bool) -> None:
    """Let a replica go like any other."""
    _report(connect().mark_replica(name, replica, protected=False), as_json, f"Replica {replica} is not protected.")


@service.command(cls=TakesANumber)
@_name
@_replica
@click.argument("cost", metavar="N")
@json_option
def cost(name: str, replica: str, cost: str, as_json: bool) -> None:
    """Set the cost of removing a replica. Among idle ones, the lowest go first."""
    _report(connect().mark_replica(name, replica, cost=cost), as_json, f"Removing replica {replica} costs {cost}.")


@service.command()
@_name
@people_argument
@json_option
def share(name: str, people: tuple[str, ...], as_json: bool) -> None:
    """Let these people in through the proxy."""
    found = connect().share_service(name, people)
    warning = f"What they do in it runs as {found['owner']}."
    _report(found, as_json, f"{name} is shared with {listing(found['shared_with'])}. {warning}")


@service.command()
@_name
@people_argument
@json_option
def unshare(name: str, people: tuple[str, ...], as_json: bool) -> None:
    """Shut these people out again."""
    found = connect().unshare_service(name, people)
    _report(found, as_json, f"{name} is now shared with {listing(found['shared_with']) or 'nobody'}.")


@service.command("open")
@_name
@click.option("--wait", is_flag=True, help="First wait until a replica is up.")
@json_option
def open_service(name: str, wait: bool, as_json: bool) -> None:
    """Print a link that signs your browser in to it. It works once, within five minutes."""
    client = connect()
    found, told = client.service(name), None
    while wait and found["state"] == "pending":
        if found["reason"]["code"] != told:
            told = found["reason"]["code"]
            notice(service_line(found))
        time.sleep(LOOK_EVERY)
        found = client.service(name)
    if found["state"] == "stopped":
        way_back = f"{found['owner']} can start it again with `dibs service start {found['name']}`."
        raise DibsError("wrong_state", f"{service_line(found)} {way_back}")
    url = client.service_link(name)
    if found["state"] != "running":
        notice(f"{service_line(found)} The page opens when it is up.")
    if as_json:
        print_json({"url": url})
    else:
        say(url)


@service.command()
@_name
@log_options
def logs(name: str, as_json: bool, **which: Any) -> None:
    """Print each replica's output in turn. `dibs logs REPLICA` prints one's."""
    client = connect()
    replicas = _latest_replicas(client, client.service(name))
    if which["follow"] and len(replicas) > 1:
        ids = some_of([each["id"] for each in replicas])
        raise DibsError("invalid", f"It has several replicas: {ids}. Follow one with `dibs logs -f REPLICA`.")
    if as_json:
        print_logs_in_json(client, replicas, **which)
    else:
        copy_each(client, replicas, sys.stdout, titled=len(replicas) > 1, **which)


def _latest_replicas(client: Client, found: Json) -> list[Json]:
    """Where none is left, the last that there was."""
    if found["replicas"]:
        return list(found["replicas"])
    timeline = client.service_events(f"{found['owner']}/{found['name']}")
    ids = [event["job"] for event in timeline if "_" in event["job"]]
    if len(set(ids)) > 1:
        notice(f"No replica is left, so this is the last, {ids[-1]}. `dibs service events` names the others.")
    return list(client.jobs(ids[-1:]))


@service.command()
@_name
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the latest N. Default: 1000.")
@json_option
def events(name: str, limit: int | None, as_json: bool) -> None:
    """Show the timeline of the service and its replicas."""
    print_events(connect().service_events(name, limit=limit), as_json)
