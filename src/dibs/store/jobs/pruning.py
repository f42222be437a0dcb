"""Finding old jobs, and the writes that remove them. Usage, fair share and budgets have tables of their own."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, case, exists, func, select
from sqlalchemy.dialects.sqlite import insert

from dibs.core.jobs.ids import NO_TASK
from dibs.core.jobs.model import FINISHED
from dibs.store.commits import Write
from dibs.store.schema import (
    array_totals,
    attempts,
    deliveries,
    environments,
    events,
    jobs,
    retention_marks,
    services,
    submissions,
)
from dibs.store.store import Store

_NUMBER = submissions.c.number


def _of_its_first_job(column: ColumnElement[Any]) -> ColumnElement[Any]:
    return select(column).where(jobs.c.number == _NUMBER).order_by(jobs.c.task).limit(1).scalar_subquery()


_LAST_EVENT = (
    select(func.max(events.c.at)).where(events.c.number == _NUMBER, events.c.task == NO_TASK).scalar_subquery()
)
_CANDIDATES = (
    select(
        _NUMBER,
        submissions.c.service.is_not(None),
        exists().where(services.c.id == submissions.c.service, services.c.revision == _NUMBER),
        _of_its_first_job(jobs.c.submitted),
        func.coalesce(array_totals.c.finished, _of_its_first_job(jobs.c.finished), _LAST_EVENT, 0),
        _of_its_first_job(jobs.c.nodes),
        array_totals.c.counts,
    )
    .outerjoin(array_totals)
    .order_by(_NUMBER)
)


class Candidate(NamedTuple):
    number: int
    is_revision: bool
    is_present_revision: bool  # Of a service, which starts from it again even if it has stopped.
    submitted: float | None  # None for a revision that never had a replica.
    ended: float  # Of one that has no work left.
    nodes: int | None
    counts: dict[str, int] | None


def candidates(store: Store, after: int, limit: int) -> list[Candidate]:
    return [Candidate(*row) for row in store.read_tuples(_CANDIDATES.where(submissions.c.number > after).limit(limit))]


def with_calls_owed(store: Store, numbers: Collection[int]) -> set[int]:
    owed = select(deliveries.c.number).where(deliveries.c.number.in_(numbers))
    return {number for (number,) in store.read_tuples(owed)}


def spare_tasks(store: Store, number: int, ended_before: float, limit: int) -> list[int]:
    """Old tasks but for the last in each state. With those left, the whole is listed and judged as it was."""
    found: list[int] = []
    for state in sorted(FINISHED):
        alike = jobs.c.state == state, jobs.c.number == number
        ((last,),) = store.read_tuples(select(func.max(jobs.c.task)).where(*alike))
        if last is not None:
            # Or the database would take that column's index, and go through all that is old.
            old = select(jobs.c.task).where(*alike, jobs.c.task < last, jobs.c.finished + 0 < ended_before)
            found += (task for (task,) in store.read_tuples(old.order_by(jobs.c.task).limit(limit - len(found))))
    return found


def spare_notes(store: Store, revision: int, made_before: float, limit: int) -> list[int]:
    """The old events of a service itself."""
    old = select(events.c.id).where(events.c.number == revision, events.c.task == NO_TASK, events.c.at < made_before)
    return [event for (event,) in store.read_tuples(old.limit(limit))]


def removing_notes(ids: Collection[int]) -> Write:
    return events.delete().where(events.c.id.in_(ids)), {}


def removing_tasks(number: int, tasks: Collection[int]) -> Iterator[Write]:
    for table in events, attempts, jobs:
        yield table.delete().where(table.c.number == number, table.c.task.in_(tasks)), {}
    yield marking("jobs", number)


def removing(store: Store, numbers: Sequence[int]) -> Iterator[Write]:
    used = select(submissions.c.environment).distinct().where(_NUMBER.in_(numbers))
    digests = [digest for (digest,) in store.read_tuples(used)]
    tables: tuple[Table, ...] = events, attempts, jobs, array_totals, submissions
    for table in tables:
        yield table.delete().where(table.c.number.in_(numbers)), {}
    still_used = exists().where(submissions.c.environment == environments.c.digest)
    yield environments.delete().where(environments.c.digest.in_(digests), ~still_used), {}
    yield marking("jobs", max(numbers))


def marking(kind: str, mark: int) -> Write:
    """A mark never goes back."""
    statement, old = insert(retention_marks).values(kind=kind, mark=mark), retention_marks.c.mark
    higher = case((old > statement.excluded.mark, old), else_=statement.excluded.mark)
    return statement.on_conflict_do_update(index_elements=[retention_marks.c.kind], set_={"mark": higher}), {}
