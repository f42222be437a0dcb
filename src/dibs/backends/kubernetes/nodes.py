"""The cluster's nodes and what other pods take of them, reported whenever the sum changes."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from dibs.backends.contract import NodeFacts
from dibs.backends.engines.nodes import LACKED, why_unfit
from dibs.backends.kubernetes.objects import Node, Pod, requested_by
from dibs.core.events import NodeGone, NodeLost, NodeSeen, Report
from dibs.core.nodes.spec import Gpu, NodeSpec, Role
from dibs.core.policy.kubernetes import Kubernetes
from dibs.core.reasons import listing
from dibs.core.resources import Amount, BackendName, Feature, Request, on_devices
from dibs.core.text.units import WHOLE, format_count

OLDEST_KUBELET = (1, 30)
MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)
ENFORCEMENT = {
    "cpu": "the container's limit",
    "memory": "the container's limit",
    "gpu": "the device plug-in",
    "processes": "the pod",
}
NOT_ENFORCED = [
    "Whoever may read pods in the namespace {namespace} can read each job's command, variables and output.",
    "Pods can reach each other's ports, and so go round the proxy, unless a NetworkPolicy stops them.",
    "Disk space and the number of processes are limited only if the kubelet is set to limit them.",
]


class Load(NamedTuple):
    """What one pod that is not ours takes."""

    node: str
    request: Request
    is_overhead: bool

    @classmethod
    def of(cls, pod: Pod) -> "Load":
        return cls(pod.spec.node_name, requested_by([pod]), pod.is_overhead)


def _total(loads: Iterable[Load]) -> Request:
    requests = [load.request for load in loads]
    return Request(sum(r.cpu for r in requests), sum(r.memory for r in requests), sum(r.gpu for r in requests))


class Nodes:
    def __init__(self, settings: Kubernetes, report: Callable[[Report], None], on_gone: Callable[[], None]) -> None:
        self._settings, self._report, self._on_gone = settings, report, on_gone
        self.known: dict[str, Node] = {}
        self._loads: dict[str, dict[str, Load]] = defaultdict(dict)  # By node, then by the pod's uid.
        self._our_devices: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._reported: dict[str, tuple[NodeSpec, str | None]] = {}
        self._changed: set[str] = set()
        self._is_live = False
        self._outage: str | None = None

    def set_settings(self, settings: Kubernetes) -> None:
        self._settings = settings
        self._touch(*self.known)
        self.flush()

    def set_sight(self, *, is_live: bool, outage: str | None) -> None:
        """Nothing is reported until both nodes and pods have been listed."""
        if (is_live, outage) != (self._is_live, self._outage):
            self._is_live, self._outage = is_live, outage
            self._touch(*self.known)
            self.flush()

    def replace(self, nodes: Iterable[Node]) -> None:
        before, self.known = self.known, {node.name: node for node in nodes}
        self._touch(*before, *self.known)

    def update(self, node: Node, *, is_gone: bool) -> None:
        self.known[node.name] = node
        if is_gone:
            del self.known[node.name]
        self._touch(node.name)

    def replace_loads(self, loads: Mapping[str, Load]) -> None:
        self._loads.clear()
        for uid, load in loads.items():
            self._loads[load.node][uid] = load
        self._touch(*self.known)

    def set_load(self, node: str, uid: str, load: Load | None) -> None:
        if load is not None:
            self._loads[node][uid] = load
        elif self._loads.get(node, {}).pop(uid, None) is None:
            return
        self._touch(node)

    def set_our_devices(self, node: str, uid: str, devices: list[int]) -> None:
        self._our_devices[node][uid] = devices
        if not devices:
            del self._our_devices[node][uid]
        self._touch(node)

    def flush(self) -> None:
        if not self._is_live:
            return
        changed, self._changed = self._changed, set()
        for name in sorted(changed):
            if name in self.known:
                self._report_on(self.known[name])
            elif self._reported.pop(name, None):
                self._report(NodeGone(name))
                self._on_gone()

    def open_with(self, labels: Mapping[str, str]) -> list[str]:
        """Those with these labels that could take a pod. One that is still coming up is not among them."""
        alike = (node for node in self.known.values() if labels.items() <= node.metadata.labels.items())
        return sorted(node.name for node in alike if not (_why_lost(node) or self._why_closed(node)))

    def facts(self, name: str, namespace: str) -> NodeFacts:
        derivation = []
        if node := self.known.get(name):
            overhead, others = self._loads_on(name)
            derivation = [f"Kubernetes has {node.allocatable.describe() or 'nothing'} allocatable here."]
            if taken := _total(overhead).describe():
                derivation.append(f"Daemon sets and static pods take {taken}, which is not offered.")
            if taken := _total(others).describe():
                derivation.append(f"Just now {taken} is taken by {format_count(len(others), 'other pod')}.")
        return NodeFacts(derivation, ENFORCEMENT, [gap.format(namespace=namespace) for gap in NOT_ENFORCED])

    def _touch(self, *names: str) -> None:
        if not self._changed:
            asyncio.get_running_loop().call_soon(self.flush)
        self._changed.update(names)

    def _report_on(self, node: Node) -> None:
        spec, lost = self._spec_of(node), self._outage or _why_lost(node)
        spec_before, lost_before = self._reported.get(node.name, (None, None))
        self._reported[node.name] = spec, lost
        if spec_before is None or (lost is None and (spec, lost) != (spec_before, lost_before)):
            self._report(NodeSeen(spec))
        if lost not in (None, lost_before):
            self._report(NodeLost(node.name, lost))

    def _loads_on(self, name: str) -> tuple[list[Load], list[Load]]:
        loads = self._loads.get(name, {}).values()
        return [load for load in loads if load.is_overhead], [load for load in loads if not load.is_overhead]

    def _spec_of(self, node: Node) -> NodeSpec:
        overhead, others = self._loads_on(node.name)
        cpu, memory, gpu = (max(0, a - b) for a, b in zip(node.allocatable[:3], _total(overhead)[:3], strict=True))
        labels, taken, pods = node.metadata.labels, _total(others), len(overhead) + len(others)
        model = next(filter(None, map(labels.get, MODEL_LABELS)), None)
        # Kubernetes picks the real devices. The indexes are the ledger's, so others get ones that we are not using.
        ours = {index for devices in self._our_devices.get(node.name, {}).values() for index in devices}
        theirs = sorted(range(gpu // WHOLE), key=lambda index: (index in ours, -index))[: taken.gpu // WHOLE]
        return NodeSpec(
            node.name,
            cpu,
            memory,
            tuple(Gpu(index, model and model.replace("_", " ")) for index in range(gpu // WHOLE)),
            node_type=node.type,
            labels=tuple(sorted(labels.items())),
            role=Role.EXECUTION,
            backend=BackendName.KUBERNETES,
            lacks=LACKED if self._settings.image else LACKED | {Feature.NO_IMAGE},
            address=node.address,
            others=Amount(min(taken.cpu, cpu), min(taken.memory, memory), on_devices(theirs, WHOLE)),
            most_jobs=None if math.isinf(node.most_pods) else max(0, int(node.most_pods) - pods),
            closed=self._why_closed(node),
        )

    def _why_closed(self, node: Node) -> str | None:
        if node.spec.unschedulable:
            return f"It is cordoned in Kubernetes. `kubectl uncordon {node.name}` opens it."
        info = node.status.node_info
        if unfit := why_unfit(info.operating_system or "linux", "kubelet", info.kubelet_version, OLDEST_KUBELET):
            return unfit
        barring = [
            f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"
            for taint in node.spec.taints
            if taint.effect != "PreferNoSchedule"
            and not any(each.covers(taint.key, taint.value, taint.effect) for each in self._settings.tolerations)
        ]
        if barring:
            return f"It is tainted {listing(barring)}, which the policy's kubernetes.tolerations do not cover."
        return None


def _why_lost(node: Node) -> str | None:
    ready = next((each for each in node.status.conditions if each.type == "Ready"), None)
    if ready is not None and ready.status == "True":
        return None
    cause = ready.message.rstrip(".") if ready and ready.message else "its kubelet has not said why"
    return f"Kubernetes says that it is not ready: {cause}."
