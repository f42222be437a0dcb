"""`dibs profiles`. What needs no live data is worked out here, with no server."""

from collections.abc import Iterable
from typing import Any

import click

from dibs.cli.options import file_name, read_text
from dibs.cli.output import Json, json_option, notice, print_json, print_table
from dibs.cli.session import connect
from dibs.core.text.decoding import LARGEST_RECORD
from dibs.core.text.units import format_bytes


@click.group()
def profiles() -> None:
    """List named sizes, or make them from nodes."""


@profiles.command("list")
@json_option
def list_profiles(as_json: bool) -> None:
    """List the profiles that are open to you, as they come out on today's nodes."""
    found = connect().profiles()
    if as_json:
        print_json(found)
    elif found:
        print_table(["NAME", "CPU", "MEMORY", "GPU", "NODE", "IMAGES", "DESCRIPTION"], map(_row, found))
        _tell(f"{each['name']} cannot be had now. {text}" for each in found for text in each["notices"])
    else:
        notice("No profile is open to you. `dibs profiles generate` writes some for the policy.")


def _row(profile: Json) -> list[object]:
    resources, limits = profile["resources"], profile["limits"]
    cpu = dict.fromkeys(str(each["cpu"]) for each in (resources, limits) if each["cpu"])
    memory = dict.fromkeys(format_bytes(each["memory"]) for each in (resources, limits) if each["memory"])
    part = "all of" if profile["dedicated"] else profile["share"] and f"1/{profile['share']} of"
    node = f"{part} {profile['node_type'] or 'a node'}" if part else profile["node_type"]
    images = [each["name"] if len(profile["images"]) > 1 else each["image"] for each in profile["images"]]
    title = profile["display_name"] if profile["display_name"] != profile["name"] else ""
    return [
        profile["name"] + (" (default)" if profile["default"] else ""),
        " to ".join(cpu) or None,
        " to ".join(memory) or None,
        resources["gpu"] or None,
        node,
        ", ".join([*images, "your own"] if profile["free_image"] else images) or None,
        ": ".join(filter(None, [title, " ".join(profile["description"].split())])),
    ]


@profiles.command()
@click.argument("file", required=False)
@click.option("--pods", metavar="FILE", help="From `kubectl get pods -A -o json`, for the overhead.")
@click.option("--cpu", metavar="N", help="The cores that one node has for jobs.")
@click.option("--memory", metavar="SIZE", help="The memory that one node has for jobs.")
@click.option("--gpu", metavar="N", help="The GPUs that one node has.")
@click.option("--node-type", metavar="TYPE", help="Pick one type, or name one that has no name.")
@click.option("--shares", metavar="N,N,...", help="The n of each 1/n. Default: 1,2,4,8.")
@click.option("--margin", metavar="PART", help="Kept back, such as 5% or 0. Default: 2%, up to 1 CPU and 2Gi.")
@click.option("--dedicated", is_flag=True, help="Make whole-node profiles, which share a node with nobody.")
@json_option
def generate(file: str | None, pods: str | None, as_json: bool, **flags: Any) -> None:
    """Cut nodes into shares, and print them as a policy's profiles.

    FILE is what `kubectl get nodes,pods -A -o json` prints, or - for stdin. With no FILE and no figures, the shares
    are of the server's nodes, and follow them when they change.
    """
    from dibs.profiles import generating, writing

    if file == pods == "-":
        raise click.UsageError("Only one file can be stdin. Pods that come with the nodes need no --pods.")
    paths = {"nodes": file, "pods": pods}
    texts = {key: read_text(path, LARGEST_RECORD) for key, path in paths.items() if path is not None}
    source = generating.source_from_flags(flags | texts)
    drafts: list[Any]
    if source.is_live:
        drafts = connect().generate_profiles(**flags)
    else:
        drafts = generating.generate(source, file_name(file or ""), file_name(pods or ""))
    _tell(text for draft in drafts for text in draft["notices"])
    if as_json:
        print_json(drafts)
    else:
        click.echo(writing.as_policy(drafts), nl=False)


@profiles.command("import")
@click.argument("file")
@json_option
def import_profiles(file: str, as_json: bool) -> None:
    """Print KubeSpawner's profileList as a policy's profiles.

    FILE is the list itself or Helm values, in YAML or JSON, or - for stdin.
    """
    from dibs.profiles import importing, writing

    imported = importing.import_profiles(read_text(file), file_name(file))
    _tell(imported["notices"])
    if as_json:
        print_json(imported)
    else:
        click.echo(writing.as_policy(imported["profiles"], imported["groups"]), nl=False)


@profiles.command()
@json_option
def export(as_json: bool) -> None:
    """Print the profiles that are open to you as KubeSpawner's profileList.

    A site administrator gets all of them, with allowed_groups.
    """
    from dibs.profiles import writing

    exported = connect().export_profiles()
    _tell(exported["notices"])
    values = {"profileList": exported["profileList"]}
    if as_json:
        print_json(values)
    else:
        click.echo(writing.as_yaml(values), nl=False)


def _tell(notices: Iterable[str]) -> None:
    for text in dict.fromkeys(notices):
        notice(text)
