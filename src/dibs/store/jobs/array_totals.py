"""What the tasks of each array come to. It is kept up to date by every commit, so that no listing reads them all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from operator import ge, le
from typing import Any

from sqlalchemy import ColumnElement, case, func
from sqlalchemy.dialects.sqlite import insert

from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Job, JobState
from dibs.core.state.model import State
from dibs.store.jobs.rows import Values
from dibs.store.schema import array_totals

# An array is in the first of these states that any of its tasks is in.
_TELLING_FIRST = [
    *(JobState.RUNNING, JobState.STOPPING, JobState.UNKNOWN, JobState.PENDING, JobState.SUSPENDED),
    *(JobState.FAILED, JobState.CANCELLED, JobState.SUCCEEDED),
]

_INSERT = insert(array_totals)
_OLD, _NEW = array_totals.c, _INSERT.excluded


def _further(name: str, stays: Any) -> ColumnElement[Any]:
    """The databases' own functions for this differ over NULL."""
    return case((stays(_OLD[name], _NEW[name]), _OLD[name]), else_=func.coalesce(_NEW[name], _OLD[name]))


ADD = _INSERT.on_conflict_do_update(
    index_elements=[_OLD.number],
    set_={
        "state": _NEW.state,
        "counts": _NEW.counts,
        "started": _further("started", le),
        "finished": _further("finished", ge),
        "peak_memory": _further("peak_memory", ge),
        "cpu_time": func.coalesce(_OLD.cpu_time + _NEW.cpu_time, _OLD.cpu_time, _NEW.cpu_time),
    },
)


def rows_from(state: State, cpu_time_before: Mapping[JobId, float | None]) -> Iterator[Values]:
    """What the tasks that have changed add."""
    changed: dict[int, list[Job]] = defaultdict(list)
    for (number, task), job in state.unsaved.jobs.items():
        if task != NO_TASK:
            changed[number].append(job)
    for number, tasks in changed.items():
        counts = +state.submissions[number].counts
        measured = (job for job in tasks if job.id in cpu_time_before)
        used = [job.cpu_time - (cpu_time_before[job.id] or 0) for job in measured if job.cpu_time is not None]
        yield {
            "number": number,
            "state": min(counts, key=_TELLING_FIRST.index),
            "counts": dict(sorted(counts.items())),
            "started": min((job.started for job in tasks if job.started is not None), default=None),
            "finished": max((job.finished for job in tasks if job.finished is not None), default=None),
            "peak_memory": max((job.peak_memory for job in tasks if job.peak_memory is not None), default=None),
            "cpu_time": sum(used) if used else None,
        }
