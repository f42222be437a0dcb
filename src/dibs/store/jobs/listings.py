"""Reading for people: lists of jobs, with each array summed up, and timelines."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, bindparam, exists, func, select, tuple_

from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId
from dibs.core.jobs.model import FINISHED, Job, JobState
from dibs.store.jobs import loading
from dibs.store.jobs.filters import Filter, Page
from dibs.store.schema import array_totals, events, jobs, submissions
from dibs.store.store import Store

_GIVEN = list(map(loading.undecoded, submissions.c["command", "directory", "after", "task_limit", "webhook"]))
_ENTRIES = loading.JOBS.add_columns(*_GIVEN).join(submissions, submissions.c.number == jobs.c.number)
_NUMBERS = bindparam("numbers", expanding=True, type_=BigInteger)
_PLAIN_ENTRIES = _ENTRIES.where(jobs.c.number.in_(_NUMBERS), jobs.c.task == NO_TASK)
_GIVEN_WITH = select(submissions.c.number, *_GIVEN).where(submissions.c.number.in_(_NUMBERS))
_TASKS = _ENTRIES.where(jobs.c.number == bindparam("number"), jobs.c.task.in_(bindparam("tasks", expanding=True)))

_OTHERS = jobs.alias("others")
_FIRST_IN_ITS_STATE = select(func.min(_OTHERS.c.task)).where(
    _OTHERS.c.state == array_totals.c.state, _OTHERS.c.number == array_totals.c.number
)
# In one query, since another server may commit between two.
_ARRAYS = (
    _ENTRIES.add_columns(*array_totals.c["counts", "started", "finished", "cpu_time", "peak_memory"])
    .join(array_totals, array_totals.c.number == jobs.c.number)
    .where(array_totals.c.number.in_(_NUMBERS), jobs.c.task == _FIRST_IN_ITS_STATE.scalar_subquery())
)


class Entry(NamedTuple):
    """A job, a task, or a whole array. An array's `job` is its most telling task, with the array's totals."""

    job: Job
    command: list[str]
    directory: str
    after: tuple[Dependency, ...]
    limit: int | None
    webhook: str | None
    counts: Counter[JobState] | None = None  # Only for a whole array.

    @property
    def id(self) -> JobId:
        return self.job.id if self.counts is None else JobId(self.job.id.number)


def _entry(
    job: Job, command: str, directory: str, after: str, limit: int | None, webhook: str | None, *_: Any
) -> Entry:
    return Entry(job, _decoded(command), _decoded(directory), loading.dependencies(after), limit, webhook)


_decoded = lru_cache(loading.SHARED)(json.loads)


def _entry_from(row: Sequence[Any]) -> Entry:
    return _entry(loading.job_from(row), *row[loading.JOB_WIDTH :])


def entries(store: Store, ids: Sequence[JobId]) -> dict[JobId, Entry]:
    """Leaves out what does not exist."""
    numbers = [job_id.number for job_id in ids if job_id.task == NO_TASK]
    found = [_entry_from(row) for row in store.read_tuples(_PLAIN_ENTRIES, numbers=numbers)] if numbers else []
    if arrays := list(set(numbers) - {entry.id.number for entry in found}):
        found += map(_array_from, store.read_tuples(_ARRAYS, numbers=arrays))
    found += _tasks(store, [job_id for job_id in ids if job_id.task != NO_TASK])
    return {entry.id: entry for entry in found}


def _tasks(store: Store, ids: list[JobId]) -> Iterator[Entry]:
    for number, of_array in groupby(sorted(ids), lambda job_id: job_id.number):
        tasks = [job_id.task for job_id in of_array]
        yield from map(_entry_from, store.read_tuples(_TASKS, number=number, tasks=tasks))


def _array_from(row: Sequence[Any]) -> Entry:
    entry, (counts, started, finished, cpu_time, peak_memory) = _entry_from(row), row[-5:]
    finished = finished if entry.job.state in FINISHED else None
    job = replace(entry.job, started=started, finished=finished, cpu_time=cpu_time, peak_memory=peak_memory)
    return entry._replace(job=job, counts=Counter({JobState(state): count for state, count in counts.items()}))


def is_array(store: Store, job_id: JobId) -> bool | None:
    """None if there is no such job."""
    query = select(jobs.c.task).where(jobs.c.number == job_id.number).limit(1)
    found = store.read(query if job_id.task == NO_TASK else query.where(jobs.c.task == job_id.task))
    return found[0]["task"] != job_id.task if found else None


def latest(store: Store, wanted: Filter, page: Page, in_memory: Callable[[JobId], Job | None]) -> list[Entry]:
    """Each array as one entry. Of a plain job that is in memory, only what came with it is read."""
    if conditions := list(wanted.conditions()):
        query = select(number := jobs.c.number).distinct().where(*conditions)
    else:  # Without stepping over every task of each array.
        query = select(number := submissions.c.number).where(exists().where(jobs.c.number == number))
    if page.before is not None:
        query = query.where(number < page.before.number)
    if page.after is not None:
        query = query.where(number > page.after.number)
    ids = [JobId(number) for (number,) in store.read_tuples(query.order_by(*page.order(number)).limit(page.limit))]
    known = {job_id.number: job for job_id in ids if (job := in_memory(job_id))}
    stored = entries(store, [job_id for job_id in ids if job_id.number not in known])
    found = {job_id.number: entry for job_id, entry in stored.items()}
    for each, *given in store.read_tuples(_GIVEN_WITH, numbers=list(known)) if known else ():
        found[each] = _entry(known[each], *given)
    return [found[job_id.number] for job_id in ids]


def latest_tasks(store: Store, wanted: Filter, page: Page) -> list[Entry]:
    """An entry for each task."""
    key = jobs.c["number", "task"]
    query = _ENTRIES.where(*wanted.conditions())
    if page.before is not None:
        query = query.where(tuple_(*key) < tuple(page.before))
    if page.after is not None:
        query = query.where(tuple_(*key) > tuple(page.after))
    return list(map(_entry_from, store.read_tuples(query.order_by(*page.order(*key)).limit(page.limit))))


def timeline(store: Store, job_id: JobId, *, skip: int, limit: int, from_the_end: bool = False) -> list[TimelineEvent]:
    """Oldest first. A task's timeline includes the events of its whole array."""
    ids = select(events.c.id).where(events.c.number == job_id.number)
    if job_id.task != NO_TASK:
        ids = ids.where(events.c.task.in_([NO_TASK, job_id.task]))
    ids = ids.order_by(events.c.id.desc() if from_the_end else events.c.id).offset(skip).limit(limit)
    return list(map(loading.event_from, store.read(select(events).where(events.c.id.in_(ids)).order_by(events.c.id))))
