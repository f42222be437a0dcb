"""Plays one scenario under two policies, side by side."""

import math
import time
from dataclasses import replace
from random import Random
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.simulator.scenario import Arrival, Scenario
from dibs.simulator.simulation import Life, Simulation

SHAKE = 0.03


class Pair:
    """They go in step, so that both have come equally far whenever the time runs out."""

    def __init__(self, before: Scenario, after: Scenario) -> None:
        self.before, self.after = Simulation(before), Simulation(after)
        self.until = 0.0  # How far they have come.

    @property
    def is_done(self) -> bool:
        return self.until == self.before.scenario.until

    def play(self, deadline: float) -> "Pair":
        both, end, began = (self.before, self.after), self.before.scenario.until, self.until
        moments = [each.next_moment for each in both]
        while (now := min(moments)) <= end:
            self.until = now
            if began < now < end and time.monotonic() > deadline:
                return self
            for side, simulation in enumerate(both):
                if moments[side] == now:
                    simulation.step(now)
                    moments[side] = simulation.next_moment
        self.until = end
        return self


def _shaken(arrivals: list[Arrival], seed: int) -> list[Arrival]:
    """With slightly other run times. A finding that does not survive this was the luck of one order of events."""
    chance = Random(seed)

    def shake(arrival: Arrival) -> Arrival:
        assert arrival.recorded is not None
        limit = arrival.asked.get("time_limit") or math.inf

        def other(runs_for: float) -> float:
            return runs_for if runs_for >= limit else min(limit, runs_for * chance.uniform(1 - SHAKE, 1 + SHAKE))

        scripts = {
            task: [script._replace(runs_for=other(script.runs_for)) for script in tries]
            for task, tries in arrival.recorded.scripts.items()
        }
        return arrival._replace(recorded=arrival.recorded._replace(scripts=scripts))

    return list(map(shake, arrivals))


def shaken_pair(before: Scenario, after: Scenario, seed: int, until: float) -> Pair:
    arrivals = _shaken(before.arrivals, seed)
    return Pair(*(replace(each, arrivals=arrivals, until=until) for each in (before, after)))


class Wait(NamedTuple):
    user: str
    before: float
    after: float
    ran_for: float


def waits_in(pair: Pair) -> list[Wait]:
    """Of the jobs that joined the queue under both policies. A gang counts once."""
    before, after = _waits(pair.before, pair.until), _waits(pair.after, pair.until)
    return [
        Wait(life.job.user, before[job_id], after[job_id], _ran_for(life, pair.until))
        for job_id, life in pair.before.lives.items()
        if job_id in before and job_id in after
    ]


def _waits(simulation: Simulation, now: float) -> dict[JobId, float]:
    """All the time from being ready to ending that it did not run, so giving way counts and dependencies do not."""
    ends: dict[JobId, float] = {}
    for job_id, life in simulation.lives.items():
        end = ends[job_id] = math.inf if life.job.finished is None else life.job.finished
        ends[JobId(job_id.number)] = max(end, ends.get(JobId(job_id.number), 0))
    waits, ready_at = {}, dict[int, float]()
    for number, recorded in simulation.recorded.items():
        ready_at[number] = max((ends.get(other, math.inf) for other, _ in recorded.after), default=0)
    for job_id, life in simulation.lives.items():
        job = life.job
        ready, end = max(job.submitted, ready_at[job_id.number]), now if job.finished is None else job.finished
        never_queued = life.refusal or ready > end or (job.reason and job.reason.code == "dependency_failed")
        if not (never_queued or job.follows or simulation.recorded[job_id.number].was_running):
            waits[job_id] = max(0, round(end - ready - _ran_for(life, now), 3))
    return waits


def _ran_for(life: Life, now: float) -> float:
    return life.ran_for + (0 if life.running_since is None else now - life.running_since)
