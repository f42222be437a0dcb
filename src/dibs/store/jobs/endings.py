"""Finished jobs and tasks, in the order that they ended."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select, tuple_

from dibs.core.jobs.ids import JobId
from dibs.store.jobs.filters import ROWS_IN_A_STRETCH
from dibs.store.schema import jobs
from dibs.store.store import Store


class Ending(NamedTuple):
    finished: float
    id: JobId
    user: str
    submitted: float


def endings_after(store: Store, finished: float, job_id: JobId, numbers: Sequence[int] | None) -> list[Ending]:
    """The next stretch of them, of all jobs or of those with these numbers."""
    # Given numbers, the database must go by those, and not through all that have ended since.
    key = jobs.c.finished + 0 if numbers else jobs.c.finished, jobs.c.number, jobs.c.task
    query = select(*key, jobs.c.user, jobs.c.submitted).where(key[0] >= finished, tuple_(*key) > (finished, *job_id))
    if numbers:
        query = query.where(jobs.c.number.in_(numbers))
    rows = store.read_tuples(query.order_by(*key).limit(ROWS_IN_A_STRETCH))
    return [Ending(end, JobId(number, task), user, submitted) for end, number, task, user, submitted in rows]
