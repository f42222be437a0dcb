"""Waiting jobs, in lines of equals. If the head of a line cannot start, nobody behind it can."""

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping

from dibs.core.accounting.ledger import Tally
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, Priority, QuotaKey
from dibs.core.resources import Request


def age_order(job: Job) -> tuple[float, JobId]:
    assert job.waiting_since is not None
    return job.waiting_since, job.id


Shape = tuple[str, Priority, Request, float | None, str | None, int]


def shape_of(job: Job) -> Shape:
    terms = job.terms
    if job.attempt is None:  # Nearly always, and this is asked several times for each job.
        return job.user, terms.priority, terms.request, terms.time_limit, None, terms.nodes
    return job.user, terms.priority, job.need, job.time_left, job.frozen_on, terms.nodes


class Queue:
    """A job's shape and age must not change while it is in here. Those with a hold or claim stand apart from lines."""

    def __init__(self) -> None:
        self._cpu = self._memory = self._gpu = self._jobs = 0
        self.tasks_of: dict[int, int] = {}  # How many of each submission's jobs are here.
        self.lines: dict[Shape, list[Job]] = {}
        self.holders: dict[JobId, Job] = {}
        self.apart: dict[JobId, Job] = {}
        self.claims: dict[QuotaKey, dict[JobId, Job]] = {}
        self.unexamined: dict[JobId, Job] = {}  # Heads that no pass has yet tried on every node.
        self.recalled = False  # Some have become unexamined since the walk down the queue began.
        self._blocked_by: dict[str, dict[JobId, Job]] = {}
        self._heads_of: dict[str, list[tuple[float, JobId, Job]]] = {}  # Of each user's lines, oldest first.

    @property
    def needed(self) -> Tally:
        """By all of them together. A gang is one job here, and so is a frozen one."""
        return Tally(self._cpu, self._memory, self._gpu, self._jobs)

    def _count(self, job: Job, sign: int) -> None:
        need, ranks = job.need, sign * job.terms.nodes
        self._cpu += need.cpu * ranks
        self._memory += need.memory * ranks
        self._gpu += need.gpu * ranks
        self._jobs += sign

    def add(self, job: Job) -> None:
        self._count(job, 1)
        self.tasks_of[job.id.number] = self.tasks_of.get(job.id.number, 0) + 1
        if job.holds:
            self.holders[job.id] = job
        for quota in job.claim.quotas if job.claim else ():
            self.claims.setdefault(quota, {})[job.id] = job
        if job.holds or job.claim:
            self.apart[job.id] = job
        else:
            line = self.lines.setdefault(shape_of(job), [])
            if line and age_order(job) > age_order(line[-1]):
                line.append(job)
                return
            insort(line, job, key=age_order)
            if line[0] is not job:
                return
            if len(line) > 1:
                self.unexamined.pop(line[1].id, None)
                self._drop_head(line[1])
            self._add_head(job)
        self.unexamined[job.id] = job

    def remove(self, job: Job) -> None:
        self._count(job, -1)
        if left := self.tasks_of.pop(job.id.number) - 1:
            self.tasks_of[job.id.number] = left
        self.unexamined.pop(job.id, None)
        self.holders.pop(job.id, None)
        if self.apart.pop(job.id, None) is not None:
            for quota in job.claim.quotas if job.claim else ():
                del self.claims[quota][job.id]
                self.recall(quota[0])
            return
        shape = shape_of(job)
        line = self.lines[shape]
        position = 0 if line[0] is job else bisect_left(line, age_order(job), key=age_order)
        del line[position]
        if position == 0:
            if line:
                self.unexamined[line[0].id] = line[0]
                self._add_head(line[0])
            else:
                del self.lines[shape]
            self._drop_head(job)

    def _add_head(self, job: Job) -> None:
        insort(self._heads_of.setdefault(job.user, []), (*age_order(job), job))

    def _drop_head(self, job: Job) -> None:
        heads = self._heads_of[job.user]
        del heads[bisect_left(heads, age_order(job))]
        if not heads:
            del self._heads_of[job.user]

    def line_of(self, job: Job) -> list[Job] | None:
        return None if job.id in self.apart else self.lines[shape_of(job)]

    def oldest_of(self, user: str) -> Job | None:
        """Of those in lines."""
        heads = self._heads_of.get(user)
        return heads[0][2] if heads else None

    def follow(self, original: "Queue", twins: Mapping[JobId, Job]) -> None:
        """Has a fork's queue take over what the passes have found out about the original."""
        examined = {job.id for job in original.heads()} - original.unexamined.keys()
        self.unexamined = {job_id: job for job_id, job in self.unexamined.items() if job_id not in examined}
        self._blocked_by = {
            account: {job_id: twins[job_id] for job_id in jobs if job_id in twins}
            for account, jobs in original._blocked_by.items()
        }

    def set_aside(self, job: Job, account: str) -> None:
        """Notes that the account keeps the job back."""
        self._blocked_by.setdefault(account, {})[job.id] = job

    def recall(self, account: str) -> None:
        """Has the jobs that the account kept back tried again, on every node."""
        for job in self._blocked_by.pop(account, {}).values():
            if self._is_head(job):
                self.unexamined[job.id] = job
                self.recalled = True

    def _is_head(self, job: Job) -> bool:
        if job.holds or job.claim:
            return job.id in self.apart
        return job.queued and job in self.lines.get(shape_of(job), [])[:1]

    def heads(self) -> Iterator[Job]:
        """Every job that could be the next to start."""
        yield from self.apart.values()
        for line in self.lines.values():
            yield line[0]
