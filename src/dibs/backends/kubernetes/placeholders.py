"""Asks the cluster's own autoscaler for nodes, in the only way that it listens: with pods that fit nowhere."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import msgspec

from dibs.backends.contract import WantedNode
from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.connection.api import Json, Refused
from dibs.backends.kubernetes.connection.watching import Page
from dibs.backends.kubernetes.manifests import idle_pod, node_affinity
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.objects import NAME_LABEL, TYPE_LABELS
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState, read_state
from dibs.core.policy.kubernetes import Kubernetes


class Placeholders:
    """Those for one kind of node are interchangeable, since the scheduler picks which of them a new node gets."""

    def __init__(self, pods: Pods, nodes: Nodes) -> None:
        self._pods, self._nodes, self._path = pods, nodes, f"{pods.root}/pods"

    async def arrange(self, wanted: Sequence[WantedNode], settings: Kubernetes) -> None:
        wants: dict[str, list[WantedNode]] = defaultdict(list)
        for each in wanted:
            wants[_digest(_labels_of(each))].append(each)
        standing = await self._standing()
        for kind in sorted(wants.keys() | standing.keys()):
            await self._arrange_kind(kind, wants[kind], standing.get(kind, []), settings)

    async def _arrange_kind(
        self, kind: str, wanted: list[WantedNode], standing: list[PodState], settings: Kubernetes
    ) -> None:
        """One that is waiting is replaced if a node has come since, or it would settle there and raise nothing."""
        present = self._nodes.open_with(_labels_of(wanted[0])) if wanted else []
        prefix = f"dibs-{self._pods.site}-node-{kind}-{_digest(present)}-"
        bound = [pod for pod in standing if pod.spec.node_name]
        waiting = [pod for pod in standing if not pod.spec.node_name]
        kept = [pod.metadata.name for pod in waiting if pod.metadata.name.startswith(prefix)]
        # Those still wanted beyond the waiting have nodes that are not counted yet, and must not be asked for twice.
        kept += [pod.metadata.name for pod in bound[: max(0, len(wanted) - len(waiting))]]
        del kept[len(wanted) :]
        for pod in waiting + bound:
            if pod.metadata.name not in kept:
                await self._delete(pod)
        free = (name for number in count(1) if (name := f"{prefix}{number}") not in kept)
        for each, name in zip(wanted[len(kept) :], free, strict=False):
            metadata = {"name": name, "labels": {names.SITE: self._pods.site, names.PLACEHOLDER: kind}}
            spec = {"affinity": _affinity(_labels_of(each), present)}
            await self._create(idle_pod(metadata, settings, each.request, spec))

    async def _standing(self) -> dict[str, list[PodState]]:
        query = {"labelSelector": f"{names.SITE}={self._pods.site},{names.PLACEHOLDER}"}
        page = msgspec.json.decode(await self._pods.api.get(self._path, query), type=Page)
        by_kind = defaultdict(list)
        for pod in map(read_state, page.items or ()):
            by_kind[pod.metadata.labels[names.PLACEHOLDER]].append(pod)
        return by_kind

    async def _create(self, manifest: Json) -> None:
        try:
            await self._pods.api.create(self._path, manifest)
        except Refused as error:
            if error.reason != "AlreadyExists":
                raise

    async def _delete(self, pod: PodState) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.metadata.uid}}
        try:
            await self._pods.api.change("DELETE", f"{self._path}/{pod.metadata.name}", options)
        except Refused as error:
            if error.reason not in ("NotFound", "Conflict"):  # It has gone, and another may have its name.
                raise


def _labels_of(wanted: WantedNode) -> dict[str, str]:
    return {**dict(wanted.labels), TYPE_LABELS[0]: wanted.node_type}


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]


def _affinity(labels: Mapping[str, str], present: Sequence[str]) -> Json:
    a_new_node = {
        "matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()],
        "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [name]} for name in present],
    }
    placeholders = {"matchExpressions": [{"key": names.PLACEHOLDER, "operator": "Exists"}]}
    apart = [{"topologyKey": NAME_LABEL, "labelSelector": placeholders}]
    return {
        "nodeAffinity": node_affinity(a_new_node),
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart},
    }
