"""Finished jobs whose use was measured."""

from collections import defaultdict
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, RowMapping, String, case, cast, exists, func, select

from dibs.core.advice import Run
from dibs.core.jobs import JobState
from dibs.core.units import DAY, WHOLE
from dibs.store.schema import attempts, jobs, steps
from dibs.store.store import Store

MOST_RUNS = 10_000  # The server answers nobody else while it reads them.


def _has_code(reason: ColumnElement[Any], code: str) -> ColumnElement[bool]:
    """By its text, since PostgreSQL will not look inside JSON that has a NUL or half a surrogate pair anywhere."""
    return cast(reason, String).startswith(f'{{"code": "{code}"', autoescape=True)


_LAST_TURN = case(
    (attempts.c.has_cpu & (attempts.c.ended > attempts.c.turn_started), attempts.c.ended - attempts.c.turn_started),
    else_=0,
)
_RAN_FOR = select(func.sum(attempts.c.ran_before + _LAST_TURN)).where(
    attempts.c.number == jobs.c.number, attempts.c.task == jobs.c.task
)
_EVER_KILLED = exists().where(
    steps.c.number == jobs.c.number, steps.c.task == jobs.c.task, _has_code(steps.c.reason, "out_of_memory")
)
_RUNS = select(
    *jobs.c["user", "name", "app", "cpu", "memory", "memory_limit", "peak_memory", "cpu_time", "state"],
    _has_code(jobs.c.reason, "time_limit").label("timed_out"),
    _RAN_FOR.scalar_subquery().label("ran_for"),
    _EVER_KILLED.label("killed"),
)


class Kind(NamedTuple):
    """An app, whoever runs it; or else one user's jobs of one name."""

    name: str
    user: str | None


def measured_runs(store: Store, days: range, user: str | None) -> dict[Kind, list[Run]]:
    """Newest first."""
    within = (jobs.c.finished >= days.start * DAY, jobs.c.finished < days.stop * DAY)
    query = _RUNS.where(*within, jobs.c.peak_memory.is_not(None), *([] if user is None else [jobs.c.user == user]))
    found = defaultdict(list)
    for row in store.read(query.order_by(jobs.c.number.desc(), jobs.c.task.desc()).limit(MOST_RUNS)):
        found[Kind(row["app"], None) if row["app"] else Kind(row["name"], row["user"])].append(_run_from(row))
    return found


def _run_from(row: RowMapping) -> Run:
    measured = row["cpu_time"] is not None and row["ran_for"]
    return Run(
        row["cpu"],
        row["memory"],
        row["memory_limit"] or row["memory"],
        row["peak_memory"],
        WHOLE * row["cpu_time"] / row["ran_for"] if measured else None,
        crashed=row["state"] == JobState.FAILED and not row["timed_out"],
        out_of_memory=bool(row["killed"]),
    )
