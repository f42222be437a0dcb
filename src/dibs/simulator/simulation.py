"""Plays a scenario through the core. At each instant: what ends, then what arrives, then a pass."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from dibs.core.accounting.metering import Meter
from dibs.core.admission.requests import resolve_terms
from dibs.core.events import Cancel, Decision, Event, Order, Submit, TimelineEvent
from dibs.core.explaining.why import check_starts_now
from dibs.core.growth.review import review_growth
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId
from dibs.core.jobs.model import FINISHED, Job, JobState, Terms
from dibs.core.playback import Playback, Script
from dibs.core.reasons import Reason, Refusal
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.simulator.cloud import Cloud, with_nodes_given_back
from dibs.simulator.scenario import Arrival, Recorded, Scenario
from dibs.simulator.timetable import Rescale, Start, Timed
from dibs.simulator.workers import Workers


@dataclass(slots=True)
class Life:
    """What became of one job."""

    job: Job
    refusal: Reason | None = None
    ran_for: float = 0  # In all its attempts.
    running_since: float | None = None


class Span(NamedTuple):
    """A time during which a job or a replica ran without a break."""

    job: Job
    start: float
    end: float


class Simulation:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        state = State(with_nodes_given_back(scenario.policy))
        state.outside_groups, state.meter = dict(scenario.outside_groups), Meter(scenario.spent)
        state.logs_waits = False
        state.set_nodes(scenario.nodes)
        self.playback = Playback(state, self.script_for)
        self.cloud = Cloud(state, scenario.raise_takes)
        self.lives: dict[JobId, Life] = {}
        self.replicas: dict[JobId, Life] = {}  # Those that have started.
        self.pools: dict[int, Workers] = {}  # By service.
        self.spans: list[Span] = []
        self.ended = 0  # Of `lives`: those that have finished or were refused.
        self._admitted: dict[object, Terms | Reason] = {}  # What each request came to, with the nodes as they are.
        self._arrivals, self._timetable = deque(scenario.arrivals), deque(scenario.timetable)
        self._scripts: list[Script] = []
        self.recorded: dict[int, Recorded] = {}  # By number.
        self._by_name: dict[str, list[JobId]] = {}
        self._pools_by_name: dict[str, Workers] = {}

    @property
    def state(self) -> State:
        return self.playback.state

    def script_for(self, job: Job) -> Script:
        if self.recorded:
            return self.recorded[job.id.number].script_for(job)
        return self._scripts[job.id.number - 1]

    @property
    def next_moment(self) -> float:
        moment = min(self.playback.next_moment, self.cloud.next_moment)
        for line in self._arrivals, self._timetable:
            if line and line[0].at < moment:
                moment = line[0].at
        for pool in self.pools.values():
            moment = min(moment, pool.next_moment)
        return moment

    @property
    def part_done(self) -> float:
        """Of the jobs, or of the time if the scenario sets an end."""
        if self.scenario.until < math.inf:
            began = self.scenario.arrivals[0].at if self.scenario.arrivals else 0
            return max(0, self.state.now - began) / (self.scenario.until - began or 1)
        return self.ended / (len(self.lives) + len(self._arrivals) or 1)

    def run(self, watch: "Callable[[Simulation], None] | None" = None) -> "Simulation":
        """`watch` is called after each instant, and may raise to stop the run."""
        until = self.scenario.until
        while (now := self.next_moment) <= until and now < math.inf:
            self.step(now)
            if watch:
                watch(self)
        if until < math.inf:
            self.state.advance(until)
        for life in (*self.lives.values(), *self.replicas.values()):
            self._stop_the_clock(life, self.state.now)
        return self

    def step(self, now: float) -> None:
        self.state.advance(now)
        self._observe(self.playback.report_exits(now))
        for report in self.cloud.reports():
            self._admitted.clear()
            self.send(report)
        for pool in self.pools.values():
            pool.end_tasks()
        while self._timetable and self._timetable[0].at <= now:
            self._carry_out(self._timetable.popleft())
        while self._arrivals and self._arrivals[0].at <= now:
            self._submit(self._arrivals.popleft())
        for pool in self.pools.values():
            pool.work()
        self._observe(self.playback.schedule(now))
        self._observe(review_growth(self.state))

    def send(self, event: Event) -> None:
        self._observe(self.playback.send(event, self.state.now))

    def _carry_out(self, timed: Timed) -> None:
        match timed.what:
            case Start() as start:
                self._scripts.append(Script(stops_in=start.stops_in))
                pool = self._pools_by_name[start.name] = Workers(self, len(self._scripts), start)
                self.pools[pool.id] = pool
                pool.declare()
            case Rescale() as change:
                self._pools_by_name[change.service].scale(change)
            case Cancel(job) if job.number not in self.state.submissions:
                pass  # It was refused.
            case event:
                self.send(event)

    def _submit(self, arrival: Arrival) -> None:
        self._scripts.append(arrival.script)
        number, state = len(self._scripts), self.state
        if arrival.recorded:
            number = arrival.recorded.number
            self.recorded[number] = arrival.recorded
        tasks, limit = arrival.array or ([NO_TASK], None)
        terms = None
        try:
            terms = self.terms_for(arrival)
            delay = arrival.recorded.delay if arrival.recorded else 0
            event = Submit(number, arrival.user, terms, tasks, limit, self._dependencies(arrival), delay)
            if arrival.immediate:
                self._observe(self.playback.schedule(arrival.at))
                check_starts_now(state, event)
            decisions = self.playback.send(event, arrival.at)
        except Refusal as refusal:
            self.ended += len(tasks)
            for task in tasks:
                job = Job(JobId(number, task), arrival.user, terms or Terms(arrival.name, Request(0, 0)), arrival.at)
                self.lives[job.id] = Life(job, refusal.reason)
        else:
            self.lives.update((job.id, Life(job)) for job in state.submissions[number].jobs.values())
            self._observe(decisions)
            if arrival.immediate:
                self._observe(self.playback.schedule(arrival.at))
        self._by_name.setdefault(arrival.name, []).append(JobId(number))

    def terms_for(self, arrival: Arrival) -> Terms:
        """People submit the same thing again and again, and admission need only be asked once."""
        if arrival.recorded and arrival.recorded.settle:
            return arrival.recorded.settle(self.state)
        state, key = self.state, (arrival.user, arrival.choice, *arrival.asked.items())
        if key not in self._admitted:
            try:
                self._admitted[key] = resolve_terms(
                    state, state.person(arrival.user), "", arrival.asked, arrival.choice
                )
            except Refusal as refusal:
                self._admitted[key] = refusal.reason
        answer = self._admitted[key]
        if isinstance(answer, Reason):
            raise Refusal(answer.code, answer.message, **answer.details)
        return answer._replace(name=answer.name or arrival.name)

    def _dependencies(self, arrival: Arrival) -> tuple[Dependency, ...]:
        after = tuple(Dependency(job_id) for name in arrival.after for job_id in self._by_name[name])
        after += arrival.recorded.after if arrival.recorded else ()
        for job_id, _ in after:
            if job_id.number not in self.state.submissions:
                raise Refusal("dependency_failed", f"It depends on job {job_id}, which was refused.")
        return after

    def _observe(self, decisions: list[Decision]) -> None:
        for decision in decisions:
            if isinstance(decision, Order) and (pool := self.pools.get(decision.job.number)):
                pool.obey(decision)
            elif isinstance(decision, TimelineEvent) and (life := self._life_in(decision)):
                if decision.state is not JobState.RUNNING:
                    self._stop_the_clock(life, decision.at)
                    self.ended += decision.state in FINISHED and life.job.replica is None
                elif life.running_since is None:
                    life.running_since = decision.at

    def _life_in(self, event: TimelineEvent) -> Life | None:
        if event.job.number not in self.pools:
            return self.lives.get(event.job)
        if event.job not in self.replicas and event.kind == "started" and (job := self.state.job(event.job)):
            self.replicas[job.id] = Life(job)
        return self.replicas.get(event.job)

    def _stop_the_clock(self, life: Life, now: float) -> None:
        if life.running_since is not None:
            life.ran_for += now - life.running_since
            self.spans.append(Span(life.job, life.running_since, now))
            life.running_since = None
