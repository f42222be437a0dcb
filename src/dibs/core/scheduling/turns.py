"""The heads of the lines, dealt out in the order of the queue while starts keep changing that order."""

import heapq
from collections.abc import Iterable, Iterator

from dibs.core.accounting.accounts import has_shares
from dibs.core.jobs.model import Job
from dibs.core.scheduling.ranking import Key, place_of, rank_from
from dibs.core.state.model import State


class Turns:
    """A start moves all its owner's jobs back alike, so only each user's first is ranked against other people's."""

    def __init__(self, state: State, heads: Iterable[Job]) -> None:
        self._state = state
        self._of_user: dict[str, list[tuple[Key, Job]]] = {}
        for job in heads:
            self.add(job)

    def add(self, job: Job) -> None:
        """Once they are being dealt out, only for the user whose turn it is."""
        heapq.heappush(self._of_user.setdefault(job.user, []), (place_of(self._state, job), job))

    def __iter__(self) -> Iterator[Job]:
        are_several = len(self._of_user) > 1
        firsts = [(self._rank_of(user) if are_several else (), user) for user in self._of_user]
        heapq.heapify(firsts)
        move_each_other = are_several and has_shares(self._state.policy)
        while firsts:
            key, user = firsts[0]
            if move_each_other and (fresh := self._rank_of(user)) > key:
                heapq.heapreplace(firsts, (fresh, user))
                continue
            yield heapq.heappop(self._of_user[user])[1]
            if not self._of_user[user]:
                heapq.heappop(firsts)
            elif len(firsts) > 1:
                heapq.heapreplace(firsts, (self._rank_of(user), user))

    def _rank_of(self, user: str) -> Key:
        return rank_from(self._state, *self._of_user[user][0])
