"""The queue from its front, as a pass would go down it now."""

import heapq
from bisect import bisect_left
from typing import NamedTuple

from dibs.core.jobs.model import Job
from dibs.core.scheduling.ranking import rank
from dibs.core.state.model import State


class Waiting(NamedTuple):
    job: Job
    tasks: int  # Of its submission that are in the queue, itself included.


def front(state: State, most: int) -> list[Waiting]:
    """The first job of each submission that has any in the queue."""
    lines = [*([job] for job in state.queue.apart.values()), *state.queue.lines.values()]
    heap = [(rank(state, line[0]), index, 0) for index, line in enumerate(lines)]
    heapq.heapify(heap)
    firsts: dict[int, Job] = {}
    while heap and len(firsts) < most:
        _, index, position = heapq.heappop(heap)
        line = lines[index]
        firsts.setdefault(line[position].id.number, line[position])
        if (position := _after_its_run(line, position)) < len(line):
            heapq.heappush(heap, (rank(state, line[position]), index, position))
    return [Waiting(job, state.queue.tasks_of[number]) for number, job in firsts.items()]


def _after_its_run(line: list[Job], position: int) -> int:
    """Past the tasks that joined the queue together with this one."""
    job = line[position]
    after = job.waiting_since, job.id.number + 1
    return bisect_left(line, after, position, key=lambda other: (other.waiting_since, other.id.number))
