"""`dibs nodes` and `dibs node`."""

from typing import Any

import click

from dibs.cli.options import urgency_options
from dibs.cli.output import Json, json_option, moment, notice, print_json, print_table, say
from dibs.cli.session import connect
from dibs.core.reasons import listing
from dibs.core.units import format_bytes


@click.command()
@json_option
def nodes(as_json: bool) -> None:
    """Show what each node offers, how that was reached, and what is enforced."""
    found = connect().nodes()
    if as_json:
        print_json(found)
        return
    heads = ["NODE", "POOL", "TYPE", "STATE", "CPU FREE", "MEMORY FREE", "GPU FREE", "JOBS", "HELD FOR"]
    print_table(heads, map(_node_row, found))
    for node in found:
        gpus = [
            f"GPU {gpu['index']}: {gpu['model'] or 'no model given'}, {gpu['used']} in use." for gpu in node["gpus"]
        ]
        enforced = [f"Enforcing {what}: {how}" for what, how in node["enforcement"].items()]
        labels = [f"Label {key}={value}" for key, value in node["labels"].items()]
        say(
            "\n  ".join(
                [
                    f"\n{node['name']}",
                    *_drain_lines(node),
                    *labels,
                    *node["derivation"],
                    *gpus,
                    *enforced,
                    *node["not_enforced"],
                ]
            )
        )


def _node_row(node: Json) -> list[object]:
    free, capacity = node["free"], node["capacity"]
    return [
        node["name"],
        node["pool"],
        node["node_type"],
        node["state"],
        f"{free['cpu']} of {capacity['cpu']}",
        f"{format_bytes(max(0, free['memory']))} of {format_bytes(capacity['memory'])}",
        f"{free['gpu']} of {capacity['gpu']}" if capacity["gpu"] else None,
        node["jobs"],
        listing(node["held_for"]) or None,
    ]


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
