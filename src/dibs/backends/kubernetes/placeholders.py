"""Asks the cluster's own autoscaler for nodes, in the only way that it listens: with pods that fit nowhere."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import msgspec

from dibs.backends.contract import WantedNode
from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.api import Json, Refused
from dibs.backends.kubernetes.manifests import idle_pod, node_affinity
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.objects import NAME_LABEL, TYPE_LABELS
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState, read_state
from dibs.backends.kubernetes.watching import Page
from dibs.core.policy.kubernetes import Kubernetes


class Placeholders:
    """Those for one kind of node are interchangeable, since the scheduler picks which of them a new node gets."""

    def __init__(self, pods: Pods, nodes: Nodes) -> None:
        self._pods, self._nodes, self._path = pods, nodes, f"{pods.root}/pods"

    async def arrange(self, wanted: Sequence[WantedNode], settings: Kubernetes) -> None:
        wants: dict[str, list[WantedNode]] = defaultdict(list)
        for each in wanted:
            wants[hashlib.sha256(repr((each.node_type, each.labels)).encode()).hexdigest()[:8]].append(each)
        standing = await self._standing()
        for kind, pods in standing.items():
            pods.sort(key=lambda pod: bool(pod.spec.node_name))  # One that has its node has done its job.
            for surplus in pods[len(wants[kind]) :]:
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": surplus.metadata.uid}}
                await self._change("DELETE", f"{self._path}/{surplus.metadata.name}", options)
        for kind, alike in wants.items():
            taken = {pod.metadata.name for pod in standing.get(kind, ())}
            free = (name for n in count(1) if (name := f"dibs-{self._pods.site}-node-{kind}-{n}") not in taken)
            for each, name in zip(alike[len(taken) :], free, strict=False):
                await self._change("POST", self._path, self._pod_for(each, name, kind, settings))

    async def _standing(self) -> dict[str, list[PodState]]:
        query = {"labelSelector": f"{names.SITE}={self._pods.site},{names.PLACEHOLDER}"}
        page = msgspec.json.decode(await self._pods.api.get(self._path, query), type=Page)
        by_kind = defaultdict(list)
        for pod in map(read_state, page.items or ()):
            by_kind[pod.metadata.labels[names.PLACEHOLDER]].append(pod)
        return by_kind

    async def _change(self, method: str, path: str, body: Json) -> None:
        try:
            await self._pods.api.change(method, path, body)
        except Refused as error:
            if error.reason != ("AlreadyExists" if method == "POST" else "NotFound"):
                raise

    def _pod_for(self, wanted: WantedNode, name: str, kind: str, settings: Kubernetes) -> Json:
        labels = {**dict(wanted.labels), TYPE_LABELS[0]: wanted.node_type}
        present = [node for node in self._nodes.known.values() if labels.items() <= node.metadata.labels.items()]
        a_new_node = {
            "matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()],
            "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": [node.name]} for node in present],
        }
        placeholders = {"matchExpressions": [{"key": names.PLACEHOLDER, "operator": "Exists"}]}
        apart = [{"topologyKey": NAME_LABEL, "labelSelector": placeholders}]
        affinity = {
            "nodeAffinity": node_affinity(a_new_node),
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart},
        }
        metadata = {"name": name, "labels": {names.SITE: self._pods.site, names.PLACEHOLDER: kind}}
        return idle_pod(metadata, settings, wanted.request, {"affinity": affinity})
