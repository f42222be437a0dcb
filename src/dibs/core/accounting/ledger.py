"""The one tally of what is in use, by node, by account and by pool."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Attempt, Job, Preempt
from dibs.core.resources import NOTHING, Amount, Request
from dibs.core.scheduling.packing import Mix


class Tally(NamedTuple):
    """What quotas count."""

    cpu: int = 0
    memory: int = 0
    gpu: int = 0
    jobs: int = 0

    @classmethod
    def of_job(cls, amount: Amount) -> "Tally":
        return cls(amount.cpu, amount.memory, sum(amount.gpus), 1)

    def of(self, resource: str) -> int:
        amount: int = getattr(self, resource)
        return amount

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.cpu + other.cpu, self.memory + other.memory, self.gpu + other.gpu, self.jobs + other.jobs)

    def minus(self, other: "Tally") -> "Tally":
        return Tally(self.cpu - other.cpu, self.memory - other.memory, self.gpu - other.gpu, self.jobs - other.jobs)


NO_USE = Tally()


def needed_by(job: Job) -> Tally:
    """What a start or a thaw adds to its accounts."""
    request, ranks = job.terms.request, job.terms.nodes
    if job.live:
        return Tally(request.cpu)
    return Tally(request.cpu * ranks, request.memory * ranks, request.gpu * ranks, ranks)


class PoolUse(NamedTuple):
    jobs: int = 0
    slots: int = 0


@dataclass(slots=True)
class _Entry:
    node: str
    amount: Amount
    tally: Tally
    controller: str
    cost: int  # Unless it is part of the amount.
    pool: str | None
    request: Request
    preemptible: bool


class Ledger:
    def __init__(self) -> None:
        self.total = NO_USE
        self.gpu_mix = Mix()
        self.preemptible: dict[str, int] = {}  # By node, for those that have any: how many jobs could give way.
        self._entries: dict[JobId, _Entry] = {}
        self._by_pool: dict[str | None, tuple[int, int]] = {}
        self._by_node: dict[str, Amount] = {}
        self._by_account: dict[str, Tally] = {}
        self._jobs_of: dict[str, dict[JobId, Job]] = {}  # Only users who have live work are in these three.
        self._accounts_of: dict[str, tuple[str, ...]] = {}
        self._users_in: dict[str, set[str]] = {}

    def copy(self) -> "Ledger":
        other = Ledger()
        other.total, other._entries, other._by_pool = self.total, dict(self._entries), dict(self._by_pool)
        other.gpu_mix, other.preemptible = self.gpu_mix.copy(), dict(self.preemptible)
        other._by_node, other._by_account = dict(self._by_node), dict(self._by_account)
        other._jobs_of = {user: dict(jobs) for user, jobs in self._jobs_of.items()}
        other._accounts_of = dict(self._accounts_of)
        other._users_in = {key: set(users) for key, users in self._users_in.items()}
        return other

    def replace(self, twin: Job) -> None:
        """Has a fork's copy of a job stand for the original."""
        self._jobs_of[twin.user][twin.id] = twin

    def on_node(self, node: str) -> Amount:
        return self._by_node.get(node, NOTHING)

    def through_pool(self, pool: str) -> PoolUse:
        return PoolUse(*self._by_pool.get(pool, ()))

    def of_account(self, key: str) -> Tally:
        return self._by_account.get(key, NO_USE)

    def of_job(self, job: Job) -> Tally:
        return self._entries[job.id].tally if job.id in self._entries else NO_USE

    @property
    def users(self) -> Collection[str]:
        return self._jobs_of.keys()

    def users_in(self, key: str) -> Collection[str]:
        return self._users_in.get(key, ())

    def jobs_in(self, key: str) -> Iterator[Job]:
        """In no particular order."""
        return (job for user in self.users_in(key) for job in self._jobs_of[user].values())

    def charge(self, job: Job, attempt: Attempt, accounts: tuple[str, ...]) -> None:
        """Replaces whatever the job was charged before."""
        if job.id in self._entries:
            self.release(job)
        if job.user not in self._jobs_of:
            self._jobs_of[job.user] = {}
            self._join(job.user, accounts, NO_USE)
        node, amount, controller = attempt.node, attempt.charge, attempt.controller
        tally, cost = Tally.of_job(amount), 0 if controller == node else attempt.cost
        preemptible = job.terms.preempt is not Preempt.NEVER
        entry = _Entry(node, amount, tally, controller, cost, attempt.pool, job.terms.request, preemptible)
        self._entries[job.id], self.total = entry, self.total.plus(tally)
        self._count_the_rest(entry, 1)
        self._jobs_of[job.user][job.id] = job
        self._by_node[node] = self.on_node(node) + amount
        for key in self._accounts_of[job.user]:
            self._by_account[key] = self._by_account[key].plus(tally)

    def release(self, job: Job) -> None:
        """Takes back exactly what was charged, so no tally can go negative. Releasing twice raises."""
        entry = self._entries.pop(job.id)
        node, amount, tally = entry.node, entry.amount, entry.tally
        self.total = self.total.minus(tally)
        self._count_the_rest(entry, -1)
        self._by_node[node] -= amount
        for key in self._accounts_of[job.user]:
            self._by_account[key] = self._by_account[key].minus(tally)
        del self._jobs_of[job.user][job.id]
        if not self._jobs_of[job.user]:
            del self._jobs_of[job.user]
            self._leave(job.user, NO_USE)

    def _count_the_rest(self, entry: _Entry, sign: int) -> None:
        if entry.cost:
            self._by_node[entry.controller] = self.on_node(entry.controller) + Amount(slots=sign * entry.cost)
        jobs, slots = self._by_pool.get(entry.pool, (0, 0))
        self._by_pool[entry.pool] = jobs + sign, slots + sign * entry.request.slots
        if entry.request.gpu:
            self.gpu_mix.count(entry.request[:3], sign)
        if entry.preemptible and (left := self.preemptible.pop(entry.node, 0) + sign):
            self.preemptible[entry.node] = left

    def move(self, user: str, accounts: tuple[str, ...]) -> None:
        """Charges the user's live work to other groups."""
        if self._accounts_of.get(user, accounts) != accounts:
            tally = self._by_account[user]
            self._leave(user, tally)
            self._join(user, accounts, tally)

    def _join(self, user: str, accounts: tuple[str, ...], tally: Tally) -> None:
        self._accounts_of[user] = accounts
        for key in accounts:
            self._users_in.setdefault(key, set()).add(user)
            self._by_account[key] = self.of_account(key).plus(tally)

    def _leave(self, user: str, tally: Tally) -> None:
        for key in self._accounts_of.pop(user):
            self._users_in[key].remove(user)
            self._by_account[key] = self._by_account[key].minus(tally)
