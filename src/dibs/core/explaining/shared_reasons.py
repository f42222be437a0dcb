"""The reasons of many jobs. Those that wait behind the same thing get one, which is worked out once."""

from bisect import bisect_right
from collections.abc import Hashable
from functools import cached_property

from dibs.core.jobs.model import Job, JobState
from dibs.core.reasons import Reason
from dibs.core.scheduling.obstacles import obstacle, reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.queue import shape_of
from dibs.core.scheduling.ranking import Key, is_overdue, standing
from dibs.core.state.model import State

_SAME_FOR_A_LINE = frozenset({"insufficient_resources", "capacity_held", "control_capacity", "pool_full", "quota"})


class Reasons:
    """For as long as the state stands still."""

    def __init__(self, state: State) -> None:
        self._state, self.outlooks = state, Outlooks(state)
        self._found: dict[Hashable, Reason] = {}

    def of(self, job: Job) -> Reason | None:
        state = self._state
        is_in_a_line = job.state is JobState.PENDING and job.queued and not (job.holds or job.claim)
        if not is_in_a_line or job.id in state.comings.destined:
            return reason_now(state, job, self.outlooks)
        # Its name never matters, and its age only for which holds and claims it must heed.
        heeded = bisect_right(self._standings, standing(state, job)) if state.queue.apart else 0
        key = job.user, job.terms[1:], heeded
        if (reason := self._found.get(key)) is None:
            reason = self._found[key] = obstacle(state, job, self.outlooks)
        return reason

    @cached_property
    def _standings(self) -> list[Key]:
        return sorted(standing(self._state, job) for job in self._state.queue.apart.values())


def log_changed_reasons(state: State) -> None:
    unexplained, state.unexplained = state.unexplained, {}
    if not (unexplained and state.logs_waits):
        return
    outlooks = Outlooks(state)
    for job in unexplained.values():
        if job.queued:
            reason = _shared_obstacle(state, job, outlooks)
            if job.reason is None or job.reason.code != reason.code:
                state.record(job, "waiting", reason, job.state)


def _shared_obstacle(state: State, job: Job, outlooks: Outlooks) -> Reason:
    """What stops one job of a line stops the rest, so joining a long line costs no search."""
    if job.holds or job.claim or job.live or state.comings.awaited or is_overdue(state, job):
        return obstacle(state, job, outlooks)
    reason = state.obstacles.get(shape := shape_of(job)) or obstacle(state, job, outlooks)
    if reason.code in _SAME_FOR_A_LINE:
        state.obstacles[shape] = reason
    return reason
