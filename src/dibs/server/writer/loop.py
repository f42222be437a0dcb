"""The one writer. It applies whatever has arrived, makes one pass, commits, and only then launches and replies."""

import asyncio
import logging
import math
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from dibs.core.events import AttemptExited, AttemptNoted, Event, NodeLost, NodeSeen, Order, Report
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.people import Person
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.core.state.model import State
from dibs.server.auth.people import Directory
from dibs.server.control.contract import Whereabouts
from dibs.server.control.fleet import Fleet
from dibs.server.control.own import OwnController
from dibs.server.metrics.counts import Counts
from dibs.server.overview.gauge import Gauge
from dibs.server.overview.history import History
from dibs.server.request_limits.turns import Bill
from dibs.server.services.credentials import Credentials
from dibs.server.writer.batch import Batch
from dibs.server.writer.clock import Clock
from dibs.server.writer.event_log import EventLog
from dibs.server.writer.failures import NOT_LEADING, refusal_after
from dibs.server.writer.loading import stored_state
from dibs.server.writer.watchers import Watchers
from dibs.server.writer.work import work_for
from dibs.store.database import Deposed, Unreachable
from dibs.store.store import Store

T = TypeVar("T")
Operation = Callable[[Batch], T]

LONGEST_SLEEP = 60  # The loop's timers stand still while the machine sleeps, and the server's clock does not.
PAUSE_AFTER_FAILURE = 1
STREAM = 0.01  # While requests come at most this far apart, a report waits for the next one and shares its commit.

log = logging.getLogger(__name__)


