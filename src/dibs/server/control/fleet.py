"""The leader's view of all controllers: who is there, which nodes they report, and who is watching what."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from dibs.backends.contract import Measurement, NodeFacts, Observation, Work
from dibs.core.events import NodeGone, NodeLost, NodeSeen, Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.nodes.spec import NodeSpec
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.server.control.contract import Controller, Whereabouts
from dibs.server.control.own import OwnController

T = TypeVar("T")

OBSERVE_PATIENCE = 3
NO_FACTS = NodeFacts([], {}, [])


class Fleet:
    """A cluster's nodes come from the leader's own back end, and each server reports only its own machine."""

    def __init__(self, own: OwnController, report: Callable[[str, Report], None]) -> None:
        self.own, self._report = own, report
        self.controllers: dict[str, Controller] = {own.name: own}
        self.nodes: dict[str, NodeSpec] = {}
        self.lost: dict[str, NodeLost] = {}
        self._namesakes: set[tuple[BackendName, str]] = set()
        self._facts: dict[str, NodeFacts] = {}  # Of the other servers.
        self._watchers: dict[AttemptId, str] = {}  # Of the attempts on clusters.
        own.report_to(partial(self.hear, own.name))

    def close(self) -> None:
        if self.controllers:
            self.own.report_to(None)
        self.controllers = {}

    def hear(self, sender: str, backend: BackendName, report: Report, facts: NodeFacts | None = None) -> None:
        if isinstance(report, NodeSeen | NodeLost | NodeGone):
            name = report.node.name if isinstance(report, NodeSeen) else report.name
            if not self._is_heeded(backend, name, report):
                return
            self.lost.pop(name, None)
            if isinstance(report, NodeSeen):
                self.nodes[name] = report.node
            elif isinstance(report, NodeLost):
                self.lost[name] = report
            else:
                self.nodes.pop(name, None)
            if facts is not None:
                self._facts[name] = facts
        self._report(sender, report)

    def _is_heeded(self, backend: BackendName, name: str, report: Report) -> bool:
        """A name belongs to the node that had it first."""
        if name not in self.nodes or self.nodes[name].backend is backend:
            return True
        (self._namesakes.discard if isinstance(report, NodeGone) else self._namesakes.add)((backend, name))
        return False

    def troubles(self) -> list[str]:
        namesakes = [
            f"The {backend} node {name} is not used, as another node has that name. Give the server another --name."
            for backend, name in sorted(self._namesakes)
        ]
        return [*filter(None, (cluster.trouble() for cluster in self.own.clusters.values())), *namesakes]

    def facts(self, node: str) -> NodeFacts:
        backend = self.nodes[node].backend if node in self.nodes else None
        if backend is None or (backend is BackendName.LOCAL and node != self.own.name):
            return self._facts.get(node, NO_FACTS)
        return self.own.backends[backend].facts(node)

    def named(self, name: str) -> Controller:
        if name not in self.controllers:
            raise Refusal("unavailable", f"That is kept on the server {name}, which is away.", server=name)
        return self.controllers[name]

    def obey(self, order: Order, work: Work | None) -> None:
        """An order to a server that is away is repeated when it is back."""
        if order.backend is not BackendName.LOCAL:
            attempt = AttemptId(order.job, order.attempt)
            former = self.controllers.get(self._watchers.get(attempt, ""))
            if former is not None and former.name != order.controller:
                former.disown(Whereabouts(attempt, former.name, order.backend))
            self._watchers[attempt] = order.controller
        if controller := self.controllers.get(order.controller):
            controller.obey(order, work)

    def see_off(self, where: Whereabouts, *, adopted: bool) -> None:
        """An adopted attempt's object is left to the sweep, since its former controller may yet try to launch it."""
        if self._watchers.pop(where.attempt, None) and (controller := self.controllers.get(where.controller)):
            (controller.disown if adopted else controller.release)(where)

    async def observe(self) -> Mapping[AttemptId, Observation]:
        return await _together(controller.observe() for controller in self.controllers.values())

    async def measure(self) -> Mapping[AttemptId, Measurement]:
        return await _together(controller.measure() for controller in self.controllers.values())

    async def connect(self, where: Whereabouts) -> socket.socket:
        controller = self.controllers.get(where.controller) if where.backend is BackendName.LOCAL else self.own
        if controller is None:
            raise ConnectionRefusedError(f"The server {where.controller} is away")
        return await controller.connect(where)


async def _together(answers: Iterable[Awaitable[Mapping[AttemptId, T]]]) -> dict[AttemptId, T]:
    """Of the controllers that answer in time."""

    async def in_time(answer: Awaitable[Mapping[AttemptId, T]]) -> Mapping[AttemptId, T]:
        with suppress(Refusal, TimeoutError):
            return await asyncio.wait_for(answer, OBSERVE_PATIENCE)
        return {}

    found = await asyncio.gather(*map(in_time, answers))
    return {attempt: seen for each in found for attempt, seen in each.items()}
