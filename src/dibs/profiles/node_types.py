"""What each type of node has to share out: by figures, by `kubectl`, or by the nodes that Dibs has."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

from dibs.backends.kubernetes.objects import Node, Pod, requested_by
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.shares import smallest_of
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.core.text.units import format_count

T = TypeVar("T")


class NodeType(NamedTuple):
    name: str | None
    available: Request
    notices: list[str]
    most_jobs: float = math.inf  # On one node, however small they are.
    max_node_share: Fraction = Fraction(1)


def type_from_figures(name: str | None, available: Request) -> NodeType:
    notices = ["No overhead was taken off: the figures are taken to be what a node has for jobs."]
    if name is None:
        notices.append("These profiles may run on any node. Name a node type to keep them to it.")
    return NodeType(name, available, notices)


def live_types(state: State, wanted: str | None) -> list[NodeType]:
    by_type: dict[str, list[NodeSpec]] = defaultdict(list)
    for node in state.specs():
        if node.cpu:
            by_type[node.type].append(node)
    if not by_type:
        raise Refusal("invalid", "No node runs jobs now. Give a node's cpu and memory, or the nodes from kubectl.")
    types = []
    for name, nodes in _picked(by_type, wanted).items():
        available, notices = _smallest(name, [node.capacity.total for node in nodes])
        notices.append(f"{name} has {available.describe()} for jobs now, and its profiles will follow any change.")
        pools = {pool for node in nodes for pool in node.pools if pool in state.policy.open_pools}
        most = max(state.policy.all_pools[pool].max_node_share for pool in pools)
        types.append(NodeType(name, available, notices, max_node_share=most))
    return types


def kubernetes_types(nodes: Sequence[Node], pods: Iterable[Pod], wanted: str | None) -> list[NodeType]:
    nodes, left_out = _that_run_jobs(nodes)
    overhead: dict[str, list[Pod]] = defaultdict(list)
    for pod in {(pod.metadata.namespace, pod.metadata.name): pod for pod in pods}.values():
        overhead[pod.spec.node_name] += [pod] if pod.is_overhead else []

    if wanted and not any(node.type or node.name == wanted for node in nodes):
        notice = f"No node has an instance-type label, so all are taken to be of type {wanted}."
        return [_measured(wanted, nodes, overhead, [*left_out, notice])]
    by_type: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        by_type[node.type or node.name].append(node)
    return [_measured(name, alike, overhead, left_out) for name, alike in _picked(by_type, wanted).items()]


def _that_run_jobs(nodes: Sequence[Node]) -> tuple[Sequence[Node], list[str]]:
    """A control node is not like the others of its type: it has static pods of its own."""
    notices = []
    if silent := [node.name for node in nodes if not all(node.allocatable[:2])]:
        notices.append(f"Left out, with no allocatable cpu and memory: {listing(silent, most=5)}.")
        nodes = [node for node in nodes if all(node.allocatable[:2])]
    if not nodes:
        raise Refusal("invalid", f"No node has a size. {notices[0]}")
    control = [node.name for node in nodes if node.is_kept_for_control]
    if 0 < len(control) < len(nodes):
        notices.append(f"Left out, as kept for the control plane: {listing(control, most=5)}.")
        nodes = [node for node in nodes if not node.is_kept_for_control]
    return nodes, notices


def _measured(name: str, nodes: Sequence[Node], overhead: Mapping[str, list[Pod]], notices: list[str]) -> NodeType:
    """The smallest node, less the highest overhead: on a new node, the daemons may not all have started."""
    allocatable, differences = _smallest(name, [node.allocatable for node in nodes])
    pods = [overhead.get(node.name, []) for node in nodes]
    asked = [requested_by(each) for each in pods]
    taken = Request(max(a.cpu for a in asked), max(a.memory for a in asked), max(a.gpu for a in asked))
    cpu, memory, gpu = (max(0, has - used) for has, used in zip(allocatable[:3], taken[:3], strict=True))
    found = f"{name} ({format_count(len(nodes), 'node')}) has {allocatable.describe()} allocatable"
    if not overhead:
        advice = "`kubectl get nodes,pods -A -o json` has both."
        findings = [f"{found}.", f"No pods were given, so no overhead was taken off. {advice}"]
    elif any(taken[:3]):
        findings = [f"{found}, of which daemon sets and static pods take {taken.describe()}."]
    else:
        findings = [f"{found}. No overhead was taken off: no daemon set or static pod that was given asks for any."]
    most_jobs = min(node.most_pods for node in nodes) - max(map(len, pods))
    return NodeType(name, Request(cpu, memory, gpu), [*notices, *findings, *differences], max(0, most_jobs))


def _smallest(name: str, totals: Sequence[Request]) -> tuple[Request, list[str]]:
    notices = [f"The nodes of {name} differ, and the smallest decides."] if len(set(totals)) > 1 else []
    return smallest_of(totals), notices


def _picked(by_type: Mapping[str, T], wanted: str | None) -> Mapping[str, T]:
    if wanted is None:
        return dict(sorted(by_type.items()))
    if wanted not in by_type:
        raise Refusal("invalid", f"No node is of type {wanted}. {suggestion_among(wanted, list(by_type), 'types')}")
    return {wanted: by_type[wanted]}
