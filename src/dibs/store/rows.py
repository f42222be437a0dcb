"""The core's objects as rows, and back."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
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
from dibs.store.schema import attempts, jobs

Values = dict[str, Any]

# Fields that are stored as they are, under their own names.
_PLAIN_JOB = (
    *("user", "submitted", "started", "finished", "exit_code", "cpu_time", "peak_memory", "waiting_since", "waited"),
    *("passed_over", "paused", "not_before", "failures", "preemptions", "doublings"),
)
_PLAIN_ATTEMPT = (
    *("node", "controller", "started", "turn_started", "ran_before", "protected", "has_cpu"),
    *("kill_at", "ended", "metered", "pool", "cost", "adopted"),
)
_PLAIN_TERMS = (
    *("name", "time_limit", "retries", "cpu_limit", "memory_limit"),
    *("app", "app_version", "profile", "image", "pull_policy", "nodes", "pool", "fallback"),
)
_PLAIN_REPLICA = ("service", "cost", "protected", "since", "passed", "failed_checks", "problem", "broken")
_plain_of_terms = attrgetter(*_PLAIN_TERMS)
_plain_of_job = attrgetter(*_PLAIN_JOB)
_plain_of_attempt = attrgetter(*_PLAIN_ATTEMPT)

# Each job with its latest attempt: the rows that `job_from` reads.
JOBS = select(jobs, *(column.label(f"attempt_{column.name}") for column in attempts.c)).outerjoin(
    attempts, and_(*(attempts.c[key] == jobs.c[key] for key in ("number", "task", "attempt")))
)


def job_row(job: Job) -> Values:
    return dict(
        zip(_PLAIN_JOB, _plain_of_job(job), strict=True),
        number=job.id.number,
        task=job.id.task,
        **terms_values(job.terms),
        state=job.state,
        reason=reason_value(job.reason),
        attempt=job.attempt and job.attempt.number,
        holds=job.holds,
        claim=job.claim,
        replica=job.replica and replica_value(job.replica),
        setback=job.setback and [job.setback.times, reason_value(job.setback.reason)],
        verdict=job.verdict and [job.verdict.fate, reason_value(job.verdict.reason)],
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
        **{name: row[name] for name in _PLAIN_JOB},
    )


def _hold_from(sequence: int, promised: bool, devices: list[int], lets_frozen_by: bool) -> Hold:
    return Hold(sequence, promised, tuple(devices), lets_frozen_by)


def terms_values(terms: Terms) -> Values:
    return dict(
        zip(_PLAIN_TERMS, _plain_of_terms(terms), strict=True),
        cpu=terms.request.cpu,
        memory=terms.request.memory,
        gpu=terms.request.gpu,
        gpu_model=terms.request.gpu_model,
        place=None if terms.request.place == ANYWHERE else _place_value(terms.request.place),
        slots=terms.request.slots,
        priority=terms.priority,
        preempt=terms.preempt,
    )


def terms_from(row: RowMapping | Values) -> Terms:
    request = Request(row["cpu"], row["memory"], row["gpu"], row["gpu_model"], _place_from(row["place"]), row["slots"])
    return _terms(request, row["priority"], row["preempt"], *(row[name] for name in _PLAIN_TERMS))


@lru_cache(maxsize=1024)
def _terms(request: Request, priority: str, preempt: str, *plain: Any) -> Terms:
    """Cached so that the tasks of an array share one object, as they did before the restart."""
    named = dict(zip(_PLAIN_TERMS, plain, strict=True))
    return Terms(request=request, priority=Priority(priority), preempt=Preempt(preempt), **named)


def _place_value(place: Place) -> Values:
    return place._asdict() | {"labels": dict(place.labels), "needs": sorted(place.needs)}


def _place_from(value: Values | None) -> Place:
    if value is None:
        return ANYWHERE
    return Place(**value)._replace(
        pools=tuple(PoolShare(*each) for each in value["pools"]),
        labels=tuple(sorted(value["labels"].items())),
        needs=frozenset(map(Feature, value["needs"])),
    )


def replica_value(replica: Replica) -> Values:
    leave = replica.leaving
    return {name: getattr(replica, name) for name in _PLAIN_REPLICA} | {
        "check": replica.check and replica.check._asdict(),
        "leaving": leave and leave._asdict() | {"reason": reason_value(leave.reason)},
        "leases": {name: lease.ttl for name, lease in replica.leases.items()},
        "yielding": reason_value(replica.yielding),
    }


def _replica_from(value: Values) -> Replica:
    leave = value["leaving"]
    return Replica(
        check=value["check"] and Check(**value["check"]),
        leaving=leave and Leave(Reason(**leave["reason"]), leave["for_the_count"]),
        leases={name: Lease(ttl, math.inf) for name, ttl in value["leases"].items()},
        yielding=value["yielding"] and Reason(**value["yielding"]),
        **{name: value[name] for name in _PLAIN_REPLICA},
    )


def attempt_row(job: JobId, attempt: Attempt) -> Values:
    amount = attempt.amount
    return dict(
        zip(_PLAIN_ATTEMPT, _plain_of_attempt(attempt), strict=True),
        number=job.number,
        task=job.task,
        attempt=attempt.number,
        amount={name: getattr(amount, name) for name in ("cpu", "memory", "gpus", "seats", "slots")},
        backend=attempt.backend,
        wanted=attempt.wanted,
        stop_cause=attempt.stop_cause,
    )


def _attempt_from(row: RowMapping) -> Attempt:
    amount = row["attempt_amount"]
    return Attempt(
        number=row["attempt"],
        amount=Amount(amount["cpu"], amount["memory"], tuple(amount["gpus"]), amount["seats"], amount["slots"]),
        backend=BackendName(row["attempt_backend"]),
        wanted=Wanted(row["attempt_wanted"]),
        stop_cause=row["attempt_stop_cause"] and StopCause(row["attempt_stop_cause"]),
        **{name: row[f"attempt_{name}"] for name in _PLAIN_ATTEMPT},
    )


def gate_values(submission: Submission) -> Values:
    """The columns of a submission that can change."""
    after, unmet = list(map(str, submission.after)), list(map(str, submission.unmet))
    return {"after": after, "unmet": unmet, "came_up": submission.came_up}


def submission_from(row: RowMapping, counts: Counter[JobState]) -> Submission:
    gate = row["task_limit"], _job_ids(row["after"]), _job_ids(row["unmet"])
    return Submission(row["number"], *gate, counts=counts, service=row["service"], came_up=row["came_up"])


def _job_ids(texts: Iterable[str]) -> tuple[JobId, ...]:
    return tuple(map(JobId.parse, texts))


def step_row(step: Step) -> Values:
    reason = reason_value(step.reason)
    return {**step.job._asdict(), "at": step.at, "kind": step.kind, "state": step.state, "reason": reason}


def step_from(row: RowMapping) -> Step:
    job = JobId(row["number"], row["task"])
    return Step(job, row["at"], row["kind"], JobState(row["state"]), Reason(**row["reason"]))


def reason_value(reason: Reason | None) -> Values | None:
    return None if reason is None else {"code": reason.code, "message": reason.message, "details": reason.details}
