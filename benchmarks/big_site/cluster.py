"""A cluster's back end that runs nothing. Its jobs end when the benchmark says so."""

import asyncio
import random
import socket
from collections.abc import Callable, Collection, Mapping, Sequence

from big_site import layout
from dibs.backends.contract import LogChunk, NodeFacts, Observation, Program, WantedNode, Work
from dibs.core.events import AttemptExited, NodeSeen, Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Policy

LOG = b"".join(b"step %d of 2000: loss 0.%d\n" % (step, 9999 - step) for step in range(2000))
TERMINATED = 143


class StandInCluster:
    namespace = "default"
    _report: Callable[[Report], None]

    def __init__(self) -> None:
        self.started = 0
        self._jobs: dict[AttemptId, None] = {}
        self._replicas: dict[AttemptId, float] = {}  # With the CPU time that each has used.
        self._pick = random.Random(0)

    def end_some(self, count: int) -> None:
        for attempt in self._pick.sample(list(self._jobs), count):
            del self._jobs[attempt]
            self._report(AttemptExited(*attempt, 0))

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        self._report = report
        for spec in layout.nodes():
            report(NodeSeen(spec))

    def obey(self, order: Order, work: Work | None) -> None:
        attempt = AttemptId(order.job, order.attempt)
        if order.wanted is Wanted.STOP:
            self._jobs.pop(attempt, None)
            self._replicas.pop(attempt, None)
            asyncio.get_running_loop().call_soon(self._report, AttemptExited(*attempt, TERMINATED, interrupted=True))
        elif work is not None and work.is_replica:
            self._replicas.setdefault(attempt, 0)
        elif attempt not in self._jobs:
            self._jobs[attempt] = None
            self.started += 1

    async def observe(self) -> Mapping[AttemptId, Observation]:
        """Every other replica computes."""
        self._replicas = {each: used + each.job.task % 2 for each, used in self._replicas.items()}
        return {each: Observation(used) for each, used in self._replicas.items()}

    def read_log(self, attempt: AttemptId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        start = max(0, len(LOG) + offset) if offset < 0 else min(offset, len(LOG))
        data = LOG[start : start + most]
        return LogChunk(data, start + len(data), more=start + len(data) < len(LOG))

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> Sequence[str]:
        return ()

    async def connect(self, replica: AttemptId) -> socket.socket:
        raise ConnectionRefusedError("Nothing runs here")

    def facts(self, node: str) -> NodeFacts:
        return NodeFacts([], {}, [])

    def standing(self) -> Collection[AttemptId]:
        return ()

    def trouble(self) -> str | None:
        return None

    def set_policy(self, policy: Policy) -> None: ...

    def release(self, attempt: AttemptId) -> None: ...

    def disown(self, attempt: AttemptId) -> None: ...

    def want_nodes(self, wanted: Sequence[WantedNode]) -> None: ...

    async def catch_up(self) -> None: ...

    async def close(self) -> None: ...
