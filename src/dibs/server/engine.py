"""The one writer. It applies whatever has arrived, makes one pass, commits, and only then launches and replies."""

import asyncio
import logging
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from dibs.backends.contract import Backend
from dibs.core.events import Event, NodeLost, NodeSeen, Order, Report
from dibs.core.jobs import JobId, Wanted
from dibs.core.metering import day_of
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.core.resources import NodeSpec
from dibs.core.restore import People, restore
from dibs.core.state import State
from dibs.documents.policy import read_policy
from dibs.server.batch import Batch
from dibs.server.clock import Clock
from dibs.server.people import unix_groups_of
from dibs.server.services.credentials import Credentials
from dibs.server.step_log import StepLog
from dibs.server.watchers import Watchers
from dibs.server.work import work_for
from dibs.store import services
from dibs.store.store import Store

T = TypeVar("T")
Operation = Callable[[Batch], T]

LONGEST_SLEEP = 60  # The loop's timers stand still while the machine sleeps, and the server's clock does not.
PAUSE_AFTER_FAILURE = 1
TIME_TO_KILL = 3  # How long after its grace period a stopping job may keep the server from closing.

log = logging.getLogger(__name__)


class Engine:
    state: State

    def __init__(self, store: Store, backend: Backend, step_log: StepLog, credentials: Credentials) -> None:
        self.store, self.backend, self.credentials, self._step_log = store, backend, credentials, step_log
        self.clock = Clock(store)
        self.watchers = Watchers()
        self.check_output: dict[JobId, str] = {}  # Of failing health commands. Unlike a reason, it is not for everyone.
        self.has_services = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._inbox: list[tuple[Operation[Any], asyncio.Future[Any] | None]] = []
        self._nodes: dict[str, NodeSpec] = {}
        self._lost: set[str] = set()
        self._last_number = 0
        self._next_turn: asyncio.Handle | None = None
        self._recovery: asyncio.Task[None] | None = None
        self._ready = self._closing = False

    async def open(self) -> None:
        policy = self._stored_policy()
        await self.backend.open(policy, self._on_report)
        self._load(policy)
        await self._reconcile()

    async def change(self, operation: Operation[T]) -> T:
        """Returns once what the operation did is committed."""
        outcome: asyncio.Future[T] = self._loop.create_future()
        self._post(operation, outcome)
        return await outcome

    async def send(self, event: Event) -> None:
        await self.change(lambda batch: batch.send(event))

    async def close(self) -> None:
        """Starts nothing more, but sees through the stops under way: nobody else would end their grace period."""
        self._closing = True
        stopping = [job for job in self.state.jobs() if job.live and job.live.wanted is Wanted.STOP]
        for job in stopping:
            while job.live and (left := (job.live.kill_at or 0) + TIME_TO_KILL - self.clock.now()) > 0:
                await self.watchers.next_step(job.id.number, left)
        self._ready = False
        if self._recovery is not None:
            self._recovery.cancel()
        await self.backend.close()

    def _stored_policy(self) -> Policy:
        stored = self.store.policy()
        return read_policy(stored.text, f"policy {stored.version}") if stored else Policy()

    def _load(self, policy: Policy) -> None:
        store, now = self.store, self.clock.now()
        unfinished, spent = store.unfinished(), store.spent(day_of(now))
        running = services.listed(store, over_too=False)
        users = {*spent, *(job.user for submission in unfinished for job in submission.jobs.values())}
        users.update(service.owner for service in running)
        unix_groups = {user: groups for user in users if (groups := unix_groups_of(policy, user))}
        people = People(store.usage(), spent, unix_groups)
        self.state = restore(policy, now, self._nodes.values(), unfinished, people, running, store.drains())
        self._last_number = store.last_number()
        for name in list(self.state.nodes):
            self._on_report(
                NodeLost(name) if name in self._lost or name not in self._nodes else NodeSeen(self._nodes[name])
            )

    async def _reconcile(self) -> None:
        """No pass runs until the back end has said what ended meanwhile, or a time limit would be blamed for it."""
        state = self.state
        self._dispatch(state.order_for(job) for node in state.nodes.values() for job in node.tenants.values())
        await self.backend.catch_up()
        self._ready = True
        self._take_turn()

    def _on_report(self, report: Report) -> None:
        if isinstance(report, NodeSeen):
            self._nodes[report.node.name] = report.node
            self._lost.discard(report.node.name)
        elif isinstance(report, NodeLost):
            self._lost.add(report.name)
        self._post(lambda batch: batch.send(report), None)

    def _post(self, operation: Operation[T], outcome: asyncio.Future[T] | None) -> None:
        self._inbox.append((operation, outcome))
        if len(self._inbox) == 1:
            self._plan_turn(self._loop.call_soon(self._take_turn))

    def _plan_turn(self, handle: asyncio.Handle | None) -> None:
        if self._next_turn is not None:
            self._next_turn.cancel()
        self._next_turn = handle

    def _take_turn(self) -> None:
        if not self._ready:
            return
        inbox, self._inbox = self._inbox, []
        batch = Batch(self.state, self.store, self.clock.now(), self._last_number)
        try:
            results = [_attempt(operation, batch) for operation, _ in inbox]
            if not self._closing:
                batch.schedule()
            batch.commit()
        except Exception as error:
            log.exception("A batch was not saved. Going back to what is stored.")
            cause = getattr(error, "orig", error)
            results = [Refusal("unavailable", f"The server could not save that, so nothing changed: {cause}.")] * len(
                inbox
            )
            self._fall_back()
        else:
            self._carry_out(batch)
        for (_, outcome), result in zip(inbox, results, strict=True):
            if outcome is not None and not outcome.done():
                (outcome.set_exception if isinstance(result, Refusal) else outcome.set_result)(result)

    def _carry_out(self, batch: Batch) -> None:
        self._last_number = batch.last_number
        if batch.state.policy is not batch.policy_before:
            self.backend.set_policy(self.state.policy)
        self._dispatch(batch.orders)
        batch.forget_finished()
        (self.has_services.set if self.state.services else self.has_services.clear)()
        self._step_log.write(batch.additions.steps)
        self.watchers.wake({step.job.number for step in batch.additions.steps})
        if not self._inbox:
            delay = math.inf if self._closing else self.state.next_wake - self.clock.now()
            self._plan_turn(
                None if delay == math.inf else self._loop.call_later(min(delay, LONGEST_SLEEP), self._take_turn)
            )

    def _dispatch(self, orders: Iterable[Order]) -> None:
        for order in orders:
            job = self.state.job(order.job)
            assert job is not None
            needs_work = order.wanted is Wanted.RUN or job.replica is not None
            work = work_for(job, self.store.origin(job.id.number), self.credentials) if needs_work else None
            self.backend.obey(order, work)

    def _fall_back(self) -> None:
        """Memory is ahead of the rows. Reports that were lost with it come again when the orders are repeated."""
        self._ready = False
        try:
            self._load(self._stored_policy())
        except Exception:
            log.exception("The database cannot be read either.")
            raise SystemExit(1) from None

        async def resume() -> None:
            await asyncio.sleep(PAUSE_AFTER_FAILURE)
            await self._reconcile()

        self._recovery = self._loop.create_task(resume())


def _attempt(operation: Operation[T], batch: Batch) -> T | Refusal:
    try:
        return operation(batch)
    except Refusal as refusal:
        return refusal
