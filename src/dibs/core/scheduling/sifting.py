"""Which heads a walk down the queue can leave out, since all is plainly as it was for them."""

from collections.abc import Hashable, Iterator

from dibs.core.jobs.model import Job
from dibs.core.scheduling.holds import could_take_a_hold, lane_of
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.reach import names_for
from dibs.core.scheduling.survey import Survey
from dibs.core.state.model import State

KEPT_BACK = ("quota", "over_quota", "budget_spent")
CAPPED = ("control_capacity", "pool_full")
_NOT_FOR_ROOM = KEPT_BACK + CAPPED


class Sieve:
    """A walk only takes room and holds, and starts again if it frees any. Who has no chance gets none later in it."""

    def __init__(self, state: State, outlooks: Outlooks, changed: Survey) -> None:
        self._state, self._outlooks, self._changed = state, outlooks, changed
        self._chances: dict[Hashable, bool] = {}
        self._let_through: set[Job] = set()  # Only for their chance.

    def heads(self) -> Iterator[Job]:
        state, queue, max_wait = self._state, self._state.queue, self._state.policy.scheduling.max_wait
        yield from queue.apart.values()
        for (user, _, _, _, frozen_on, ranks), line in queue.lines.items():
            job, accounts = line[0], state.accounts_of(user)
            due, reason = (job.waiting_since or 0) + max_wait, job.reason
            is_special = frozen_on or ranks > 1 or accounts.capped or accounts.budgeted or accounts.guaranteed
            if (
                is_special
                or due <= state.now
                or job.id in queue.unexamined
                or (reason and reason.code in _NOT_FOR_ROOM)
            ):
                yield job
                continue
            if due < state.next_review:
                state.next_review = due
            if self._has_a_chance(job):
                self._let_through.add(job)
                yield job

    def note_something_taken(self) -> None:
        self._chances = {}

    def has_lost_its_chance(self, job: Job) -> bool:
        return job in self._let_through and not self._has_a_chance(job)

    def _has_a_chance(self, job: Job) -> bool:
        chance = self._chances.get(kind := (job.terms.request, job.terms.priority))
        if chance is None:
            changed = self._changed
            chance = changed.has_space_for(job) or bool(changed.might_make_room_for(job)) or self._may_hold(job)
            self._chances[kind] = chance
        return chance

    def _may_hold(self, job: Job) -> bool:
        rivalry = names_for(self._state, job), lane_of(job), job.terms.priority
        if rivalry not in self._chances:
            self._chances[rivalry] = could_take_a_hold(self._state, self._outlooks, job, self._changed)
        return self._chances[rivalry]
