"""The front of the queue, with why each job waits and when it should start."""

from dibs.core.explaining.forecast import forecasts
from dibs.core.scheduling.obstacles import obstacle
from dibs.core.scheduling.order import front
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.state.model import State
from dibs.documents.jobs.views import reason_view, resources_view
from dibs.server.overview.views import QueueView, WaitingView
from dibs.store.store import Store

SHARED_FOR = 2  # Seconds. Its messages say how long is left.


class QueueFront:
    """Viewers share one answer for a moment, unless the writer has taken a turn."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: tuple[tuple[int, int], QueueView] | None = None

    def view(self, state: State, turn: int, most: int) -> QueueView:
        latest = self._latest
        if latest is None or latest[0] != (turn, most) or state.now >= latest[1]["at"] + SHARED_FOR:
            latest = self._latest = (turn, most), _view(state, self._store, most)
        return latest[1]


def _view(state: State, store: Store, most: int) -> QueueView:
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
        "not_yet_queued": store.not_yet_queued(),
        "jobs": jobs,
    }
