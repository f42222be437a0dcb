"""A simulation's jobs and services as JSON."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from dibs.core.explaining.shared_reasons import Reasons
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.state.model import State
from dibs.documents.jobs.views import job_view, reason_view
from dibs.documents.services.views import service_view
from dibs.simulator.simulation import Life, Simulation
from dibs.simulator.summary import summary_of
from dibs.simulator.workers import Workers

_SUMMARY_KEYS = ("jobs", "mean_wait", "max_wait", "mean_bounded_slowdown", "utilisation")


def results_of(simulation: Simulation, *, every_rank: bool = True) -> dict[str, Any]:
    jobs = job_views(simulation, (life for life in simulation.lives.values() if every_rank or not life.job.follows))
    return {"summary": short_summary(simulation), "jobs": jobs, "services": service_views(simulation)}


def short_summary(simulation: Simulation) -> dict[str, object]:
    figures = dict(summary_of(simulation))
    return {key: figures[key] for key in _SUMMARY_KEYS}


def job_views(simulation: Simulation, lives: Iterable[Life]) -> list[dict[str, Any]]:
    reasons = Reasons(simulation.state)
    return [
        {**job_view(life.job, life.refusal), "state": "refused", "ran_for": 0}
        if life.refusal
        else {**job_view(life.job, reasons.of(life.job)), "ran_for": life.ran_for}
        for life in lives
    ]


def service_views(simulation: Simulation) -> list[dict[str, Any]]:
    outlooks = Outlooks(simulation.state)
    return [_service(simulation.state, pool, outlooks) for pool in simulation.pools.values()]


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
