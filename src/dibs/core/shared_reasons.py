"""The reasons of many jobs at one moment. Those that wait behind the same thing get one, which is worked out once."""

from bisect import bisect_right
from collections.abc import Hashable
from functools import cached_property

from dibs.core.jobs import Job, JobState
from dibs.core.reasons import Reason
from dibs.core.scheduling.obstacles import obstacle, reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.ranking import Key, standing
from dibs.core.state import State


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
