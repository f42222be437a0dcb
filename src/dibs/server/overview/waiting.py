"""The front of the queue, with why each job waits and when it should start."""

from dibs.core.forecast import forecasts
from dibs.core.scheduling.obstacles import obstacle
from dibs.core.scheduling.order import front
from dibs.core.scheduling.outlook import Outlooks
from dibs.documents.views import reason_view, resources_view
from dibs.server.engine import Engine
from dibs.server.overview.views import QueueView, WaitingView


def queue_view(engine: Engine, most: int) -> QueueView:
    state = engine.state
    state.advance(engine.clock.now())
    listed, outlooks = front(state, most), Outlooks(state)
    starts = forecasts(state, [job for job, _ in listed])
    jobs: list[WaitingView] = [
        {
            "id": str(job.id),
            "name": job.terms.name,
            "user": job.user,
            "state": job.state,
            "service": job.terms.name if job.replica else None,
            "priority": job.terms.priority,
            "resources": resources_view(job.terms.request),
            "nodes": job.terms.nodes,
            "time_limit": job.terms.time_limit,
            "tasks": tasks,
            "waiting_since": job.waiting_since or 0,
            "reason": reason_view(obstacle(state, job, outlooks)),
            "expected_start": {"at": starts[job.id].start, "message": starts[job.id].message},
        }
        for job, tasks in listed
    ]
    return {
        "at": state.now,
        "total": state.queue.needed.jobs,
        "not_yet_queued": engine.store.not_yet_queued(),
        "jobs": jobs,
    }
