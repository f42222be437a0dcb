"""A service's queue of tasks, and replicas that behave like `dibs busy` in a loop. The core decides all the rest."""

import heapq
import math
from collections import deque
from typing import Protocol

from dibs.core.events import Event, Order
from dibs.core.jobs.ids import AttemptId
from dibs.core.jobs.model import Wanted
from dibs.core.nodes.draining import QUIET_ENOUGH
from dibs.core.reasons import Reason, Refusal
from dibs.core.services import events, leases
from dibs.core.services.model import Service
from dibs.core.state.model import State
from dibs.documents.services import recipes
from dibs.simulator.timetable import Rescale, Start, Task

LEASE, TTL = "task", 30


class Server(Protocol):
    @property
    def state(self) -> State: ...

    def send(self, event: Event) -> None: ...


class Workers:
    def __init__(self, server: Server, service_id: int, start: Start) -> None:
        self.id, self.start = service_id, start
        self.refusal: Reason | None = None
        self.refused_changes: list[tuple[float, Reason]] = []
        self.queue: deque[Task] = deque()
        self.working: dict[AttemptId, Task] = {}
        self.done: list[Task] = []
        self.interrupted = 0
        self.waits: dict[int, float] = {}  # By task: until it was first taken.
        self._server = server
        self._to_come = deque(start.tasks)
        self._new: dict[AttemptId, None] = {}
        self._idle: dict[AttemptId, None] = {}  # The longest idle first.
        self._ends: list[tuple[float, AttemptId]] = []
        self._idle_at = math.inf

    @property
    def _service(self) -> Service | None:
        service = self._server.state.services.get(self.id)
        return None if service is None or service.stopped else service

    @property
    def next_moment(self) -> float:
        if self._new:
            return self._server.state.now
        arrives = self._to_come[0].at if self._to_come else math.inf
        return min(arrives, self._ends[0][0] if self._ends else math.inf, self._idle_at)

    def declare(self) -> None:
        state, (name, user, asked, *_) = self._server.state, self.start
        person = state.person(user)
        try:
            revision, _ = recipes.revision_of(state, person, name, asked, self.id)
            settings = recipes.settings_in(asked, recipes.app_in(state, person, asked))
            self._server.send(events.Declare(self.id, user, name, user, revision, settings, asked.get("replicas")))
        except Refusal as refusal:
            self.refusal = refusal.reason

    def scale(self, change: Rescale) -> None:
        try:
            self._server.send(events.Scale(self.id, self.start.user, change.replicas, (), change.deadline))
        except Refusal as refusal:
            self.refused_changes.append((self._server.state.now, self.refusal or refusal.reason))

    def obey(self, order: Order) -> None:
        """A task whose worker is stopped or frozen goes back to the front of the queue."""
        worker = AttemptId(order.job, order.attempt)
        if order.wanted is Wanted.RUN:
            self._new[worker] = None
            return
        self._new.pop(worker, None)
        self._idle.pop(worker, None)
        if task := self.working.pop(worker, None):
            self.interrupted += 1
            self.queue.appendleft(task)
            self._ends = sorted(each for each in self._ends if each[1] != worker)
            self._new.update(self._idle)  # So that they look at the queue at this instant.

    def end_tasks(self) -> None:
        while self._ends and self._ends[0][0] <= self._server.state.now:
            worker = heapq.heappop(self._ends)[1]
            self.done.append(self.working.pop(worker))
            self._idle[worker] = None
            self._server.send(events.EndLease(worker, LEASE))

    def let_tasks_arrive(self) -> None:
        while self._to_come and self._to_come[0].at <= self._server.state.now:
            self.queue.append(self._to_come.popleft())

    def work(self) -> None:
        self.let_tasks_arrive()
        new, self._new = self._new, {}
        self._idle.update(new)
        for worker in new:
            self._server.send(events.Checked(worker))
        self._report_demand()
        while self.queue and self._idle:
            self._ask_for_a_task(next(iter(self._idle)))
        self._report_idleness()

    def _ask_for_a_task(self, worker: AttemptId) -> None:
        server = self._server
        del self._idle[worker]
        server.send(events.TakeLease(worker, LEASE, TTL))
        if leases.refusal(server.state, worker, LEASE) is None:
            server.send(events.RenewLease(worker, LEASE, connected=True))
            task = self.working[worker] = self.queue.popleft()
            self.waits.setdefault(task.number, server.state.now - task.at)
            heapq.heappush(self._ends, (server.state.now + task.runs_for, worker))

    def _report_demand(self) -> None:
        service, asked, demand = self._service, self.start.asked, len(self.queue) + len(self.working)
        follows_demand = "max_replicas" in asked and ("per_replica" in asked or "busy_share" not in asked)
        if service and follows_demand and demand != service.demand:
            self._server.send(events.PushDemand(self.id, demand))

    def _report_idleness(self) -> None:
        service, state, self._idle_at = self._service, self._server.state, math.inf
        if service is None or not self._idle:
            return
        timeout = service.settings.idle_timeout
        limits = [limit for limit in (timeout, service.revision.listen and QUIET_ENOUGH) if limit]
        if not limits:
            return
        self._server.send(events.Observed(list(self._idle)))
        quiet = {since for job in service.replicas.values() if (since := job.as_replica.quiet_since) is not None}
        moments = (_after(since, limit) for since in quiet for limit in limits)
        self._idle_at = min((moment for moment in moments if moment > state.now), default=math.inf)


def _after(since: float, duration: float) -> float:
    """Rounding must not leave it a hair short."""
    moment = since + duration
    return moment if moment - since >= duration else math.nextafter(moment, math.inf)
