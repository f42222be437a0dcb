"""Asking the back ends that a job could go to whether its program can start there."""

from dibs.backends.contract import Program
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName, Request
from dibs.server.writer.loop import Writer


async def check_program(
    writer: Writer, user: str, request: Request, program: Program, *, command_may_appear: bool
) -> list[str]:
    """Returns what its owner should be told. Of several servers, one speaks for all."""
    fleet, notices = writer.fleet, list[str]()
    clusters, servers = clusters_for(writer, request), _servers_for(writer, request)
    for cluster in clusters:
        notices += await fleet.own.check(cluster, user, program, command_may_appear)
    try:
        for name in servers[:1]:
            notices += await fleet.named(name).check(BackendName.LOCAL, user, program, command_may_appear)
    except Refusal as refusal:
        if not clusters:
            raise
        hint = f"That is on {servers[0]}, where it could be placed. To keep it off there, give it --pool or --image."
        raise Refusal(refusal.reason.code, f"{refusal.reason.message} {hint}") from None
    return notices


def clusters_for(writer: Writer, request: Request) -> list[BackendName]:
    if not (clusters := list(writer.fleet.own.clusters)):
        return []
    able = {spec.backend for spec in writer.state.specs() if spec.could_ever_hold(request)}
    return [cluster for cluster in clusters if cluster in able]


def _servers_for(writer: Writer, request: Request) -> list[str]:
    return [name for name in writer.fleet.controllers if _could_hold(writer, name, request)]


def _could_hold(writer: Writer, name: str, request: Request) -> bool:
    return name in writer.state.nodes and writer.state.nodes[name].spec.could_ever_hold(request)
