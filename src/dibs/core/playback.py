"""A back end on virtual time. The simulator and the start estimates both run the real core against it."""

import heapq
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from dibs.core.events import AttemptExited, Decision, Event, Order
from dibs.core.handlers import handle
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, Wanted
from dibs.core.scheduling.passes import schedule
from dibs.core.state.model import State

TERMINATED = 143


class Script(NamedTuple):
    """How an attempt behaves."""

    runs_for: float = math.inf
    exit_code: int = 0
    stops_in: float = 0  # How long it takes to end when asked. It is killed when the grace period is over.


class Playback:
    def __init__(self, state: State, script_for: Callable[[Job], Script]) -> None:
        self.state = state
        self._script_for = script_for
        self._exits: dict[JobId, tuple[float, AttemptExited]] = {}
        self._due: list[tuple[float, JobId]] = []
        for node in state.nodes.values():
            self._obey([state.order_for(job) for job in node.tenants.values()])

    @property
    def next_moment(self) -> float:
        while self._due and self._is_stale(*self._due[0]):
            heapq.heappop(self._due)
        return min(self._due[0][0] if self._due else math.inf, self.state.next_wake)

    def report_exits(self, now: float) -> list[Decision]:
        decisions: list[Decision] = []
        while self._due and self._due[0][0] <= now:
            when, job_id = heapq.heappop(self._due)
            if not self._is_stale(when, job_id):
                decisions += self.send(self._exits.pop(job_id)[1], now)
        return decisions

    def send(self, event: Event, now: float) -> list[Decision]:
        return self._obey(handle(self.state, event, now))

    def schedule(self, now: float) -> list[Decision]:
        return self._obey(schedule(self.state, now))

    def _is_stale(self, when: float, job_id: JobId) -> bool:
        return job_id not in self._exits or self._exits[job_id][0] != when

    def _obey(self, decisions: Iterable[Decision]) -> list[Decision]:
        decisions = list(decisions)
        for order in decisions:
            if isinstance(order, Order):
                self._carry_out(order)
        return decisions

    def _carry_out(self, order: Order) -> None:
        job = self.state.job(order.job)
        assert job is not None
        assert job.attempt is not None
        script, attempt = self._script_for(job), job.attempt
        planned = self._exits.pop(job.id, None)
        if order.wanted is Wanted.RUN:
            when = attempt.turn_started + (script.runs_for - attempt.ran_before)  # Rounds as its deadline does.
            planned = when, AttemptExited(job.id, order.attempt, script.exit_code)
        elif order.wanted is Wanted.FREEZE:
            return
        elif planned is None or planned[0] > self.state.now:
            when = self.state.now + min(script.stops_in, order.grace)
            planned = when, AttemptExited(job.id, order.attempt, TERMINATED, interrupted=True)
        if planned[0] < math.inf:
            self._exits[job.id] = planned
            heapq.heappush(self._due, (planned[0], job.id))
