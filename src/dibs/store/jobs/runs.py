"""Finished jobs whose use was measured."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, String, case, cast, exists, func, select

from dibs.core.explaining.advice import Run
from dibs.core.jobs.model import JobState
from dibs.core.text.units import DAY, WHOLE
from dibs.store.schema import attempts, events, jobs
from dibs.store.store import Store

MOST_RUNS = 5000  # The server answers nobody else while it reads them.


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
    events.c.number == jobs.c.number, events.c.task == jobs.c.task, _has_code(events.c.reason, "out_of_memory")
)
_WENT_SMOOTHLY = (jobs.c.state == JobState.SUCCEEDED.value) & (jobs.c.attempt == 1)  # Its events need no reading.
_RUNS = select(
    *jobs.c["user", "name", "app", "cpu", "memory"],
    func.coalesce(jobs.c.memory_limit, jobs.c.memory),
    *jobs.c["peak_memory", "cpu_time"],
    _RAN_FOR.scalar_subquery(),
    case((jobs.c.state != JobState.FAILED.value, 0), (_has_code(jobs.c.reason, "time_limit"), 0), else_=1),
    case((_WENT_SMOOTHLY, 0), (_EVER_KILLED, 1), else_=0),
)


class Kind(NamedTuple):
    """An app, whoever runs it; or else one user's jobs of one name."""

    name: str
    user: str | None


def measured_runs(store: Store, days: range, user: str | None) -> dict[Kind, list[Run]]:
    """Newest first."""
    finished = jobs.c.finished + 0  # Or the database would take that column's index, and sort the whole period.
    within = (finished >= days.start * DAY, finished < days.stop * DAY)
    query = _RUNS.where(*within, jobs.c.peak_memory.is_not(None), *([] if user is None else [jobs.c.user == user]))
    rows = store.read(query.order_by(jobs.c.number.desc(), jobs.c.task.desc()).limit(MOST_RUNS))
    found = defaultdict(list)
    for row in rows:
        values: Iterable[Any] = row.values()
        owner, name, app, cpu, memory, limit, peak, cpu_time, ran_for, crashed, killed = values
        used = WHOLE * cpu_time / ran_for if cpu_time is not None and ran_for else None
        run = Run(cpu, memory, limit, peak, used, bool(crashed), bool(killed))
        found[(app, None) if app else (name, owner)].append(run)
    return {Kind(*kind): runs for kind, runs in found.items()}
