"""What people asked for and were told, and what the back ends were ordered to do. The server never sees it."""

import math
from dataclasses import dataclass, field

from dibs.core.jobs.model import Wanted
from dibs.core.text.units import WHOLE
from tests.faults.simulation.world import EXCEEDED, LOST, TWICE

USERS = ["ada", "bo", "cy"]
GROUP = ["ada", "bo"]


@dataclass(eq=False)
class Wish:
    """A job or a service. Its name is its idempotency key too."""

    name: str
    user: str
    first_policy: int  # The oldest that may have been in force when it was sent.
    tasks: tuple = ()
    at_once: float = math.inf
    is_gang: bool = False
    number: int | None = None  # Once it has been accepted.
    launched_as: int | None = None
    may_be_cancelled: bool = False
    may_be_retried: bool = False
    must_be_cancelled: set = field(default_factory=set)


class Ledger:
    def __init__(self, world):
        self.world, self.wishes = world, {}
        self.quotas = [{}]  # Of each policy that was sent: by the users that they cover, in the core's units.
        self.accepted_policy = 0  # An index into those.
        self.accepted_text = None
        self._work, self._wanted, self._ended = {}, {}, set()  # The first two are of attempts that have not ended.

    def wish(self, name, user, **more):
        return self.wishes.setdefault(name, Wish(name, user, self.accepted_policy, **more))

    def accepted(self, wish, number):
        holder = next((each for each in self.wishes.values() if each.number == number), wish)
        self.world.expect(holder is wish, LOST, f"{wish.name} was given {number}, the number of {holder.name}.")
        wish.number = number

    def launching(self, attempt, work, earlier):
        wish, expect = self.wishes[work.name], self.world.expect
        for other in earlier:
            expect(other.work is None or other.work.name == work.name, TWICE, f"Two jobs are called {attempt.job}.")
        if work.is_replica:
            return
        wish.launched_as = wish.launched_as or attempt.job.number
        expect(wish.launched_as == attempt.job.number, TWICE, f"{wish.name} ran as job {wish.launched_as} already.")
        is_done = any(each.has_succeeded for each in earlier) and not (wish.may_be_retried or wish.is_gang)
        expect(not is_done, TWICE, f"{attempt} starts, though the job has succeeded.")

    def ordered(self, attempt, wanted, work):
        """Quotas are judged by orders, since a freeze on one node and a launch on another arrive in any order."""
        if attempt in self._ended:
            return
        before, self._wanted[attempt] = self._wanted.get(attempt), wanted
        if wanted is not Wanted.RUN or before is Wanted.RUN:
            return
        first = self._work.setdefault(attempt, work)
        self.world.expect(first[:4] == work[:4] and first.node == work.node, TWICE, f"{attempt} was ordered two ways.")
        wish = self.wishes[work.name]
        drawn_on = ["cpu"] if before else ["cpu", "memory", "jobs", *(["gpu"] if any(work.amount.gpus) else [])]
        for users in ((work.user,), *([tuple(GROUP)] if work.user in GROUP else [])):
            used = self._used_by(users)
            for resource in drawn_on:
                most = max(each.get(users, {}).get(resource, math.inf) for each in self.quotas[wish.first_policy :])
                self.world.expect(used[resource] <= most, EXCEEDED, f"{users} have {used}, over {most} of {resource}.")
        together = sum(each.name == work.name for each in self._work.values())
        self.world.expect(together <= wish.at_once, EXCEEDED, f"{together} tasks of {wish.name} run at once.")

    def ended(self, process):
        self._ended.add(process.id)
        self._work.pop(process.id, None)
        self._wanted.pop(process.id, None)

    def _used_by(self, users):
        theirs = {attempt: work.amount for attempt, work in self._work.items() if work.user in users}
        return {
            "cpu": sum(each.cpu for attempt, each in theirs.items() if self._wanted[attempt] is Wanted.RUN) / WHOLE,
            "memory": sum(each.memory for each in theirs.values()),
            "gpu": sum(sum(each.gpus) for each in theirs.values()) / WHOLE,
            "jobs": len(theirs),
        }
