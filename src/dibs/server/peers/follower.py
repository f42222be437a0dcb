"""A follower's end of its link: it carries out the leader's orders, reports back, and passes requests on."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from itertools import count

from dibs.backends.contract import Measurement, Observation, Program, Signal, Work
from dibs.core.events import AttemptExited, AttemptNoted, NodeSeen, Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.resources import BackendName
from dibs.documents.policy.spec import read_policy
from dibs.server.control.contract import Whereabouts
from dibs.server.control.own import OwnController
from dibs.server.peers.link import TICK, Link
from dibs.server.peers.requests import BYTES, Asked, CutOff, Deliver, Part
from dibs.server.writer.clock import since_boot

PATIENCE = 30  # A leader may be busy for long. One that has died loses the election sooner.


class Follower:
    def __init__(self, link: Link, own: OwnController, stop: Callable[[], None]) -> None:
        self.link = link
        self._own, self._calls = own, _CallsFromTheLeader(own, stop)
        self._numbers = count(1)

    @property
    def is_in_touch(self) -> bool:
        return self.link.is_open and since_boot() < self._calls.sure_until

    async def run(self, epoch: int, address: tuple[str, int]) -> str | None:
        """Until the link ends. Returns what the leader said, if it would not have us."""
        self.link.tell("hello", self._own.name, version("dibs"), epoch, *address)
        self.link.start(self._keep_pinging())
        self._own.report_to(self._report)
        try:
            await self.link.serve(self._calls, PATIENCE)
        finally:
            self._own.report_to(None)
            self.cut_off()
        return self._calls.refusal

    def cut_off(self) -> None:
        for number, parts in self._calls.answers.items():
            self.link.tell("hung_up", number)
            parts.put_nowait(None)

    async def pass_on(self, asked: Asked, deliver: Deliver, hung_up: asyncio.Event) -> None:
        number = next(self._numbers)
        parts = self._calls.answers[number] = asyncio.Queue[Part | None]()
        self.link.tell("request", number, asked)
        relaying = asyncio.create_task(self._relay_hang_up(number, hung_up))
        try:
            while part := await parts.get():
                await deliver(part)
                if not part.more:
                    return
                self.link.tell("taken", number)
            raise CutOff
        finally:
            relaying.cancel()
            del self._calls.answers[number]

    async def _relay_hang_up(self, number: int, hung_up: asyncio.Event) -> None:
        await hung_up.wait()
        self.link.tell("hung_up", number)

    async def _keep_pinging(self) -> None:
        while True:
            self.link.tell("ping", since_boot())
            await asyncio.sleep(TICK)

    def _report(self, backend: BackendName, report: Report) -> None:
        if isinstance(report, NodeSeen):
            if backend is BackendName.LOCAL:
                self.link.tell("node_seen", report, self._own.local.facts(report.node.name))
        elif isinstance(report, AttemptExited | AttemptNoted) or backend is BackendName.LOCAL:
            self.link.tell("report", backend, type(report).__name__, report)


class _CallsFromTheLeader:
    def __init__(self, own: OwnController, stop: Callable[[], None]) -> None:
        self._own, self._stop = own, stop
        self._policy_text: str | None = None
        self._acts: deque[Callable[[], object]] = deque()
        self.answers: dict[int, asyncio.Queue[Part | None]] = {}
        self.sure_until = 0.0
        self.refusal: str | None = None

    def pong(self, sent: float, sure_for: float) -> None:
        """From when we asked, since the answer may have lain unread while this process was paused."""
        self.sure_until = sent + sure_for
        self._when_sure()

    def _when_sure(self, *acts: Callable[[], object]) -> None:
        """An order may have lain unread too, until after the leader gave up on this server."""
        self._acts += acts
        while self._acts and since_boot() < self.sure_until:
            self._acts.popleft()()

    def refused(self, why: str) -> None:
        self.refusal = why

    def answer(self, number: int, part: Part | None) -> None:
        if number in self.answers:
            self.answers[number].put_nowait(part)

    def stop(self) -> None:
        self._stop()

    async def set_policy(self, text: str) -> None:
        self._policy_text = text
        policy = await asyncio.to_thread(read_policy, text or "{}", "the policy")
        if self._policy_text is text:
            self._own.set_policy(policy)

    def keep_only(self, attempts: list[AttemptId]) -> None:
        self._when_sure(partial(self._own.keep_only, attempts))

    def obey(self, order: Order, work: Work | None) -> None:
        self._when_sure(partial(self._own.obey, order, work))

    def signal(self, attempt: AttemptId, signal: Signal) -> None:
        self._when_sure(partial(self._own.signal, attempt, signal))

    def release(self, where: Whereabouts) -> None:
        self._when_sure(partial(self._own.release, where))

    def disown(self, where: Whereabouts) -> None:
        self._when_sure(partial(self._own.disown, where))

    async def catch_up(self) -> None:
        self._when_sure((all_done := asyncio.Event()).set)
        await all_done.wait()
        await self._own.catch_up()

    async def check(self, backend: BackendName, user: str, program: Program, may_appear: bool) -> Sequence[str]:
        return await self._own.check(backend, user, program, may_appear)

    async def observe(self) -> list[tuple[AttemptId, Observation]]:
        return list((await self._own.observe()).items())

    async def measure(self) -> list[tuple[AttemptId, Measurement]]:
        return list((await self._own.measure()).items())

    async def read_log(self, where: Whereabouts, offset: int, most: int, sidecar: str | None) -> tuple[str, int, bool]:
        data, next_offset, more = await self._own.read_log(where, offset, most, sidecar)
        return data.decode(BYTES), next_offset, more

    async def remove_logs(self, older_than: float, sparing: list[str]) -> None:
        await self._own.remove_logs(older_than, sparing)
