"""A live copy of what Nomad has, kept by four blocking queries. Each answer is whole, so none can be missed."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from dibs.backends.engines.redacting import redacted
from dibs.backends.nomad.api import PATIENCE, WATCH_PATIENCE, Api, Json, NomadError, NotLetIn
from dibs.backends.nomad.names import SITE_KEY, Names
from dibs.backends.nomad.nodes import Node
from dibs.backends.nomad.records import ENDED
from dibs.core.events import NodeGone, NodeLost, NodeSeen, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal

AWAY_AFTER, RETRY_AFTER, SETTINGS_EVERY = 5.0, 0.5, 10.0
REST_FOR_EACH = 0.002  # Live attempt, since every answer lists them all.
LIVE = " and ".join(f'ClientStatus != "{status}"' for status in ENDED)

log = logging.getLogger(__name__)


class _Watch(NamedTuple):
    path: str
    query: dict[str, str]
    take: Callable[[Any], Awaitable[None]]
    rest: float  # Between answers, so that a busy cluster's changes come in batches.
    patience: float = WATCH_PATIENCE


class Cluster:
    def __init__(
        self, api: Api, names: Names, policy: Policy, report: Callable[[Report], None], changed: Callable[[], None]
    ) -> None:
        self._api, self._names, self._report, self._changed = api, names, report, changed
        self.policy = policy
        self.nodes: dict[str, Node] = {}  # By id.
        self.named: dict[str, Node] = {}
        self.ours: dict[AttemptId, list[Json]] = {}  # Live allocations.
        self.jobs: set[AttemptId] = set()
        self.verdicts: set[AttemptId] = set()
        self._others: dict[str, list[Json]] = {}  # By node id.
        self._oversubscribes, self._settings_due = False, 0.0
        self._reported: dict[str, NodeSeen | NodeLost] = {}
        self._troubles: dict[str, tuple[float, str]] = {}  # By watch: since when, and what.
        self._tasks: list[asyncio.Task[None]] = []
        live = {"namespace": "*", "resources": "true", "task_states": "false", "filter": LIVE}
        self._watches = [
            _Watch("allocations", live, self._take_allocations, 0.05, PATIENCE),  # The long one.
            _Watch("nodes", {}, self._take_nodes, 0.05),
            _Watch("jobs", {"prefix": names.job_prefix, "meta": "true"}, self._take_jobs, 0.5),
            _Watch("vars", {"prefix": names.verdict_prefix}, self._take_verdicts, 0.5),
        ]
        self._unread = {watch.path for watch in self._watches}

    @property
    def is_known(self) -> bool:
        return not self._unread

    async def open(self) -> None:
        indexes = [0] * len(self._watches)
        try:
            await self._check_namespace()
            indexes = [await self._look(watch, 0) for watch in self._watches]
        except NotLetIn as error:
            raise Refusal("forbidden", str(error)) from None
        except NomadError as error:
            self._note_trouble("nodes", error)
        self._tasks = [asyncio.create_task(self._keep(*each)) for each in zip(self._watches, indexes, strict=True)]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def trouble(self) -> str | None:
        return min(self._troubles.values())[1] if self._troubles else None

    def can_reach(self, node_id: str) -> bool:
        return node_id in self.nodes and self.nodes[node_id].is_up

    def live(self, attempt: AttemptId, allocation_id: str) -> Json | None:
        return next((each for each in self.ours.get(attempt, ()) if each["ID"] == allocation_id), None)

    def publish(self) -> None:
        """Reports each node that is not as it was last reported."""
        if not self.is_known:
            return
        away = next((why for since, why in self._troubles.values() if time.monotonic() - since > AWAY_AFTER), None)
        for name, node in self.named.items():
            if away and isinstance(self._reported.get(name), NodeLost):
                continue
            if away or not node.is_up:
                if name not in self._reported:
                    self._tell(name, self._seen(node))
                self._tell(name, NodeLost(name, away or node.why_down))
            else:
                self._tell(name, self._seen(node))
        for name in self._reported.keys() - self.named.keys():
            del self._reported[name]
            self._report(NodeGone(name))

    def _seen(self, node: Node) -> NodeSeen:
        return NodeSeen(node.spec(self.policy, self._others.get(node.id, ()), oversubscribes=self._oversubscribes))

    def _tell(self, name: str, report: NodeSeen | NodeLost) -> None:
        if self._reported.get(name) != report:
            self._reported[name] = report
            self._report(report)

    async def _check_namespace(self) -> None:
        await self._api.watch("status/leader", 0)  # It gives up sooner than other requests do.
        if await self._api.get(f"namespace/{self._api.namespace}") is None:
            raise NotLetIn(f"Nomad has no namespace {self._api.namespace}. Create it, or set NOMAD_NAMESPACE.")

    async def _keep(self, watch: _Watch, index: int) -> None:
        while True:
            try:
                index = await self._look(watch, index)
                await asyncio.sleep(watch.rest + REST_FOR_EACH * len(self.ours))
            except Exception as error:
                index = 0
                self._note_trouble(watch.path, error)
                await asyncio.sleep(RETRY_AFTER)

    async def _look(self, watch: _Watch, index: int) -> int:
        answer = await self._api.watch(watch.path, index, watch.query, watch.patience)
        changed = answer.raft_index != index or not index
        if changed:
            await watch.take(self._api.parse(answer.body) or [])
        if watch.path == "nodes" and time.monotonic() > self._settings_due:
            changed = True
            await self._read_settings()
        self._unread.discard(watch.path)
        if self._troubles.pop(watch.path, None) or changed:
            self.publish()
            self._changed()
        return max(1, answer.raft_index)

    def _note_trouble(self, path: str, error: Exception) -> None:
        expected = isinstance(error, NomadError)
        message = (
            redacted(str(error), None) if expected else f"Nomad's list of {path} could not be understood ({error!r})."
        )
        if not self._troubles:
            log.warning("%s Trying on.", message, exc_info=not expected)
        self._troubles[path] = self._troubles.get(path, (time.monotonic(),))[0], message
        self.publish()

    async def _read_settings(self) -> None:
        try:
            answer = await self._api.watch("operator/scheduler/configuration", 0)
            self._oversubscribes = self._api.parse(answer.body)["SchedulerConfig"]["MemoryOversubscriptionEnabled"]
        except NotLetIn:
            self._oversubscribes = False
        self._settings_due = time.monotonic() + SETTINGS_EVERY

    async def _take_nodes(self, listed: list[Json]) -> None:
        nodes = {}
        for each in listed:
            if (known := self.nodes.get(each["ID"])) and known.version == each["ModifyIndex"]:
                nodes[known.id] = known
            elif document := await self._api.get(f"node/{each['ID']}"):
                nodes[each["ID"]] = Node(document)
        self.nodes = nodes
        # A machine that was set up afresh is there twice for a while.
        self.named = {node.name: node for node in sorted(nodes.values(), key=lambda node: (node.is_up, node.created))}

    async def _take_allocations(self, listed: list[Json]) -> None:
        ours, others = defaultdict(list), defaultdict(list)
        for each in listed:
            if each["Namespace"] == self._api.namespace and (attempt := self._names.attempt_in(each["JobID"])):
                ours[attempt].append(each)
            else:
                others[each["NodeID"]].append(each)
        self.ours, self._others = dict(ours), dict(others)

    async def _take_jobs(self, listed: list[Json]) -> None:
        names = (each["ID"] for each in listed if (each.get("Meta") or {}).get(SITE_KEY) == self._names.site)
        self.jobs = set(filter(None, map(self._names.attempt_in, names)))

    async def _take_verdicts(self, listed: list[Json]) -> None:
        self.verdicts = set(filter(None, (self._names.attempt_in(each["Path"]) for each in listed)))
