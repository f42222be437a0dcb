"""What the API server says of the cluster, sorted into nodes, our pods and other people's."""

import asyncio
import logging
import time
from http import HTTPStatus

from dibs.backends.kubernetes.connection.api import Api, Refused, Unavailable
from dibs.backends.kubernetes.connection.watching import Listing, Watch
from dibs.backends.kubernetes.nodes import Load, Nodes
from dibs.backends.kubernetes.objects import Node, Pod
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState, read_state
from dibs.core.reasons import Refusal

LOST_AFTER = 8  # Seconds without the API server.

log = logging.getLogger(__name__)


class View:
    def __init__(self, api: Api, nodes: Nodes, pods: Pods) -> None:
        self._api, self._nodes, self._pods = api, nodes, pods
        self._watches = (
            Watch(api, "/api/v1/nodes", self._replace_nodes, self._update_node, self._weigh_health),
            Watch(api, "/api/v1/pods", self._replace_pods, self._update_pod, self._weigh_health),
        )
        self._outage: str | None = None

    async def look(self) -> None:
        """The first time, when being turned away is the administrator's mistake and not an outage."""
        for watch in self._watches:
            try:
                await watch.list_all()
            except (Refused, Unavailable) as error:
                if isinstance(error, Refused) or error.status == HTTPStatus.UNAUTHORIZED:
                    message = (
                        f"Kubernetes at {self._api.credentials.server} does not let this server in: {error}. "
                        "Give it credentials that have the roles in the Helm chart."
                    )
                    raise Refusal("forbidden", message) from None
                watch.fail(error)
                return

    async def run(self) -> None:
        await asyncio.gather(*(watch.run() for watch in self._watches))

    def trouble(self) -> str | None:
        if problem := next((watch.problem for watch in self._watches if watch.problem), None):
            return f"Dibs has lost touch with the Kubernetes API server at {self._api.credentials.server}: {problem}."
        return None

    def _weigh_health(self) -> None:
        since = min((watch.failing_since for watch in self._watches if watch.failing_since), default=None)
        if since is None:
            self._outage = None
        elif self._outage is None and time.monotonic() - since >= LOST_AFTER:
            self._outage = self.trouble()
            log.warning("%s", self._outage)
        self._nodes.set_sight(is_live=all(watch.has_listed for watch in self._watches), outage=self._outage)

    def _replace_nodes(self, listing: Listing) -> None:
        self._nodes.replace(map(Node.model_validate_json, listing.items))

    def _update_node(self, item: bytes, is_gone: bool) -> None:
        self._nodes.update(Node.model_validate_json(item), is_gone=is_gone)

    def _replace_pods(self, listing: Listing) -> None:
        ours, loads = {}, {}
        for item in listing.items:
            pod = read_state(item)
            if attempt := self._pods.attempt_of(pod):
                ours[attempt] = pod
            elif load := self._load_of(pod, item):
                loads[pod.metadata.uid] = load
        self._pods.replace(ours, listing.version, listing.asked_at)
        self._nodes.replace_loads(loads)

    def _update_pod(self, item: bytes, is_gone: bool) -> None:
        pod = read_state(item)
        if (attempt := self._pods.attempt_of(pod)) is None:
            self._nodes.set_load(pod.spec.node_name, pod.metadata.uid, None if is_gone else self._load_of(pod, item))
        elif is_gone:
            self._pods.forget(attempt, pod.metadata.uid)
        else:
            self._pods.remember(attempt, pod)

    def _load_of(self, pod: PodState, item: bytes) -> Load | None:
        if not pod.spec.node_name or pod.has_finished or self._pods.is_placeholder(pod):
            return None
        return Load.of(Pod.model_validate_json(item))
