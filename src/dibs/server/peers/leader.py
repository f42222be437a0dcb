"""The leader's end of each link: it takes the follower on, hears its reports, and answers its requests."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple, get_args

from pydantic import TypeAdapter

from dibs.backends.contract import NodeFacts
from dibs.core.events import NodeLost, NodeSeen, Report
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.server.peers import requests
from dibs.server.peers.link import Link
from dibs.server.peers.remote import RemoteController
from dibs.server.peers.requests import Asked, CutOff, Deliver, Part
from dibs.server.term import Term
from dibs.store.database import Unreachable
from dibs.store.postgresql.election import LEASE

PARTS_AHEAD = 4  # Of what the follower's client has taken, which may have stopped reading.


class _Answering(NamedTuple):
    hung_up: asyncio.Event
    room: asyncio.Semaphore


class Leader:
    def __init__(self, term: Term, epoch: int, key: bytes, sure_for: Callable[[], float]) -> None:
        self.term, self.epoch, self.key, self.sure_for = term, epoch, key, sure_for
        self.links: set[Link] = set()
        self.taken_on: set[str] = set()

    @property
    def is_in_touch(self) -> bool:
        return self.sure_for() > 0 and not self.term.writer.deposed.is_set()

    async def serve(self, link: Link) -> None:
        calls = _CallsFromAFollower(self, link)
        self.links.add(link)
        try:
            await link.serve(calls, LEASE)
        finally:
            self.links.discard(link)
            calls._leave()

    async def pass_on(self, asked: Asked, deliver: Deliver, hung_up: asyncio.Event) -> None:
        await self.answer(asked, deliver, hung_up, self.term.stop_server)

    async def answer(self, asked: Asked, deliver: Deliver, hung_up: asyncio.Event, stop: Callable[[], None]) -> None:
        cut_off = False

        async def unless_deposed(part: Part) -> None:
            nonlocal cut_off
            cut_off |= part.status == 503 and self.term.writer.deposed.is_set()
            if not cut_off:
                await deliver(part)

        await self.term.writer.opened.wait()
        if self.term.writer.deposed.is_set():
            raise CutOff
        await requests.answer(self.term.app, asked, unless_deposed, hung_up, stop)
        if cut_off:
            raise CutOff

    def close(self) -> None:
        for link in self.links:
            link.close()


class _CallsFromAFollower:
    def __init__(self, leader: Leader, link: Link) -> None:
        self._leader, self._link, self._writer = leader, link, leader.term.writer
        self._controller: RemoteController | None = None
        self._node_reports: list[tuple[Report, NodeFacts | None]] | None = []  # Kept back until it has caught up.
        self._answering: dict[int, _Answering] = {}

    def hello(self, name: str, release: str, epoch: int, host: str, port: int) -> None:
        fleet, ours = self._writer.fleet, version("dibs")
        if epoch != self._leader.epoch or name == fleet.own.name:
            self._link.close()
        elif release != ours:
            self._link.tell("refused", f"The leader runs Dibs {ours}, and this server {release}. They must match.")
        else:
            self._controller = RemoteController(name, self._link, (host, port), self._leader.key, self._writer.store)
            self._link.start(self._take_on(self._controller))

    async def _take_on(self, controller: RemoteController) -> None:
        """Its node is not used until it has said what ended meanwhile."""
        writer = self._writer
        try:
            await self._link.ask("set_policy", controller.policy_text())
            if isinstance(earlier := writer.fleet.controllers.get(controller.name), RemoteController):
                earlier.link.close()
            writer.fleet.controllers[controller.name] = controller
            controller.set_policy(writer.state.policy)  # It may have changed again.
            controller.keep_only(writer.repeat_orders_to(controller.name))
            await controller.catch_up()
        except (Refusal, Unreachable):
            self._link.close()
            return
        kept_back, self._node_reports = self._node_reports or [], None
        for report, facts in kept_back:
            self._hear(BackendName.LOCAL, report, facts)
        self._leader.taken_on.add(controller.name)

    def _leave(self) -> None:
        for number in self._answering:
            self.hung_up(number)  # So the leases that were held through it run out, unless they are taken again.
        controller, fleet = self._controller, self._writer.fleet
        if controller is not None and fleet.controllers.get(controller.name) is controller:
            del fleet.controllers[controller.name]
            fleet.hear(
                controller.name, BackendName.LOCAL, NodeLost(controller.name, "That server has stopped answering.")
            )

    def _hear(self, backend: BackendName, report: Report, facts: NodeFacts | None = None) -> None:
        if self._node_reports is not None and isinstance(report, NodeSeen | NodeLost):
            self._node_reports.append((report, facts))
        elif self._controller is not None:
            self._writer.fleet.hear(self._controller.name, backend, report, facts)

    def ping(self, sent: float) -> None:
        if self._controller is not None and self._leader.is_in_touch:
            self._link.tell("pong", sent, self._leader.sure_for())

    def node_seen(self, report: NodeSeen, facts: NodeFacts) -> None:
        self._hear(BackendName.LOCAL, report, facts)

    def report(self, backend: BackendName, kind: str, report: Any) -> None:
        self._hear(backend, _reader_of(kind).validate_python(report))

    def request(self, number: int, asked: Asked) -> None:
        answering = self._answering[number] = _Answering(asyncio.Event(), asyncio.Semaphore(PARTS_AHEAD))
        self._leader.term.start(self._answer(number, asked, *answering))

    def taken(self, number: int) -> None:
        if number in self._answering:
            self._answering[number].room.release()

    def hung_up(self, number: int) -> None:
        if number in self._answering:
            self._answering[number].hung_up.set()
            self.taken(number)

    async def _answer(self, number: int, asked: Asked, hung_up: asyncio.Event, room: asyncio.Semaphore) -> None:
        async def deliver(part: Part) -> None:
            if not hung_up.is_set():
                await room.acquire()
            self._link.tell("answer", number, part)

        try:
            await self._leader.answer(asked, deliver, hung_up, partial(self._link.tell, "stop"))
        except CutOff:
            self._link.tell("answer", number, None)
        finally:
            del self._answering[number]


@cache
def _reader_of(kind: str) -> TypeAdapter[Report]:
    return TypeAdapter(next(each for each in get_args(Report) if each.__name__ == kind))
