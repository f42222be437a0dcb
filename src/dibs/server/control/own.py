"""This server as a controller. It outlasts any one leader, so jobs are watched straight through a take-over."""

import asyncio
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from dibs.backends import old_logs
from dibs.backends.contract import Backend, ClusterBackend, LogChunk, Measurement, Observation, Program, Signal, Work
from dibs.backends.engines.kept_logs import KeptLogs
from dibs.backends.local.backend import LocalBackend
from dibs.core.events import NodeGone, NodeLost, NodeSeen, Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.nodes.spec import Role
from dibs.core.policy.model import Policy
from dibs.core.resources import BackendName
from dibs.server.control.contract import Whereabouts
from dibs.server.control.doors import Doors

CLUSTER_PATIENCE = 5  # An engine that is away must not keep the rest of the site waiting.

Listener = Callable[[BackendName, Report], None]


class OwnController:
    def __init__(
        self, local: LocalBackend, clusters: Mapping[BackendName, ClusterBackend], doors: Doors, cluster_logs: Path
    ) -> None:
        self.name, self.local, self.clusters, self.doors = local.name, local, clusters, doors
        self.backends: Mapping[BackendName, Backend] = {BackendName.LOCAL: local, **clusters}
        self._cluster_logs = cluster_logs
        self._opened: list[Backend] = []
        self._listener: Listener | None = None
        self._nodes: dict[tuple[BackendName, str], list[Report]] = {}  # Enough reports to tell a new listener.
        self._watched: dict[AttemptId, BackendName] = {}

    async def open(self, policy: Policy) -> None:
        for name, backend in self.backends.items():
            await backend.open(policy, partial(self._on_report, name))
            self._opened.append(backend)

    def highest_number(self) -> int:
        """Of any job whose output is here. A database that was put back from a backup may not know of it."""
        return max([self.local.highest_number(), *map(old_logs.highest_number_in, self._cluster_logs.glob("*/"))])

    def warnings(self) -> list[str]:
        """For whoever has started the server."""
        gaps = self.local.facts(self.name).not_enforced if self.local.role is Role.HYBRID else []
        return [*gaps, *filter(None, (cluster.trouble() for cluster in self.clusters.values()))]

    def report_to(self, listener: Listener | None) -> None:
        """Exits that nobody hears are reported again when the next leader repeats its orders."""
        self._listener = listener
        for (backend, _), reports in self._nodes.items():
            for report in reports if listener else ():
                self._tell(backend, report)

    def set_policy(self, policy: Policy) -> None:
        for backend in self.backends.values():
            backend.set_policy(policy)

    def keep_only(self, attempts: Collection[AttemptId]) -> None:
        kept = set(attempts)
        self.local.stop_all_but(kept)
        for attempt, backend in list(self._watched.items()):
            if attempt not in kept:
                self.disown(Whereabouts(attempt, self.name, backend))

    async def catch_up(self) -> None:
        await self.local.catch_up()
        with suppress(TimeoutError):
            async with asyncio.timeout(CLUSTER_PATIENCE):
                await asyncio.gather(*(cluster.catch_up() for cluster in self.clusters.values()))

    async def close(self) -> None:
        for backend in self._opened:
            await backend.close()

    def obey(self, order: Order, work: Work | None) -> None:
        if order.backend not in self.backends:
            return  # The server was started without that cluster, whose nodes are therefore unreachable.
        if order.backend in self.clusters:
            self._watched[AttemptId(order.job, order.attempt)] = order.backend
        self.backends[order.backend].obey(order, work and self.doors.shown_to(work, order.backend))

    def signal(self, attempt: AttemptId, signal: Signal) -> None:
        self.local.signal(attempt, signal)

    def release(self, where: Whereabouts) -> None:
        self._watched.pop(where.attempt, None)
        if cluster := self.clusters.get(where.backend):
            cluster.release(where.attempt)

    def disown(self, where: Whereabouts) -> None:
        if self._watched.pop(where.attempt, None):
            self.clusters[where.backend].disown(where.attempt)

    async def check(self, backend: BackendName, user: str, program: Program, command_may_appear: bool) -> Sequence[str]:
        return await self.backends[backend].check(user, program, command_may_appear=command_may_appear)

    async def observe(self) -> Mapping[AttemptId, Observation]:
        found = await asyncio.gather(*(backend.observe() for backend in self.backends.values()))
        return {attempt: observation for each in found for attempt, observation in each.items()}

    async def measure(self) -> Mapping[AttemptId, Measurement]:
        return await self.local.measure()

    async def connect(self, where: Whereabouts) -> socket.socket:
        if where.backend not in self.backends:
            raise ConnectionRefusedError(f"{self.name} was started without --{where.backend}")
        return await self.backends[where.backend].connect(where.attempt)

    async def read_log(self, where: Whereabouts, offset: int, most: int, sidecar: str | None) -> LogChunk:
        if where.backend in self.backends:
            return self.backends[where.backend].read_log(where.attempt, offset, most, sidecar)
        return KeptLogs(self._cluster_logs / where.backend).read(where.attempt, offset, most, sidecar)

    async def remove_logs(self, older_than: float, sparing: Sequence[str]) -> None:
        await self.local.remove_logs(older_than, sparing)
        for folder in self._cluster_logs.glob("*/"):
            await asyncio.to_thread(old_logs.remove, folder, older_than, sparing)

    def _on_report(self, backend: BackendName, report: Report) -> None:
        match report:
            case NodeSeen():
                self._nodes[backend, report.node.name] = [report]
            case NodeLost():
                earlier = self._nodes.get((backend, report.name), [])
                self._nodes[backend, report.name] = [*(each for each in earlier if isinstance(each, NodeSeen)), report]
            case NodeGone():
                self._nodes.pop((backend, report.name), None)
        self._tell(backend, report)

    def _tell(self, backend: BackendName, report: Report) -> None:
        if self._listener is not None:
            self._listener(backend, report)
