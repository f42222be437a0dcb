"""Nodes as the API shows them: what each offers and holds."""

from typing_extensions import TypedDict

from dibs.core.nodes.control import slots_of
from dibs.core.nodes.draining import awaited
from dibs.core.nodes.model import Node
from dibs.core.nodes.spec import NodeSpec, Role
from dibs.core.resources import BackendName
from dibs.core.state.model import State
from dibs.core.text.units import as_number
from dibs.documents.jobs.views import ReasonView, ResourcesView, reason_view, resources_view
from dibs.server.writer.loop import Writer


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
    """`state` is ready, draining, drained, closed or unreachable; `note` says why it is one of the last two.

    `others` is what work that is not ours has taken. `jobs` run on it, and `controlled` are watched by it.
    """

    name: str
    state: str
    drain: DrainView | None
    note: str | None
    role: Role
    backend: BackendName
    pools: list[str]
    node_type: str
    labels: dict[str, str]
    capacity: ResourcesView
    used: ResourcesView
    free: ResourcesView
    gpus: list[GpuView]
    others: ResourcesView
    slots: int
    slots_used: int
    percent_remaining: float
    jobs: int
    controlled: int
    held_for: list[str]
    derivation: list[str]
    enforcement: dict[str, str]
    not_enforced: list[str]


def state_of(node: Node) -> str:
    if not node.reachable:
        return "unreachable"
    if node.drain is None:
        return "closed" if node.spec.closed else "ready"
    return "draining" if node.tenants or node.controlled else "drained"


def _slots_derivation(state: State, spec: NodeSpec) -> str:
    control = state.policy.control
    return (
        f"Slots: its CPUs give {control.by_cpu(spec.cpu)} and its memory {control.by_memory(spec.memory)}; "
        f"with an adjustment of {float(control.adjustment):g}, that is {spec.slots}."
    )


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


def node_view(writer: Writer, node: Node) -> NodeView:
    spec, used = node.spec, writer.state.ledger.on_node(node.spec.name)
    facts, slots = writer.fleet.facts(spec.name), slots_of(writer.state, node)
    return {
        "name": spec.name,
        "state": state_of(node),
        "drain": _drain_view(writer.state, node),
        "note": spec.closed if node.reachable else node.why_lost,
        "role": spec.role,
        "backend": spec.backend,
        "pools": list(spec.pools),
        "node_type": spec.type,
        "labels": dict(spec.labels),
        "capacity": resources_view(spec.capacity.total),
        "used": resources_view(used.total),
        "free": resources_view(node.free.total),
        "gpus": [
            {"index": index, "model": model, "used": as_number(used.on_device(index))} for index, model in spec.gpus
        ],
        "others": resources_view(spec.others.total),
        "slots": slots.total,
        "slots_used": slots.used,
        "percent_remaining": slots.percent_remaining,
        "jobs": len(node.tenants),
        "controlled": len(node.controlled),
        "held_for": [str(job_id) for job_id in node.holders],
        "derivation": [*facts.derivation, _slots_derivation(writer.state, spec)] if spec.cpu else facts.derivation,
        "enforcement": facts.enforcement,
        "not_enforced": facts.not_enforced,
    }
