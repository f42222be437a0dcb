"""`dibs nodes` and `dibs node`."""

from collections.abc import Iterator
from typing import Any

import click

from dibs.cli.options import urgency_options
from dibs.cli.output import Json, json_option, moment, notice, print_json, print_table, resources_text, say
from dibs.cli.session import connect
from dibs.client import DibsError
from dibs.core.reasons import listing, suggestion_among
from dibs.core.text.units import format_bytes

NODES_IN_FULL = 3


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
def nodes(names: tuple[str, ...], as_json: bool) -> None:
    """Show what each node offers. Of those named, or of a few: how that was reached, and what is enforced."""
    client = connect()
    found = client.nodes()
    known = [node["name"] for node in found]
    if missing := next((name for name in names if name not in known), None):
        raise DibsError(
            "unknown_node", f"There is no node called {missing}. {suggestion_among(missing, known, 'nodes')}"
        )
    found = [node for node in found if node["name"] in names or not names]
    if as_json:
        print_json(found)
        return
    heads = ["NODE", "ROLE", "POOLS", "TYPE", "STATE", "CPU FREE", "MEMORY FREE", "GPU FREE", "SLOTS", "USED", "LEFT"]
    print_table([*heads, "RUNS", "CONTROLS", "HELD FOR"], map(_node_row, found))
    in_full = bool(names) or len(found) <= NODES_IN_FULL
    for node in found:
        if lines := [*filter(None, [node["note"]]), *_drain_lines(node), *(_details(node) if in_full else ())]:
            say("\n  ".join([f"\n{node['name']}", *lines]))
    if not in_full:
        notice("`dibs nodes NAME` says more about one.")
    for trouble in client.server()["troubles"]:
        notice(trouble)


def _node_row(node: Json) -> list[object]:
    free, capacity = node["free"], node["capacity"]
    return [
        node["name"],
        node["role"],
        ",".join(node["pools"]),
        node["node_type"] if node["node_type"] != node["name"] else None,
        node["state"],
        f"{max(0, free['cpu'])} of {capacity['cpu']}",
        f"{format_bytes(max(0, free['memory']))} of {format_bytes(capacity['memory'])}",
        f"{max(0, free['gpu'])} of {capacity['gpu']}" if capacity["gpu"] else None,
        node["slots"],
        node["slots_used"],
        f"{node['percent_remaining']:g}%",
        node["jobs"],
        node["controlled"] if node["role"] != "execution" else None,
        listing(node["held_for"]) or None,
    ]


def _details(node: Json) -> Iterator[str]:
    yield from (f"Label {key}={value}" for key, value in node["labels"].items())
    yield from node["derivation"]
    if any(node["others"].values()):
        yield f"Work that is not Dibs's has {resources_text({'resources': node['others'], 'gpu_model': None})}."
    yield from (
        f"GPU {gpu['index']}: {gpu['model'] or 'no model given'}, {gpu['used']} in use." for gpu in node["gpus"]
    )
    if node["role"] == "control":
        yield "It runs only housekeeping."
        return
    yield from (f"Enforcing {what}: {how}" for what, how in node["enforcement"].items())
    yield from node["not_enforced"]


def _drain_lines(node: Json) -> list[str]:
    if (drain := node["drain"]) is None:
        return []
    began = (
        f"{drain['by']} began to drain it at {moment(drain['since'])}{': ' + drain['note'] if drain['note'] else '.'}"
    )
    if not drain["waiting_for"]:
        return [began, f"It is empty, and stays so until `dibs node resume {node['name']}`."]
    waits = [
        f"Waiting for {each['id']} ({each['name']}, {each['user']}). {each['reason']['message']}"
        + (f" That is by {moment(ends)}." if (ends := each["reason"]["details"].get("ends_by")) else "")
        for each in drain["waiting_for"]
    ]
    deadline = moment(drain["deadline"])
    ending = f"What is left at {deadline} is requeued." if deadline else "There is no deadline: nothing is interrupted."
    return [began, *waits, ending]


@click.group()
def node() -> None:
    """Empty a node for maintenance, and give it back."""


@node.command()
@click.argument("name")
@urgency_options
@click.option("--note", metavar="TEXT", help="Why, for those who look at `dibs nodes`.")
@json_option
def drain(name: str, as_json: bool, **how: Any) -> None:
    """Start nothing new on it. Jobs run on, and replicas move when they are idle; at a deadline, all are requeued."""
    found = connect().drain_node(name, **how)
    if as_json:
        print_json(found)
    notice("\n".join([f"{name} is {found['state']}.", *_drain_lines(found)[1:]]))


@node.command()
@click.argument("name")
@json_option
def resume(name: str, as_json: bool) -> None:
    """Let work start on it again."""
    found = connect().resume_node(name)
    if as_json:
        print_json(found)
    notice(f"{name} is {found['state']}.")


@node.command()
@click.argument("name")
@json_option
def forget(name: str, as_json: bool) -> None:
    """Give up on a server that will not come back. The jobs that it was running itself fail."""
    connect().forget_node(name)
    if as_json:
        print_json({"name": name})
    notice(f"{name} is forgotten. If its process has died, end by hand what it was running.")
