"""What a simulation prints."""

from statistics import fmean
from typing import Any

from dibs.core.jobs import FINISHED
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.state import State
from dibs.documents.service_views import service_view
from dibs.documents.views import job_view, reason_view
from dibs.simulator.cloud import Cloud
from dibs.simulator.simulation import Life, Simulation
from dibs.simulator.workers import Workers

SHORTEST_RUN = 10  # Bounded slowdown counts shorter jobs as this long, so that they do not swamp the mean.


def results_of(simulation: Simulation) -> dict[str, Any]:
    state, outlooks = simulation.state, Outlooks(simulation.state)
    jobs = [
        {**job_view(life.job, life.refusal), "state": "refused", "ran_for": 0}
        if life.refusal
        else {**job_view(life.job, reason_now(state, life.job, outlooks)), "ran_for": life.ran_for}
        for life in simulation.lives.values()
    ]
    services = [_service(simulation.state, pool, outlooks) for pool in simulation.pools.values()]
    return {"summary": _summary(simulation), "jobs": jobs, "services": services}


def _service(state: State, pool: Workers, outlooks: Outlooks) -> dict[str, Any]:
    if pool.refusal is None:
        view: dict[str, Any] = dict(service_view(state, state.services[pool.id], outlooks))
    else:
        view = {"id": pool.id, "name": pool.start.name, "owner": pool.start.user, "state": "refused"}
        view |= {"reason": reason_view(pool.refusal), "wanted": 0, "replicas": []}
    pool.let_tasks_arrive()
    waits = [*pool.waits.values(), *(state.now - task.at for task in pool.queue if task.number not in pool.waits)]
    tasks = {
        "done": len(pool.done),
        "interrupted": pool.interrupted,
        "running": len(pool.working),
        "waiting": len(pool.queue),
        "mean_wait": fmean(waits or [0]),
        "max_wait": max(waits, default=0),
    }
    refused = [{"at": at, "reason": reason_view(reason)} for at, reason in pool.refused_changes]
    return view | {"tasks": tasks, "refused_changes": refused}


def _summary(simulation: Simulation) -> dict[str, float]:
    now = simulation.state.now
    lives = [life for life in simulation.lives.values() if life.refusal is None]
    # A job that is still waiting counts with its wait so far, so that starving it cannot flatter the figures.
    waits = [
        (now if life.job.started is None else life.job.started) - life.job.submitted
        for life in lives
        if life.job.started is not None or life.job.state not in FINISHED
    ]
    slowdowns = [
        max(1, (life.job.finished - life.job.submitted) / max(life.ran_for, SHORTEST_RUN))
        for life in lives
        if life.job.started is not None and life.job.finished is not None
    ]
    return {
        "jobs": len(simulation.lives),
        "mean_wait": fmean(waits or [0]),
        "max_wait": max(waits, default=0),
        "mean_bounded_slowdown": fmean(slowdowns or [1]),
        "utilisation": _utilisation([*lives, *simulation.replicas.values()], simulation.cloud, now),
    }


def _utilisation(lives: list[Life], cloud: Cloud, now: float) -> float:
    """CPU time in use, over what there was from the first submission to the last end."""
    first = min((life.job.submitted for life in lives), default=0)
    last = max((now if life.job.finished is None else life.job.finished for life in lives), default=0)
    return sum(life.ran_for * life.job.terms.request.cpu for life in lives) / (cloud.cpu_time(first, last) or 1)
