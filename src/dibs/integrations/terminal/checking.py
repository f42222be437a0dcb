"""Refuses a job that could not be attached, before it is submitted."""

import os
from collections.abc import Sequence
from pathlib import Path

from dibs.client import Client, DibsError
from dibs.client.client import socket_url
from dibs.core.reasons import listing
from dibs.core.resources import CONTROL_PLANE
from dibs.home import Home
from dibs.integrations.terminal.attachment import Json


def check_request(options: Json, *, tty: bool) -> None:
    if tty and not os.isatty(0):
        raise DibsError("invalid", "An interactive job needs a terminal, and standard input is not one.")
    if options.get("array"):
        raise DibsError("unsupported", "An interactive job is a single one, so it cannot be an array.")
    if options.get("app"):
        raise DibsError("unsupported", "An interactive job cannot be an app. Give the app's command after --.")


def check_place(client: Client, rehearsal: Json) -> None:
    if rehearsal["nodes"] > 1:
        raise DibsError("unsupported", "An interactive job runs on one node, so it cannot be a gang.")
    server = client.server()
    if not _is_on_this_machine(server):
        message = f"An interactive job needs its server on this machine. Log in to {server['name']}, and run it there."
        raise DibsError("unsupported", message)
    nodes = [node for node in client.nodes() if _is_open(node, rehearsal)]
    if any(node["name"] != server["name"] for node in nodes) or (server["role"] == "control" and not nodes):
        message = "An interactive job runs only on the server's own machine, and this one could start elsewhere."
        raise DibsError("unsupported", message + _pools_to_choose(client.nodes(), server))


def _is_on_this_machine(server: Json) -> bool:
    """Whatever address it was reached by, the socket in its home then leads to the same process."""
    try:
        with Client(socket_url(Home(Path(server["home"])).socket)) as local:
            found = local.server()
    except DibsError:
        return False
    return all(found[key] == server[key] for key in ("pid", "started"))


def _is_open(node: Json, rehearsal: Json) -> bool:
    if rehearsal["housekeeping"]:
        return bool(node["role"] != "execution")
    in_pool = not rehearsal["pools"] or not set(rehearsal["pools"]).isdisjoint(node["pools"])
    return in_pool and node["role"] != "control" and rehearsal["node_type"] in (None, node["node_type"])


def _pools_to_choose(nodes: Sequence[Json], server: Json) -> str:
    if server["role"] == "control":
        return " This server runs no jobs itself."
    here = {pool for node in nodes if node["name"] == server["name"] for pool in node["pools"]}
    elsewhere = {pool for node in nodes if node["name"] != server["name"] for pool in node["pools"]}
    if pools := sorted(here - elsewhere - {CONTROL_PLANE}):
        return f" Keep it to the pool {listing(pools, word='or')}, with no fallback."
    return f" Ask an administrator for a pool that has only {server['name']}."
