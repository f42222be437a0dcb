"""Holds a gang's commands back until every rank has a node, an address and its image, and then tells them all."""

import asyncio
import time
from collections.abc import Sequence

from dibs.backends.contract import Rank
from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.connection.api import Refused
from dibs.backends.kubernetes.manifests import PEERS
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState
from dibs.core.jobs.ids import AttemptId

NUDGE_EVERY = 2


class Gate:
    """One rank's part. The rank that is ready last opens it for all."""

    def __init__(self, pods: Pods, own: AttemptId, gang: Sequence[Rank]) -> None:
        self._pods, self._own, self._ranks = pods, own, [rank.attempt for rank in gang]
        self._name = names.peers_name(pods.site, self._ranks[0])
        self._nudge_at: float | None = None

    def holds(self, pod: PodState) -> bool:
        waiting = pod.main.state.waiting
        return waiting is not None and waiting.reason == "CreateContainerConfigError" and "configmap" in waiting.message

    async def tend(self, pod: PodState) -> None:
        if names.NUDGE not in pod.metadata.annotations:
            ready = [each for rank in self._ranks if (each := self._pods.known.get(rank)) and self._is_ready(each)]
            if len(ready) == len(self._ranks):
                await self._publish(ready)
                await asyncio.gather(*map(self._nudge, self._ranks))
            return
        # The first nudge may have reached the kubelet before the ConfigMap did.
        is_due = self._nudge_at is not None and time.monotonic() >= self._nudge_at
        if is_due or self._nudge_at is None:
            self._nudge_at = time.monotonic() + NUDGE_EVERY
        if is_due:
            await self._nudge(self._own)

    def _is_ready(self, pod: PodState) -> bool:
        return bool(pod.status.pod_ip) and (pod.main.has_started or (self.holds(pod) and pod.deleted_at is None))

    async def _publish(self, pods: Sequence[PodState]) -> None:
        owners = [{"apiVersion": "v1", "kind": "Pod", "name": p.metadata.name, "uid": p.metadata.uid} for p in pods]
        peers = {
            "metadata": {"name": self._name, "labels": {names.SITE: self._pods.site}, "ownerReferences": owners},
            "data": {PEERS: ",".join(pod.status.pod_ip for pod in pods)},
        }
        try:
            await self._pods.api.create(f"{self._pods.root}/configmaps", peers)
        except Refused as error:
            if error.reason != "AlreadyExists":
                raise

    async def _nudge(self, rank: AttemptId) -> None:
        """Any change to a pod makes its kubelet try again at once."""
        await self._pods.annotate(rank, names.NUDGE, str(time.time()))
