"""Rows as the core's objects.

A restart or a listing reads jobs by the thousand, and most have much in common. So their rows are read by position,
and equal parts are decoded once and shared.
"""

import json
import math
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import JSON, Column, ColumnElement, RowMapping, String, and_, cast, select

from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import Dependency, JobId
from dibs.core.jobs.model import (
    Attempt,
    Claim,
    Fate,
    Hold,
    Job,
    JobState,
    Preempt,
    Priority,
    Setback,
    StopCause,
    Submission,
    Terms,
    Verdict,
    Wanted,
)
from dibs.core.reasons import Reason
from dibs.core.resources import ANYWHERE, Amount, BackendName, Feature, Place, PoolShare, Request
from dibs.core.services.replicas import Check, Lease, Leave, Replica
from dibs.store.jobs.rows import PLAIN_ATTEMPT, PLAIN_JOB, PLAIN_REPLICA, PLAIN_TERMS, Values
from dibs.store.schema import attempts, jobs, submissions

SHARED = 4096  # How many of each kind of part are remembered.

_OWN = ("number", "task", "state", "holds", "claim", "replica", "setback", "verdict")
_TERMS = ("cpu", "memory", "gpu", "gpu_model", "place", "slots", "priority", "preempt", *PLAIN_TERMS)
_UNNAMED_TERMS = tuple(name for name in _TERMS if name != "name")
_ATTEMPT = ("attempt", "amount", "backend", "wanted", "stop_cause", *PLAIN_ATTEMPT)


def undecoded(column: Column[Any]) -> ColumnElement[Any]:
    return cast(column, String) if isinstance(column.type, JSON) else column


# Each job with its latest attempt: the rows that `job_from` reads. Other columns may follow these.
JOBS = select(
    *jobs.c[_OWN],
    *map(undecoded, jobs.c["reason", "name", *_UNNAMED_TERMS, *PLAIN_JOB]),
    *map(undecoded, attempts.c[_ATTEMPT]),
).outerjoin_from(jobs, attempts, and_(*(attempts.c[key] == jobs.c[key] for key in ("number", "task", "attempt"))))
_TERMS_AT = len(_OWN) + 2
_PLAIN_AT = _TERMS_AT + len(_UNNAMED_TERMS)
_ATTEMPT_AT = _PLAIN_AT + len(PLAIN_JOB)
JOB_WIDTH = _ATTEMPT_AT + len(_ATTEMPT)

_STATES = {state.value: state for state in JobState}


def job_from(row: Sequence[Any]) -> Job:
    number, task, state, holds, claim, replica, setback, verdict, reason, name = row[:_TERMS_AT]
    job = Job(
        id=JobId(number, task),
        terms=_terms(name, row[_TERMS_AT:_PLAIN_AT]),
        state=_STATES[state],
        reason=reason and _reason(reason),
        attempt=row[_ATTEMPT_AT] and _attempt_from(*row[_ATTEMPT_AT:JOB_WIDTH]),
        holds=holds and {node: _hold_from(**hold) for node, hold in holds.items()},
        claim=claim and Claim(claim["sequence"], tuple(map(tuple, claim["quotas"]))),
        replica=replica and _replica_from(replica),
        setback=setback and Setback(setback["times"], Reason(**setback["reason"])),
        verdict=verdict and Verdict(Fate(verdict["fate"]), Reason(**verdict["reason"])),
        **dict(zip(PLAIN_JOB, row[_PLAIN_AT:_ATTEMPT_AT], strict=True)),
    )
    job.user = sys.intern(job.user)
    return job


@lru_cache(SHARED)
def _reason(text: str) -> Reason:
    return Reason(**json.loads(text))


@lru_cache(SHARED)
def _terms(name: str, others: tuple[Any, ...]) -> Terms:
    return Terms(name, *_unnamed_terms(others)[1:])


@lru_cache(SHARED)
def _unnamed_terms(columns: tuple[Any, ...]) -> Terms:
    values = dict(zip(_UNNAMED_TERMS, columns, strict=True))
    return terms_from(values | {"name": "", "place": values["place"] and json.loads(values["place"])})


def _hold_from(sequence: int, promised: bool, devices: list[int], lets_frozen_by: bool) -> Hold:
    return Hold(sequence, promised, tuple(devices), lets_frozen_by)


def terms_from(row: Values) -> Terms:
    request = Request(row["cpu"], row["memory"], row["gpu"], row["gpu_model"], _place_from(row["place"]), row["slots"])
    plain = {name: row[name] for name in PLAIN_TERMS}
    return Terms(request=request, priority=Priority(row["priority"]), preempt=Preempt(row["preempt"]), **plain)


def _place_from(value: Values | None) -> Place:
    if value is None:
        return ANYWHERE
    return Place(**value)._replace(
        pools=tuple(PoolShare(**each) for each in value["pools"]),
        labels=tuple(sorted(value["labels"].items())),
        needs=frozenset(map(Feature, value["needs"])),
    )


def _replica_from(value: Values) -> Replica:
    leave = value["leaving"]
    return Replica(
        check=value["check"] and Check(**value["check"]),
        leaving=leave and Leave(Reason(**leave["reason"]), leave["for_the_count"]),
        leases={name: Lease(ttl, math.inf) for name, ttl in value["leases"].items()},
        yielding=value["yielding"] and Reason(**value["yielding"]),
        **{name: value[name] for name in PLAIN_REPLICA},
    )


def _attempt_from(number: int, amount: str, backend: str, wanted: str, stop_cause: str | None, *plain: Any) -> Attempt:
    return Attempt(
        number=number,
        amount=_amount(amount),
        backend=BackendName(backend),
        wanted=Wanted(wanted),
        stop_cause=StopCause(stop_cause) if stop_cause else None,
        **dict(zip(PLAIN_ATTEMPT, plain, strict=True)),
    )


@lru_cache(SHARED)
def _amount(text: str) -> Amount:
    amount = json.loads(text)
    return Amount(amount["cpu"], amount["memory"], tuple(amount["gpus"]), amount["seats"], amount["slots"])


_OF_A_SUBMISSION = ("number", "task_limit", "after", "unmet", "service", "came_up", "webhook")
SUBMISSIONS = select(*map(undecoded, submissions.c[_OF_A_SUBMISSION]))


def submission_from(row: Sequence[Any]) -> Submission:
    """Without its jobs, or their counts."""
    number, limit, after, unmet, service, came_up, webhook = row
    gates = limit, dependencies(after), dependencies(unmet)
    return Submission(number, *gates, service=service, came_up=came_up, webhook=webhook)


@lru_cache(SHARED)
def dependencies(text: str) -> tuple[Dependency, ...]:
    return tuple(map(Dependency.parse, json.loads(text)))


def event_from(row: RowMapping) -> TimelineEvent:
    job = JobId(row["number"], row["task"])
    return TimelineEvent(job, row["at"], row["kind"], JobState(row["state"]), Reason(**row["reason"]))
