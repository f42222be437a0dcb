"""The one tally of what is in use, by node and by account."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from dibs.core.jobs import Job, JobId
from dibs.core.resources import Amount

NOTHING = Amount()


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
    return Tally(job.terms.request.cpu) if job.live else Tally(*job.terms.request[:3], 1)


class Ledger:
    def __init__(self) -> None:
        self._entries: dict[JobId, tuple[str, Amount, Tally]] = {}
        self._by_node: dict[str, Amount] = {}
        self._by_account: dict[str, Tally] = {}
        self._jobs_of: dict[str, dict[JobId, Job]] = {}  # Only users who have live work are in these three.
        self._accounts_of: dict[str, tuple[str, ...]] = {}
        self._users_in: dict[str, set[str]] = {}

    def on_node(self, node: str) -> Amount:
        return self._by_node.get(node, NOTHING)

    def of_account(self, key: str) -> Tally:
        return self._by_account.get(key, NO_USE)

    def of_job(self, job: Job) -> Tally:
        return self._entries[job.id][2] if job.id in self._entries else NO_USE

    @property
    def users(self) -> Collection[str]:
        return self._jobs_of.keys()

    def users_in(self, key: str) -> Collection[str]:
        return self._users_in.get(key, ())

    def jobs_in(self, key: str) -> Iterator[Job]:
        """In no particular order."""
        return (job for user in self.users_in(key) for job in self._jobs_of[user].values())

    def charge(self, job: Job, node: str, amount: Amount, accounts: tuple[str, ...]) -> None:
        """Replaces whatever the job was charged before."""
        if job.id in self._entries:
            self.release(job)
        if job.user not in self._jobs_of:
            self._jobs_of[job.user] = {}
            self._join(job.user, accounts, NO_USE)
        tally = Tally.of_job(amount)
        self._entries[job.id] = node, amount, tally
        self._jobs_of[job.user][job.id] = job
        self._by_node[node] = self.on_node(node) + amount
        for key in self._accounts_of[job.user]:
            self._by_account[key] = self._by_account[key].plus(tally)

    def release(self, job: Job) -> None:
        """Takes back exactly what was charged, so no tally can go negative. Releasing twice raises."""
        node, amount, tally = self._entries.pop(job.id)
        self._by_node[node] -= amount
        for key in self._accounts_of[job.user]:
            self._by_account[key] = self._by_account[key].minus(tally)
        del self._jobs_of[job.user][job.id]
        if not self._jobs_of[job.user]:
            del self._jobs_of[job.user]
            self._leave(job.user, NO_USE)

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