class Writer:
    state: State
    directory: Directory

    def __init__(self, store: Store, controller: OwnController, event_log: EventLog) -> None:
        self.store, self._event_log = store, event_log
        self.credentials = Credentials(store.signing_key("replicas"))
        self.clock = Clock(store)
        self.watchers, self.counts = Watchers(), Counts()
        self.before_commit: list[Operation[None]] = []  # Each sees all that a batch has led to, and may add to it.
        self.check_output: dict[JobId, str] = {}  # Of failing health commands. Unlike a reason, it is not for everyone.
        self.has_services, self.opened, self.deposed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.policy_changed, self.growth_changed = asyncio.Event(), asyncio.Event()
        self.housekeeping_troubles: list[str] = []
        self.is_ready = self._closing = False
        self.is_failing = False  # From a failed batch until one that writes something.
        self._loop, self._bill = asyncio.get_running_loop(), Bill()
        self._inbox: list[tuple[Operation[Any], asyncio.Future[Any] | None]] = []
        self._last_number = controller.highest_number()
        self._next_turn: asyncio.Handle | None = None
        self._last_request = self._stream_ends = -math.inf
        self._recovery: asyncio.Task[None] | None = None
        self.fleet = Fleet(controller, self._on_report)
        self.history = History(store)
        self.gauge = Gauge(self.fleet, self.clock, lambda: self.state, self.watchers.count_turn)
        self._load()

    async def open(self) -> None:
        await self._reconcile()
        self.opened.set()

    async def change(self, operation: Operation[T]) -> T:
        """Returns once what the operation did is committed."""
        return await self._bill.run(operation, self._request)

    def _request(self, operation: Operation[T]) -> asyncio.Future[T]:
        outcome: asyncio.Future[T] = self._loop.create_future()
        self._post(operation, outcome)
        return outcome

    async def send(self, event: Event) -> None:
        await self.change(lambda batch: batch.send(event))

    async def next_batch(self) -> None:
        """For what follows from a change. That is saved even if this batch fails, so nobody is refused."""
        with suppress(Refusal):
            await self.change(lambda batch: None)

    async def close(self) -> None:
        """Starts nothing more, and records how the stops under way end."""
        self._closing = True
        if self.is_ready:
            await self.fleet.own.local.see_stops_through()
            self._take_turn()
        self.depose()

    def depose(self) -> None:
        """It writes nothing from here on."""
        self.is_ready = False
        self.deposed.set()
        self.opened.set()
        self.fleet.close()
        self.gauge.close()
        if self._recovery is not None:
            self._recovery.cancel()
        self._take_turn()

    def person(self, user: str) -> Person:
        return self.directory.person(self.state.policy, user)

    def whereabouts(self, attempt: AttemptId) -> Whereabouts | None:
        """None unless it is live."""
        job = self.state.job_during(attempt)
        return Whereabouts(attempt, job.live.controller, job.live.backend) if job and job.live else None

    async def connect(self, replica: AttemptId) -> socket.socket:
        if (where := self.whereabouts(replica)) is None:
            raise ConnectionRefusedError(f"Replica {replica.job} has ended")
        return await self.fleet.connect(where)

    def repeat_orders_to(self, controller: str) -> list[AttemptId]:
        """Returns all that it is to watch."""
        live = self.state.live_jobs()
        orders = [self.state.order_for(job) for job in live if job.live and job.live.controller == controller]
        orders.sort(key=lambda order: order.wanted is Wanted.RUN)  # A launch may count on the CPU that a freeze frees.
        self._dispatch(orders)
        return [AttemptId(order.job, order.attempt) for order in orders]

    def _load(self) -> None:
        store, fleet = self.store, self.fleet
        self.state, self.directory = stored_state(store, fleet.nodes.values(), self.clock.now())
        self._last_number = max(self._last_number, store.last_number())
        for name in self.state.nodes:
            seen = NodeSeen(fleet.nodes[name]) if name in fleet.nodes else NodeLost(name)
            self._on_report(fleet.own.name, fleet.lost.get(name, seen))

    async def _reconcile(self) -> None:
        """No pass runs until the back ends have said what ended meanwhile, or a time limit would be blamed for it."""
        controllers, own = list(self.fleet.controllers.values()), self.fleet.own
        own.set_policy(self.state.policy)
        for controller in controllers:
            controller.keep_only(self.repeat_orders_to(controller.name))
        await asyncio.gather(*(controller.catch_up() for controller in controllers))
        for service in self.state.services.values():  # No renewal was heard while that lasted.
            for job in service.replicas.values():
                job.as_replica.extend_leases(self.clock.now())
        self.is_ready = not self.deposed.is_set()
        self._take_turn()

    def _on_report(self, sender: str, report: Report) -> None:
        def operation(batch: Batch) -> None:
            # Only its present controller has all of an attempt's output.
            if isinstance(report, AttemptExited | AttemptNoted):
                where = self.whereabouts(AttemptId(report.job, report.attempt))
                if where is None or where.controller != sender:
                    return
            batch.send(report)

        self._post(operation, None)

    def _post(self, operation: Operation[T], outcome: asyncio.Future[T] | None) -> None:
        """A request, which has an `outcome`, never waits."""
        self._inbox.append((operation, outcome))
        now = time.monotonic()
        if outcome is not None:
            self._stream_ends = now + STREAM if now - self._last_request < STREAM else now
            self._last_request = now
            self._plan_turn(self._loop.call_soon(self._take_turn))
        elif len(self._inbox) == 1:
            self._plan_turn(self._loop.call_later(max(0, self._stream_ends - now), self._take_turn))

    def _plan_turn(self, handle: asyncio.Handle | None) -> None:
        if self._next_turn is not None:
            self._next_turn.cancel()
        self._next_turn = handle

    def _take_turn(self) -> None:
        if not (self.is_ready or self.deposed.is_set()):
            return
        inbox, self._inbox = self._inbox, []
        operations = [operation for operation, _ in inbox]
        with self._bill.batch():
            results = self._run(operations) if self.is_ready else [NOT_LEADING] * len(inbox)
        for (_, outcome), result in zip(inbox, results, strict=True):
            if outcome is not None and not outcome.done():
                (outcome.set_exception if isinstance(result, Refusal) else outcome.set_result)(result)

    def _run(self, operations: list[Operation[Any]]) -> list[Any]:
        batch = Batch(self.state, self.store, self.directory, self.clock.now(), self._last_number)
        try:
            results = [_attempt(operation, batch) for operation in operations]
            if not self._closing:
                self._make_pass(batch)
            self._commit(batch)
        except Exception as error:
            self.counts.failed_commits += not isinstance(error, Deposed | Unreachable)
            self._recover_from(error, "A batch was not saved.")
            return [refusal_after(error)] * len(operations)
        try:
            self._carry_out(batch)
        except Exception as error:
            self._recover_from(error, "A batch was saved, and not carried out.")
        return results

    def _make_pass(self, batch: Batch) -> None:
        began = time.perf_counter()
        batch.schedule()
        batch.review_growth(is_blind=any(each.trouble() for each in self.fleet.own.clusters.values()))
        self.counts.passes.observe(time.perf_counter() - began)

    def _commit(self, batch: Batch) -> None:
        self.history.before_commit(self.state.now, batch.additions, is_last=self._closing)
        for add_to in self.before_commit:
            add_to(batch)
        began = time.perf_counter()
        if batch.commit():
            self.is_failing = False
            self.counts.commits.observe(time.perf_counter() - began)
        self.counts.count_events(self.state, batch.additions.timeline)

    def _carry_out(self, batch: Batch) -> None:
        self._last_number = batch.last_number
        self.history.after_commit(self.state, batch.additions)
        if batch.state.policy is not batch.policy_before:
            self.policy_changed.set()
            for controller in self.fleet.controllers.values():
                controller.set_policy(self.state.policy)
        self._dispatch(batch.orders)
        for job_id, attempt in batch.additions.ended:
            where = Whereabouts(AttemptId(job_id, attempt.number), attempt.controller, attempt.backend)
            if attempt.ended is not None:
                self.fleet.see_off(where, adopted=attempt.adopted)
        if self.state.unsaved.raises or self.state.unsaved.drains:
            self.growth_changed.set()
        batch.forget_finished()
        (self.has_services.set if self.state.services else self.has_services.clear)()
        self._event_log.write(batch.additions.timeline)
        self.watchers.wake({event.job.number for event in batch.additions.timeline})
        self.watchers.count_turn()
        if not self._inbox:
            delay = math.inf if self._closing else self.state.next_wake - self.clock.now()
            if self.state.ledger.total.jobs and not self._closing:
                delay = min(delay, LONGEST_SLEEP)  # So that a crash loses little of the history.
            self._plan_turn(
                None if delay == math.inf else self._loop.call_later(min(delay, LONGEST_SLEEP), self._take_turn)
            )

    def _dispatch(self, orders: Iterable[Order]) -> None:
        for order in orders:
            job = self.state.job(order.job)
            assert job is not None
            if self.whereabouts(AttemptId(order.job, order.attempt)) is None:
                continue  # It ended later in the same batch.
            work = None
            if order.wanted is Wanted.RUN or job.replica is not None or order.backend is not BackendName.LOCAL:
                work = work_for(self.state, job, self.store.origin(job.id.number), self.credentials)
            self.fleet.obey(order, work)

    def _recover_from(self, error: Exception, what_failed: str) -> None:
        if isinstance(error, Deposed | Unreachable):
            log.warning("This server no longer leads. %s", error)
            self.depose()  # The next leader repeats the orders.
        else:
            # On a full disk this comes round every second, and the log may be on that disk.
            log.error("%s Going back to what is stored.", what_failed, exc_info=None if self.is_failing else error)
            self.is_failing = True
            self._fall_back()

    def _fall_back(self) -> None:
        """Orders that were not sent, and reports that were not saved, come again when all orders are repeated."""
        self.is_ready = False
        try:
            self._load()
        except Unreachable:
            self.depose()
        except Exception:
            log.exception("The database cannot be read either.")
            raise SystemExit(1) from None
        else:
            self._recovery = self._loop.create_task(self._resume())
            self.policy_changed.set()  # The batch may have landed, with nobody told of what was in it.
            self.growth_changed.set()
            self.watchers.wake_all()

    async def _resume(self) -> None:
        await asyncio.sleep(PAUSE_AFTER_FAILURE)
        try:
            await self._reconcile()
        except Exception as error:
            self._recover_from(error, "The orders were not repeated.")


def _attempt(operation: Operation[T], batch: Batch) -> T | Refusal:
    try:
        return operation(batch)
    except Refusal as refusal:
        return refusal
