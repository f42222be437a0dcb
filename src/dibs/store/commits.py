"""Writing: everything that one batch of events led to goes in together, or not at all."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, starmap

from sqlalchemy import Executable, Table, bindparam
from sqlalchemy.dialects.sqlite import Insert, insert  # Our PostgreSQL dialect compiles it too.

from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Attempt, Job, Submission
from dibs.core.state.model import State
from dibs.store import schema
from dibs.store.database import Chunk
from dibs.store.jobs import array_totals, equal_tasks, rows
from dibs.store.jobs.rows import Values
from dibs.store.records import Origin
from dibs.store.tables import daily_use, levels, service_rows

ROWS_AT_ONCE = 2000  # So that a large array is never in memory as rows all at once.

Write = tuple[Executable, Values]
Writes = Iterator[tuple[Executable, Iterable[Values]]]


@dataclass(slots=True)
class Additions:
    """What a commit holds beside the state's own unsaved parts."""

    origins: dict[int, Origin] = field(default_factory=dict)
    ended: list[tuple[JobId, Attempt]] = field(default_factory=list)  # A job may have begun its next attempt since.
    cpu_time_before: dict[JobId, float | None] = field(default_factory=dict)  # Of those jobs, as it is stored.
    timeline: list[TimelineEvent] = field(default_factory=list)
    levels: list[Values] = field(default_factory=list)
    others: list[Write] = field(default_factory=list)  # Policies, tokens, projects and the audit trail, in order.


def upsert(table: Table, *fixed: str) -> Insert:
    """SQLite rewrites the index on every column that is set, so those that are `fixed` for good are left out."""
    statement = insert(table)
    changing = {
        each.name: statement.excluded[each.name] for each in table.c if not (each.primary_key or each.name in fixed)
    }
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changing)


_ADD_ENVIRONMENT = insert(schema.environments).on_conflict_do_nothing()
_ADD_SUBMISSION = schema.submissions.insert()
_CHANGE_GATE = schema.submissions.update().where(schema.submissions.c.number == bindparam("which"))
_SAVE_JOB = upsert(schema.jobs, "user")
_COPY_JOB = _SAVE_JOB.from_select(list(schema.jobs.c), equal_tasks.COPY)
_SAVE_LEASES = schema.jobs.update().where(
    schema.jobs.c.number == bindparam("which"), schema.jobs.c.task == bindparam("which_task")
)
_SAVE_ATTEMPT = upsert(schema.attempts)
_SAVE_SERVICE = upsert(schema.services)
_SAVE_DRAIN = upsert(schema.drains)
_END_DRAIN = schema.drains.delete().where(schema.drains.c.node == bindparam("which"))
_CLEAR_RAISES, _ADD_RAISE = schema.raises.delete(), schema.raises.insert()
_ADD_EVENT = schema.events.insert().inline()  # Or it would wait to be told the new id.
_SAVE_USAGE = upsert(schema.usage)


def chunks(state: State, additions: Additions, stored_environment: Mapping[str, str] | None) -> Iterator[Chunk]:
    for statement, values in _writes(state, additions, stored_environment):
        remaining = iter(values)
        while chunk := list(islice(remaining, ROWS_AT_ONCE)):
            yield statement, chunk


def _writes(state: State, additions: Additions, stored_environment: Mapping[str, str] | None) -> Writes:
    """In an order that keeps every key and index satisfied. Most commits are small, and need few of these."""
    unsaved = state.unsaved
    yield from _submission_writes(state, additions.origins, stored_environment)
    yield from _job_writes(state, additions)
    if unsaved.services:
        yield _SAVE_SERVICE, map(service_rows.service_row, unsaved.services.values())
    if drained := unsaved.drains:
        yield _SAVE_DRAIN, ({"node": node, **state.drains[node]._asdict()} for node in drained if node in state.drains)
        yield _END_DRAIN, ({"which": node} for node in drained if node not in state.drains)
    if unsaved.raises:
        yield _CLEAR_RAISES, [{}]
        yield _ADD_RAISE, (each._asdict() | {"known": sorted(each.known)} for each in state.comings.raises.values())
    yield _ADD_EVENT, map(rows.event_row, additions.timeline)
    if unsaved.accounts:
        yield _SAVE_USAGE, ({"account": key, **state.usage[key]._asdict()} for key in unsaved.accounts)
    if unsaved.stretches:
        yield daily_use.ADD, daily_use.rows_from(unsaved.stretches)
    if additions.levels:
        yield levels.ADD, additions.levels
    for statement, values in additions.others:
        yield statement, [values]


def _submission_writes(state: State, origins: dict[int, Origin], stored: Mapping[str, str] | None) -> Writes:
    if fresh := [origin.environment for origin in origins.values() if origin.environment != stored]:
        by_digest = {_digest(tuple(each.items())): each for each in fresh}
        yield _ADD_ENVIRONMENT, ({"digest": digest, "variables": each} for digest, each in by_digest.items())
    if origins:
        yield _ADD_SUBMISSION, [_submission_row(state.submissions[number], each) for number, each in origins.items()]
    if changed := [each for number, each in state.unsaved.submissions.items() if number not in origins]:
        yield _CHANGE_GATE, ({"which": each.number, **rows.gate_values(each)} for each in changed)


def _job_writes(state: State, additions: Additions) -> Writes:
    jobs = state.unsaved.jobs.values()
    in_full, copies = equal_tasks.split(jobs)
    yield _SAVE_JOB, map(rows.job_row, in_full)
    if any(job.id.task != NO_TASK for job in jobs):
        yield _COPY_JOB, copies
        yield array_totals.ADD, array_totals.rows_from(state, additions.cpu_time_before)
    if state.unsaved.leases:
        yield _SAVE_LEASES, map(_leases_row, state.unsaved.leases.values())
    if attempts := additions.ended + [(job.id, job.live) for job in jobs if job.live]:
        yield _SAVE_ATTEMPT, starmap(rows.attempt_row, attempts)


def _leases_row(job: Job) -> Values:
    return {"which": job.id.number, "which_task": job.id.task, "replica": rows.replica_value(job.as_replica)}


@lru_cache(maxsize=16)
def _digest(variables: tuple[tuple[str, str], ...]) -> str:
    return hashlib.sha256(json.dumps(dict(variables), sort_keys=True).encode()).hexdigest()


def _submission_row(submission: Submission, origin: Origin) -> Values:
    return dict(
        zip(Origin._fields, origin, strict=True),
        number=submission.number,
        environment=_digest(tuple(origin.environment.items())),
        task_limit=submission.limit,
        service=submission.service,
        **rows.gate_values(submission),
    )
