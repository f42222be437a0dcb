"""Asking the back ends that a job could go to whether its program can start there."""

from dibs.backends.contract import Program
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName, Request
from dibs.server.engine import Engine


async def check_program(
    engine: Engine, user: str, request: Request, program: Program, *, command_may_appear: bool
) -> list[str]:
    """Returns what its owner should be told. Of several servers, one speaks for all."""
    fleet, notices = engine.fleet, list[str]()
    clusters, servers = clusters_for(engine, request), _servers_for(engine, request)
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


def clusters_for(engine: Engine, request: Request) -> list[BackendName]:
    if not (clusters := list(engine.fleet.own.clusters)):
        return []
    able = {spec.backend for spec in engine.state.specs() if spec.could_ever_hold(request)}
    return [cluster for cluster in clusters if cluster in able]


def _servers_for(engine: Engine, request: Request) -> list[str]:
    return [name for name in engine.fleet.controllers if _could_hold(engine, name, request)]


def _could_hold(engine: Engine, name: str, request: Request) -> bool:
    return name in engine.state.nodes and engine.state.nodes[name].spec.could_ever_hold(request)
