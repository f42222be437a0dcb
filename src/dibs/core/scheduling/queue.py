"""Waiting jobs, in lines of equals. If the head of a line cannot start, nobody behind it can."""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator

from dibs.core.jobs import Job, JobId


def age_order(job: Job) -> tuple[float, JobId]:
    assert job.waiting_since is not None
    return job.waiting_since, job.id


def shape_of(job: Job) -> Hashable:
    return job.user, job.terms.priority, job.need, job.time_left, job.frozen_on


class Queue:
    """A job's shape and age must not change while it is in here. Jobs with a hold stand apart from the lines."""

    def __init__(self) -> None:
        self.lines: dict[Hashable, list[Job]] = {}
        self.holders: dict[JobId, Job] = {}
        self.unexamined: dict[JobId, Job] = {}  # Heads that no pass has yet tried on every node.

    def add(self, job: Job) -> None:
        if job.holds:
            self.holders[job.id] = job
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
        self.unexamined[job.id] = job

    def remove(self, job: Job) -> None:
        self.unexamined.pop(job.id, None)
        if self.holders.pop(job.id, None) is not None:
            return
        shape = shape_of(job)
        line = self.lines[shape]
        position = 0 if line[0] is job else bisect_left(line, age_order(job), key=age_order)
        del line[position]
        if not line:
            del self.lines[shape]
        elif position == 0:
            self.unexamined[line[0].id] = line[0]

    def heads(self) -> Iterator[Job]:
        """Every job that could be the next to start."""
        yield from self.holders.values()
        for line in self.lines.values():
            yield line[0]
