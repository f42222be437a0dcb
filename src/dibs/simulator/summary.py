"""The figures of a simulation, without a view of each job."""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean
from typing import TypedDict

from dibs.simulator.simulation import Life, Simulation

SHORTEST_RUN = 10  # Bounded slowdown counts shorter jobs as this long, so that they do not swamp the mean.


class Waits(TypedDict):
    jobs: int
    refused: int
    waited: int  # How many the waits are of.
    ran: int  # How many the slowdown is of.
    mean_wait: float
    median_wait: float
    p99_wait: float
    max_wait: float
    mean_bounded_slowdown: float


class Summary(Waits):
    utilisation: float


def summary_of(simulation: Simulation) -> Summary:
    return {**waits_of(simulation.lives.values(), simulation.state.now), "utilisation": utilisation_of(simulation) or 0}


def waits_of(lives: Iterable[Life], now: float) -> Waits:
    """A gang counts once, however many ranks it has."""
    lives = [life for life in lives if not life.job.follows]
    measured = sorted_waits(lives, now)
    waits = measured or [0]
    slowdowns = [
        max(1, (life.job.finished - life.job.submitted) / max(life.ran_for, SHORTEST_RUN))
        for life in lives
        if life.job.started is not None and life.job.finished is not None
    ]
    return {
        "jobs": len(lives),
        "refused": sum(life.refusal is not None for life in lives),
        "waited": len(measured),
        "ran": len(slowdowns),
        "mean_wait": fmean(waits),
        "median_wait": percentile(waits, 50),
        "p99_wait": percentile(waits, 99),
        "max_wait": waits[-1],
        "mean_bounded_slowdown": fmean(slowdowns or [1]),
    }


def sorted_waits(lives: Iterable[Life], now: float) -> list[float]:
    return sorted(end - start for start, end in waiting_times(lives, now))


def waiting_times(lives: Iterable[Life], now: float) -> Iterator[tuple[float, float]]:
    """From when to when. A job that still waits or was given up counts, so that starving it cannot flatter a policy."""
    for life in lives:
        job = life.job
        if life.refusal or job.follows:
            continue
        if job.started is not None:
            yield job.submitted, job.started
        elif job.finished is None:
            yield job.submitted, now
        elif not (job.reason and job.reason.code == "dependency_failed"):
            yield job.submitted, job.finished


def percentile(in_order: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return in_order[max(0, math.ceil(len(in_order) * percent / 100) - 1)]


def period_of(simulation: Simulation) -> tuple[float, float]:
    """From the first submission to the last end."""
    now = simulation.state.now
    jobs = [life.job for life in (*simulation.lives.values(), *simulation.replicas.values()) if life.refusal is None]
    first = min((job.submitted for job in jobs), default=0)
    return first, max((now if job.finished is None else job.finished for job in jobs), default=0)


def utilisation_of(simulation: Simulation, resource: str = "cpu") -> float | None:
    """None if no node has any."""
    offers = simulation.cloud.offered(*period_of(simulation))
    offered: float = sum((end - start) * getattr(capacity, resource) for start, end, capacity in offers)
    used: float = sum((end - start) * getattr(job.terms.request, resource) for job, start, end in simulation.spans)
    return used / offered if offered else None
