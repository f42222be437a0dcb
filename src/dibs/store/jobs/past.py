"""The work of a recent period, for a replay. It is read in short stretches, and the scheduler runs in between."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import TypeVar

from sqlalchemy import ColumnElement, RowMapping, Table, and_, bindparam, func, select

from dibs.core.jobs.ids import NO_TASK
from dibs.store.jobs.past_records import SubmissionRecord, attempt_record, job_record, submission_record
from dibs.store.jobs.rows import PLAIN_TERMS
from dibs.store.schema import attempts, events, jobs, submissions
from dibs.store.store import Store

JOBS_AT_ONCE, KEYS_AT_ONCE = 50, 2000

T = TypeVar("T")
Page = list[SubmissionRecord]
Pausing = Generator[Page, None, T]  # An empty page is only a pause.

_TERMS = (*PLAIN_TERMS, "cpu", "memory", "gpu", "gpu_model", "place", "slots", "priority", "preempt")
_PLAIN = ("task", "name", "nodes", "state", "submitted", "finished", "paused", "failures", "peak_memory")

_ACTIVE = and_(
    jobs.c.number.in_(bindparam("numbers", expanding=True)),
    jobs.c.task > bindparam("after_task"),
    func.coalesce(jobs.c.finished, bindparam("since")) >= bindparam("since"),
)
_JOBS = (
    select(*jobs.c[tuple(dict.fromkeys(("number", "reason", *_PLAIN, *_TERMS)))])
    .where(_ACTIVE)
    .order_by(jobs.c.number, jobs.c.task)
    .limit(JOBS_AT_ONCE)
)
_KEYS = _JOBS.with_only_columns(jobs.c.number, jobs.c.task).subquery()


def _of_the_page(table: Table) -> ColumnElement[bool]:
    return and_(table.c.number == _KEYS.c.number, table.c.task == _KEYS.c.task)


_ATTEMPTS = (
    select(*attempts.c["number", "task", "node", "started", "turn_started", "ran_before", "has_cpu", "ended"])
    .add_columns(attempts.c.stop_cause, attempts.c.metered)
    .join_from(_KEYS, attempts, _of_the_page(attempts))
    .order_by(attempts.c.attempt)
)
_MARKS = (
    select(*events.c["number", "task", "at", "kind", "reason"])
    .join_from(_KEYS, events, _of_the_page(events))
    .where(events.c.kind.in_(("retried", "updated")))
    .order_by(events.c.at)
)
_SUBMISSIONS = select(*submissions.c["number", "user", "after", "task_limit", "asked", "recipe"]).where(
    submissions.c.number.in_(bindparam("numbers", expanding=True))
)
_COUNT = select(func.count().label("jobs")).where(_ACTIVE)


class Past:
    """At most `most` of the latest jobs, and as many again that were already there when the period began."""

    def __init__(self, store: Store, since: float, until: float, most: int) -> None:
        self._store, self._most = store, most
        self.since, self.until = since, until
        self.is_shortened = False
        self.unread = 0

    def pages(self) -> Iterator[Page]:
        """A submission with many tasks comes in several parts."""
        last, boundary = self._store.last_number(), self._shorten()
        numbers = sorted({*(yield from self._unfinished()), *(yield from self._with_an_event())})
        yield from self._read([number for number in numbers if number <= boundary])
        yield from self._read([number for number in numbers if boundary < number <= last])

    def _shorten(self) -> int:
        """Returns the number of the last submission that is not wholly among the latest jobs."""
        newest_first = select(jobs.c.number).order_by(jobs.c.number.desc(), jobs.c.task.desc())
        if not (found := self._store.read(newest_first.offset(self._most).limit(1))):
            return 0
        boundary: int = found[0]["number"]
        first_event = select(events.c.at).where(events.c.number == boundary).order_by(events.c.task).limit(1)
        if (made := self._store.read(first_event)) and made[0]["at"] > self.since:
            self.since, self.is_shortened = made[0]["at"], True
        return boundary

    def _unfinished(self) -> Pausing[set[int]]:
        found: set[int] = set()
        unfinished, last = select(jobs.c.number).where(jobs.c.finished.is_(None)).order_by(jobs.c.number), 0
        while rows := self._store.read(unfinished.where(jobs.c.number > last).limit(KEYS_AT_ONCE)):
            found.update(row["number"] for row in rows)
            last = rows[-1]["number"]
            yield []
        return found

    def _with_an_event(self) -> Pausing[set[int]]:
        """Events are numbered in order of time, which finds the jobs that ended lately without an index for it."""
        found: set[int] = set()
        top = self._store.read(select(func.max(events.c.id).label("last")))[0]["last"] or 0
        latest = select(events.c.number, func.max(events.c.at).label("at")).group_by(events.c.number)
        for high in range(top, 0, -KEYS_AT_ONCE):
            rows = self._store.read(latest.where(events.c.id.between(high - KEYS_AT_ONCE + 1, high)))
            found.update(row["number"] for row in rows if row["at"] >= self.since)
            if any(row["at"] < self.since for row in rows):
                break
            yield []
        return found

    def _read(self, numbers: list[int]) -> Iterator[Page]:
        left, place, after_task = self._most, 0, NO_TASK - 1
        while place < len(numbers):
            wanted = numbers[place : place + (JOBS_AT_ONCE if after_task < NO_TASK else 1)]
            which = {"numbers": wanted, "after_task": after_task, "since": self.since}
            if left > 0:
                rows = self._store.read(_JOBS, **which)
            else:
                rows = []
                self.unread += self._store.read(_COUNT, **which)[0]["jobs"]
            left -= len(rows)
            if len(rows) == JOBS_AT_ONCE:
                place, after_task = place + wanted.index(rows[-1]["number"]), max(rows[-1]["task"], NO_TASK)
            else:
                place, after_task = place + len(wanted), NO_TASK - 1
            yield self._page(rows, which) if rows else []

    def _page(self, rows: Sequence[RowMapping], which: dict[str, object]) -> Page:
        tries, marks = (_by_job(self._store.read(query, **which)) for query in (_ATTEMPTS, _MARKS))
        found = self._store.read(_SUBMISSIONS, numbers=list({row["number"] for row in rows}))
        records = {row["number"]: submission_record(row) for row in found}
        for row in rows:
            key, record = (row["number"], row["task"]), records[row["number"]]
            job = job_record(row, [attempt_record(each, self.until) for each in tries[key]], marks[key])
            began = job["attempts"][0]["started"] if job["attempts"] else self.until
            if job["updated"] or began < self.since or record["asked"] is None:
                job["terms"] = {name: row[name] for name in _TERMS}
            record["jobs"].append(job)
        return [records[number] for number in sorted(records)]


def _by_job(rows: Sequence[RowMapping]) -> dict[tuple[int, int], list[RowMapping]]:
    found = defaultdict(list)
    for row in rows:
        found[row["number"], row["task"]].append(row)
    return found
