"""The core's objects as rows. `loading` reads them back.

The names of fields and the values of enums are stored, so renaming one takes a migration.
"""

from operator import attrgetter
from typing import Any

from dibs.core.events import TimelineEvent
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Attempt, Job, Submission, Terms
from dibs.core.reasons import Reason
from dibs.core.resources import ANYWHERE, Place
from dibs.core.services.replicas import Replica

Values = dict[str, Any]

# Fields that are stored as they are, under their own names.
PLAIN_JOB = (
    *("user", "submitted", "started", "finished", "exit_code", "cpu_time", "peak_memory", "waiting_since", "waited"),
    *("passed_over", "paused", "not_before", "failures", "preemptions", "doublings"),
)
PLAIN_ATTEMPT = (
    *("node", "controller", "started", "turn_started", "ran_before", "protected", "has_cpu"),
    *("kill_at", "ended", "metered", "pool", "cost", "adopted"),
)
PLAIN_TERMS = (
    *("name", "time_limit", "retries", "cpu_limit", "memory_limit"),
    *("app", "app_version", "profile", "image", "pull_policy", "nodes", "pool", "fallback"),
)
PLAIN_REPLICA = ("service", "cost", "protected", "since", "passed", "failed_checks", "problem", "broken")
_plain_of_terms = attrgetter(*PLAIN_TERMS)
_plain_of_job = attrgetter(*PLAIN_JOB)
_plain_of_attempt = attrgetter(*PLAIN_ATTEMPT)


def job_row(job: Job) -> Values:
    return dict(
        zip(PLAIN_JOB, _plain_of_job(job), strict=True),
        number=job.id.number,
        task=job.id.task,
        **terms_values(job.terms),
        state=job.state,
        reason=reason_value(job.reason),
        attempt=job.attempt and job.attempt.number,
        holds={node: hold._asdict() for node, hold in job.holds.items()} if job.holds else None,
        claim=job.claim and job.claim._asdict(),
        replica=job.replica and replica_value(job.replica),
        setback=job.setback and {"times": job.setback.times, "reason": reason_value(job.setback.reason)},
        verdict=job.verdict and {"fate": job.verdict.fate, "reason": reason_value(job.verdict.reason)},
    )


def terms_values(terms: Terms) -> Values:
    return dict(
        zip(PLAIN_TERMS, _plain_of_terms(terms), strict=True),
        cpu=terms.request.cpu,
        memory=terms.request.memory,
        gpu=terms.request.gpu,
        gpu_model=terms.request.gpu_model,
        place=None if terms.request.place == ANYWHERE else _place_value(terms.request.place),
        slots=terms.request.slots,
        priority=terms.priority,
        preempt=terms.preempt,
    )


def _place_value(place: Place) -> Values:
    pools = [each._asdict() for each in place.pools]
    return place._asdict() | {"pools": pools, "labels": dict(place.labels), "needs": sorted(place.needs)}


def replica_value(replica: Replica) -> Values:
    leave = replica.leaving
    return {name: getattr(replica, name) for name in PLAIN_REPLICA} | {
        "check": replica.check and replica.check._asdict(),
        "leaving": leave and leave._asdict() | {"reason": reason_value(leave.reason)},
        "leases": {name: lease.ttl for name, lease in replica.leases.items()},
        "yielding": reason_value(replica.yielding),
    }


def attempt_row(job: JobId, attempt: Attempt) -> Values:
    amount = attempt.amount
    return dict(
        zip(PLAIN_ATTEMPT, _plain_of_attempt(attempt), strict=True),
        number=job.number,
        task=job.task,
        attempt=attempt.number,
        amount={name: getattr(amount, name) for name in ("cpu", "memory", "gpus", "seats", "slots")},
        backend=attempt.backend,
        wanted=attempt.wanted,
        stop_cause=attempt.stop_cause,
    )


def gate_values(submission: Submission) -> Values:
    """The columns of a submission that can change."""
    after, unmet = list(map(str, submission.after)), list(map(str, submission.unmet))
    return {"after": after, "unmet": unmet, "came_up": submission.came_up}


def event_row(event: TimelineEvent) -> Values:
    reason = reason_value(event.reason)
    return {**event.job._asdict(), "at": event.at, "kind": event.kind, "state": event.state, "reason": reason}


def reason_value(reason: Reason | None) -> Values | None:
    return None if reason is None else {"code": reason.code, "message": reason.message, "details": reason.details}
