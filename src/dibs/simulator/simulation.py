"""Plays a scenario through the core. At each instant: exits, then arrivals, then one pass."""

import math
from collections import deque
from dataclasses import dataclass

from dibs.core.admission import resolve_terms
from dibs.core.events import Decision, Step, Submit
from dibs.core.jobs import NO_TASK, Job, JobId, JobState, Terms
from dibs.core.playback import Playback, Script
from dibs.core.reasons import Reason, Refusal
from dibs.core.resources import Request
from dibs.core.state import State
from dibs.core.why import check_starts_now
from dibs.simulator.scenario import Arrival, Scenario


@dataclass(slots=True)
class Life:
    """What became of one job."""

    job: Job
    refusal: Reason | None = None
    ran_for: float = 0  # In all its attempts.
    running_since: float | None = None


class Simulation:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.state = State(scenario.policy)
        for node in scenario.nodes:
            self.state.set_node(node)
        self.lives: dict[JobId, Life] = {}
        self._scripts: list[Script] = []
        self._by_name: dict[str, list[JobId]] = {}
        self._playback = Playback(self.state, lambda job: self._scripts[job.id.number - 1])

    def run(self) -> "Simulation":
        arrivals, playback, until = deque(self.scenario.arrivals), self._playback, self.scenario.until
        while (now := min(arrivals[0].at if arrivals else math.inf, playback.next_moment)) <= until and now < math.inf:
            self._observe(playback.report_exits(now))
            while arrivals and arrivals[0].at <= now:
                self._submit(arrivals.popleft())
            self._observe(playback.schedule(now))
        if until < math.inf:
            self.state.advance(until)
        for life in self.lives.values():
            self._stop_the_clock(life, self.state.now)
        return self

    def _submit(self, arrival: Arrival) -> None:
        self._scripts.append(arrival.script)
        number, state = len(self._scripts), self.state
        tasks, limit = arrival.array or ([NO_TASK], None)
        terms = Terms(arrival.name, Request(0, 0))
        try:
            terms = resolve_terms(state, state.person(arrival.user), arrival.name, arrival.asked, arrival.choice)
            event = Submit(number, arrival.user, terms, tasks, limit, self._dependencies(arrival))
            if arrival.immediate:
                self._observe(self._playback.schedule(arrival.at))
                check_starts_now(state, event)
            decisions = self._playback.send(event, arrival.at)
        except Refusal as refusal:
            for task in tasks:
                job = Job(JobId(number, task), arrival.user, terms, arrival.at)
                self.lives[job.id] = Life(job, refusal.reason)
        else:
            self.lives.update((job.id, Life(job)) for job in state.submissions[number].jobs.values())
            self._observe(decisions)
            if arrival.immediate:
                self._observe(self._playback.schedule(arrival.at))
        self._by_name.setdefault(arrival.name, []).append(JobId(number))

    def _dependencies(self, arrival: Arrival) -> tuple[JobId, ...]:
        after = tuple(job_id for name in arrival.after for job_id in self._by_name[name])
        for job_id in after:
            if job_id.number not in self.state.submissions:
                raise Refusal("dependency_failed", f"It depends on job {job_id}, which was refused.")
        return after

    def _observe(self, decisions: list[Decision]) -> None:
        for step in decisions:
            if isinstance(step, Step) and (life := self.lives.get(step.job)):
                if step.state is not JobState.RUNNING:
                    self._stop_the_clock(life, step.at)
                elif life.running_since is None:
                    life.running_since = step.at

    @staticmethod
    def _stop_the_clock(life: Life, now: float) -> None:
        if life.running_since is not None:
            life.ran_for += now - life.running_since
            life.running_since = None
