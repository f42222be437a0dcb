"""Nodes: what each offers and holds, and draining one."""

from typing_extensions import TypedDict

from dibs.core.reasons import Refusal
from dibs.core.scaling.draining import awaited, node_named
from dibs.core.scaling.events import DrainNode, ResumeNode
from dibs.core.state import Node, State
from dibs.core.units import as_number
from dibs.documents.views import ReasonView, ResourcesView, reason_view, resources_view
from dibs.server.access import Caller
from dibs.server.batch import Batch
from dibs.server.engine import Engine


class GpuView(TypedDict):
    index: int
    model: str | None
    used: float


class AwaitedView(TypedDict):
    id: str
    name: str
    user: str
    reason: ReasonView


class DrainView(TypedDict):
    by: str
    since: float
    deadline: float | None
    note: str | None
    waiting_for: list[AwaitedView]


class NodeView(TypedDict):
    """`state` is ready, draining, drained or unreachable."""

    name: str
    state: str
    drain: DrainView | None
    controller: str
    pool: str
    node_type: str
    labels: dict[str, str]
    capacity: ResourcesView
    used: ResourcesView
    free: ResourcesView
    gpus: list[GpuView]
    jobs: int
    held_for: list[str]
    derivation: list[str]
    enforcement: dict[str, str]
    not_enforced: list[str]


async def change_drain(engine: Engine, caller: Caller, event: DrainNode | ResumeNode) -> NodeView:
    def operation(batch: Batch) -> None:
        node = node_named(batch.state, event.node)
        pool = batch.state.policy.pools.get(node.spec.pool)
        if not (caller.is_admin or (pool and caller.user in pool.admins)):
            who = f"an administrator of the site or of pool {node.spec.pool}"
            raise Refusal("forbidden", f"Only {who} may drain or resume {event.node}, and {caller.user} is not one.")
        if isinstance(event, DrainNode):
            batch.send(event)
            batch.audit(caller, "node.drain", event.node, deadline=event.deadline)
        elif node.drain:
            batch.send(event)
            batch.audit(caller, "node.resume", event.node)

    await engine.change(operation)
    return node_view(engine, engine.state.nodes[event.node])


def _state_of(node: Node) -> str:
    if not node.reachable:
        return "unreachable"
    return "ready" if node.drain is None else "draining" if node.tenants else "drained"


def _drain_view(state: State, node: Node) -> DrainView | None:
    if (drain := node.drain) is None:
        return None
    waiting_for: list[AwaitedView] = [
        {"id": str(job.id), "name": job.terms.name, "user": job.user, "reason": reason_view(awaited(state, job))}
        for _, job in sorted(node.tenants.items())
    ]
    return {
        "by": drain.by,
        "since": drain.since,
        "deadline": drain.deadline,
        "note": drain.note,
        "waiting_for": waiting_for,
    }


def node_view(engine: Engine, node: Node) -> NodeView:
    spec, used = node.spec, engine.state.ledger.on_node(node.spec.name)
    facts = engine.backend.facts(spec.name)
    return {
        "name": spec.name,
        "state": _state_of(node),
        "drain": _drain_view(engine.state, node),
        "controller": spec.controller,
        "pool": spec.pool,
        "node_type": spec.type,
        "labels": dict(spec.labels),
        "capacity": resources_view(spec.capacity.total),
        "used": resources_view(used.total),
        "free": resources_view(node.free.total),
        "gpus": [
            {"index": index, "model": model, "used": as_number(used.on_device(index))} for index, model in spec.gpus
        ],
        "jobs": len(node.tenants),
        "held_for": [str(job_id) for job_id in node.holders],
        "derivation": facts.derivation,
        "enforcement": facts.enforcement,
        "not_enforced": facts.not_enforced,
    }
