"""Rows as the core's objects."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sqlalchemy import RowMapping, and_, select

from dibs.core.events import Step
from dibs.core.jobs import (
    Attempt,
    Claim,
    Fate,
    Hold,
    Job,
    JobId,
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
from dibs.core.replicas import Check, Lease, Leave, Replica
from dibs.core.resources import ANYWHERE, Amount, BackendName, Feature, Place, PoolShare, Request
from dibs.store.rows import PLAIN_ATTEMPT, PLAIN_JOB, PLAIN_REPLICA, PLAIN_TERMS, Values
from dibs.store.schema import attempts, jobs

# Each job with its latest attempt: the rows that `job_from` reads.
JOBS = select(jobs, *(column.label(f"attempt_{column.name}") for column in attempts.c)).outerjoin(
    attempts, and_(*(attempts.c[key] == jobs.c[key] for key in ("number", "task", "attempt")))
)


def job_from(row: RowMapping) -> Job:
    return Job(
        id=JobId(row["number"], row["task"]),
        terms=terms_from(row),
        state=JobState(row["state"]),
        reason=row["reason"] and Reason(**row["reason"]),
        attempt=row["attempt"] and _attempt_from(row),
        holds=row["holds"] and {node: _hold_from(*hold) for node, hold in row["holds"].items()},
        claim=row["claim"] and Claim(row["claim"][0], tuple(map(tuple, row["claim"][1]))),
        replica=row["replica"] and _replica_from(row["replica"]),
        setback=row["setback"] and Setback(row["setback"][0], Reason(**row["setback"][1])),
        verdict=row["verdict"] and Verdict(Fate(row["verdict"][0]), Reason(**row["verdict"][1])),
        **{name: row[name] for name in PLAIN_JOB},
    )


def _hold_from(sequence: int, promised: bool, devices: list[int], lets_frozen_by: bool) -> Hold:
    return Hold(sequence, promised, tuple(devices), lets_frozen_by)


def terms_from(row: RowMapping | Values) -> Terms:
    request = Request(row["cpu"], row["memory"], row["gpu"], row["gpu_model"], _place_from(row["place"]), row["slots"])
    return _terms(request, row["priority"], row["preempt"], *(row[name] for name in PLAIN_TERMS))


@lru_cache(maxsize=1024)
def _terms(request: Request, priority: str, preempt: str, *plain: Any) -> Terms:
    """Cached so that the tasks of an array share one object, as they did before the restart."""
    named = dict(zip(PLAIN_TERMS, plain, strict=True))
    return Terms(request=request, priority=Priority(priority), preempt=Preempt(preempt), **named)


def _place_from(value: Values | None) -> Place:
    if value is None:
        return ANYWHERE
    return Place(**value)._replace(
        pools=tuple(PoolShare(*each) for each in value["pools"]),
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


def _attempt_from(row: RowMapping) -> Attempt:
    amount = row["attempt_amount"]
    return Attempt(
        number=row["attempt"],
        amount=Amount(amount["cpu"], amount["memory"], tuple(amount["gpus"]), amount["seats"], amount["slots"]),
        backend=BackendName(row["attempt_backend"]),
        wanted=Wanted(row["attempt_wanted"]),
        stop_cause=row["attempt_stop_cause"] and StopCause(row["attempt_stop_cause"]),
        **{name: row[f"attempt_{name}"] for name in PLAIN_ATTEMPT},
    )


def submission_from(row: RowMapping, counts: Counter[JobState]) -> Submission:
    gate = row["task_limit"], _job_ids(row["after"]), _job_ids(row["unmet"])
    return Submission(row["number"], *gate, counts=counts, service=row["service"], came_up=row["came_up"])


def _job_ids(texts: Iterable[str]) -> tuple[JobId, ...]:
    return tuple(map(JobId.parse, texts))


def step_from(row: RowMapping) -> Step:
    job = JobId(row["number"], row["task"])
    return Step(job, row["at"], row["kind"], JobState(row["state"]), Reason(**row["reason"]))
