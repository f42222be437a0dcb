"""What replicas are doing: CPU from their kubelets' counters, and health from the kubelets' own probes."""

import re
import ssl
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from time import monotonic

from dibs.backends.contract import HealthCommand, Observation, Work
from dibs.backends.engines.endings import quoted
from dibs.backends.engines.redacting import redacted
from dibs.backends.kubernetes import names
from dibs.backends.kubernetes.attempts.endings import how_it_ended
from dibs.backends.kubernetes.connection.api import Refused, Unavailable
from dibs.backends.kubernetes.connection.kubeconfig import bracketed
from dibs.backends.kubernetes.manifests import whole_seconds
from dibs.backends.kubernetes.nodes import Nodes
from dibs.backends.kubernetes.pods import Pods
from dibs.backends.kubernetes.states import PodState
from dibs.core.jobs.ids import AttemptId

SCRAPE_EVERY, STALE_AFTER = 4, 60
_COUNTER = re.compile(
    r'^container_cpu_usage_seconds_total\{container="main",namespace="([^"]+)",pod="([^"]+)"\} (\S+) (\d+)$', re.M
)


class CpuMeter:
    """A kubelet refreshes its counters every 10 to 20 seconds. In between, the total grows at the last rate seen."""

    def __init__(self) -> None:
        self._sample: tuple[float, float] | None = None
        self._rate: float | None = None
        self._total = self._sampled_at = self._read_at = 0.0

    def sample(self, used: float, stamp: float, now: float) -> None:
        if self._sample is None or stamp > self._sample[1]:
            if self._sample is not None:
                self._rate = max(0, used - self._sample[0]) / (stamp - self._sample[1])
            self._sample, self._sampled_at = (used, stamp), now

    def read(self, now: float) -> float | None:
        elapsed, self._read_at = now - self._read_at, now
        if self._rate is None or now - self._sampled_at > STALE_AFTER:
            return None
        self._total += self._rate * elapsed
        return self._total


class _Replica:
    def __init__(self, health: HealthCommand | None) -> None:
        self.cpu = CpuMeter()
        self.checks: list[str | None] = []
        # A pod is also not ready before its first probe, which is no failure.
        self.fails_from = monotonic() + (
            whole_seconds(health.interval) + whole_seconds(health.timeout) if health else 0
        )
        self.check_at = 0.0


class Observer:
    def __init__(self, pods: Pods, nodes: Nodes, spawn: Callable[[Coroutine[None, None, None]], object]) -> None:
        self._pods, self._nodes, self._spawn = pods, nodes, spawn
        self._replicas: dict[AttemptId, _Replica] = {}
        self._scrape_at: dict[str, float] = {}

    def observe(self, works: Mapping[AttemptId, Work]) -> dict[AttemptId, Observation]:
        """It waits for nothing: what it asks for now is in a later observation."""
        known = self._pods.known
        running = {each: known[each] for each in works if each in known and known[each].main.state.running}
        self._replicas = {each: self._replicas.get(each) or _Replica(works[each].health) for each in running}
        self._scrape_at = {pod.spec.node_name: self._scrape_at.get(pod.spec.node_name, 0) for pod in running.values()}
        for node, due in self._scrape_at.items():
            if monotonic() >= due:
                self._scrape_at[node] = monotonic() + STALE_AFTER  # Unless it answers.
                self._spawn(self._scrape(node))
        return {each: self._observation(self._replicas[each], pod, works[each]) for each, pod in running.items()}

    def _observation(self, replica: _Replica, pod: PodState, work: Work) -> Observation:
        now = monotonic()
        if work.health is not None and now >= replica.check_at and pod.deleted_at is None:
            if pod.main.ready:
                replica.checks.append(None)
                replica.fails_from = 0
            elif now >= replica.fails_from:
                self._spawn(self._explain_failure(replica, pod, work.health))
            if now >= replica.fails_from:
                replica.check_at = now + whole_seconds(work.health.interval)
        checks, replica.checks = tuple(replica.checks), []
        has_gpus = bool(work.amount.device_indexes)  # Their activity cannot be seen from here.
        return Observation(replica.cpu.read(now), has_gpus, checks, _broken(pod, work))

    async def _explain_failure(self, replica: _Replica, pod: PodState, health: HealthCommand) -> None:
        failures = [event.message for event in await self._pods.events_of(pod) if event.reason == "Unhealthy"]
        said = failures[-1].partition("Readiness probe ")[2].partition(": ")[2] if failures else ""
        if re.match(r"(rpc error: .*)?command.* timed out", said, re.S):
            replica.checks.append(f"it took longer than {whole_seconds(health.timeout)}s")
        else:
            quote = quoted(said.strip().rpartition("\n")[2])
            replica.checks.append(f"its command failed: {quote}".removesuffix(": "))

    async def _scrape(self, name: str) -> None:
        """Straight from the kubelet: through the API server it takes nodes/proxy, which can also run commands."""
        node, api = self._nodes.known.get(name), self._pods.api
        if node is None or node.address is None or api.credentials.tls.verify_mode is ssl.CERT_NONE:
            return
        url = f"https://{bracketed(node.address)}:{node.status.daemon_endpoints.kubelet_endpoint.port}/metrics/resource"
        with suppress(Refused, Unavailable):
            async with api.stream(url) as content:
                text = (await content.read()).decode(errors="replace")
            counters = {(namespace, pod): (used, stamp) for namespace, pod, used, stamp in _COUNTER.findall(text)}
            for attempt, replica in self._replicas.items():
                if found := counters.get((self._pods.namespace, names.pod_name(self._pods.site, attempt))):
                    replica.cpu.sample(float(found[0]), int(found[1]) / 1000, monotonic())
            self._scrape_at[name] = monotonic() + SCRAPE_EVERY


def _broken(pod: PodState, work: Work) -> str | None:
    if pod.deleted_at is None:
        for sidecar in work.sidecars:
            if ended := pod.container(names.sidecar_container(sidecar.name)).state.terminated:
                return redacted(how_it_ended(sidecar.name, ended), work)
    return None
