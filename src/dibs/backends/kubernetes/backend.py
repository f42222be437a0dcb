"""The Kubernetes back end as the server sees it: each attempt is one pod, pinned to the node that the core chose."""

import asyncio
import errno
import logging
import socket
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path

from dibs.backends.contract import LogChunk, NodeFacts, Observation, Program, Tenancy, WantedNode, Work
from dibs.backends.engines.dialling import dial
from dibs.backends.engines.kept_logs import KeptLogs
from dibs.backends.engines.programs import check_user
from dibs.backends.kubernetes import names, programs
from dibs.backends.kubernetes.attempts.attempt import Attempt, Context
from dibs.backends.kubernetes.attempts.launching import Launcher
from dibs.backends.kubernetes.attempts.observing import Observer
from dibs.backends.kubernetes.connection.api import Api, Refused, Unavailable, patiently
from dibs.backends.kubernetes.connection.credentials import Credentials
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.placeholders import Placeholders
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState
from dibs.backends.kubernetes.view import View
from dibs.core.events import Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal

ASK_AGAIN_AFTER = 30  # Seconds, when a placeholder has been refused.

log = logging.getLogger(__name__)


class KubernetesBackend:
    # These are set by `open`.
    _api: Api
    _nodes: Nodes
    _pods: Pods
    _view: View
    _observer: Observer
    _context: Context

    def __init__(self, tenancy: Tenancy, kubeconfig: Path | None, namespace: str | None) -> None:
        """With no kubeconfig, it is the service account of the pod that it runs in."""
        self._tenancy, self._credentials = tenancy, Credentials(kubeconfig)
        self.namespace = namespace or self._credentials.namespace
        self._attempts: dict[AttemptId, Attempt] = {}
        self._releasing: set[AttemptId] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._asking: asyncio.Task[None] | None = None
        self._cannot_ask: str | None = None
        self._is_open = False

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        self._api, self._is_open = Api(self._credentials, self._tenancy.in_touch), True
        self._nodes = Nodes(policy.kubernetes, report, self._wake_all)
        self._pods = Pods(self._api, self._tenancy.site, self.namespace, self._on_pod)
        self._view = View(self._api, self._nodes, self._pods)
        self._observer = Observer(self._pods, self._nodes, self._spawn)
        launcher, logs = Launcher(self._pods, self._nodes), self._tenancy.logs
        self._context = Context(self._pods, self._nodes, launcher, policy, logs, report, self._is_api_away)
        try:
            await self._view.look()
            await self._check_namespace()
        except Refusal:
            await self.close()
            raise
        self._spawn(self._view.run())

    async def _check_namespace(self) -> None:
        """By asking for a pod that is not there, which takes no further right."""
        if self._view.trouble():
            return
        try:
            with suppress(Unavailable):
                await self._api.get(f"{self._pods.root}/pods/dibs-no-such-pod")
        except Refused as error:
            if error.status != HTTPStatus.NOT_FOUND:
                message = f"This server may not use the namespace {self.namespace}: {error}. Check --namespace."
                raise Refusal("forbidden", message) from None

    def set_policy(self, policy: Policy) -> None:
        self._context.policy = policy
        self._nodes.set_settings(policy.kubernetes)

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> Sequence[str]:
        check_user(user, self._tenancy.owner)
        programs.check(program)
        return programs.notices_about(program, self._context.policy.kubernetes)

    def obey(self, order: Order, work: Work | None) -> None:
        attempt = AttemptId(order.job, order.attempt)
        if attempt not in self._attempts:
            self._attempts[attempt] = Attempt(self._context, attempt)
        self._attempts[attempt].obey(order, work)

    async def catch_up(self) -> None:
        for attempt in list(self._attempts.values()):
            await attempt.caught_up.wait()

    async def observe(self) -> Mapping[AttemptId, Observation]:
        if self._is_api_away():
            return {}
        works = {key: each.work for key, each in self._attempts.items() if each.work and each.exit is None}
        return self._observer.observe({key: work for key, work in works.items() if work.is_replica})

    async def connect(self, replica: AttemptId) -> socket.socket:
        pod = self._pods.known.get(replica)
        if pod is None or not (pod.status.pod_ip and pod.main.state.running):  # Its address may be another's by now.
            raise ConnectionRefusedError(errno.ECONNREFUSED, f"Replica {replica.job} is not running")
        return await dial(pod.status.pod_ip, names.PORT)

    def read_log(self, attempt: AttemptId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        return KeptLogs(self._tenancy.logs).read(attempt, offset, most, sidecar)

    def facts(self, node: str) -> NodeFacts:
        return self._nodes.facts(node, self.namespace)

    def release(self, attempt: AttemptId) -> None:
        self.disown(attempt)
        if attempt not in self._releasing:
            self._releasing.add(attempt)
            self._spawn(self._remove(attempt))

    def disown(self, attempt: AttemptId) -> None:
        if attempt in self._attempts:
            self._attempts.pop(attempt).abandon()

    def standing(self) -> Collection[AttemptId]:
        return list(self._pods.known)

    def want_nodes(self, wanted: Sequence[WantedNode]) -> None:
        if self._asking is not None:
            self._asking.cancel()
        self._asking = self._spawn(self._ask_for(wanted))

    def trouble(self) -> str | None:
        return self._view.trouble() or self._cannot_ask

    async def close(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        for attempt in list(self._attempts):
            self.disown(attempt)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._api.close()

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _is_api_away(self) -> bool:
        return self._view.trouble() is not None

    def _on_pod(self, attempt: AttemptId, pod: PodState) -> None:
        if attempt in self._attempts:
            self._attempts[attempt].wake()
        if (devices := pod.metadata.annotations.get(names.DEVICES)) and pod.spec.node_name:
            holds_them = attempt in self._pods.known and not pod.has_finished
            indexes = [int(index) for index in devices.split(",") if holds_them and index.isdecimal()]
            self._nodes.set_our_devices(pod.spec.node_name, pod.metadata.uid, indexes)

    def _wake_all(self) -> None:
        for attempt in self._attempts.values():
            attempt.wake()

    async def _remove(self, attempt: AttemptId) -> None:
        try:
            await patiently(partial(self._pods.remove, attempt))
        except Refused as error:  # It still stands, so it will be released again.
            # Not its words: a rule may quote the pod, whose variables this server may never have known.
            log.warning("Kubernetes refused to remove the pod of job %s, with status %s.", attempt.job, error.status)
        finally:
            self._releasing.discard(attempt)

    async def _ask_for(self, wanted: Sequence[WantedNode]) -> None:
        placeholders = Placeholders(self._pods, self._nodes)
        while True:
            try:
                await patiently(lambda: placeholders.arrange(wanted, self._context.policy.kubernetes))
            except Refused as error:
                self._cannot_ask = f"Kubernetes refused a pod that asks its autoscaler for a node: {error}."
                await asyncio.sleep(ASK_AGAIN_AFTER)
            else:
                self._cannot_ask = None
                return
