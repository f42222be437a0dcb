"""A job and a service with a value of its own in every field that is stored."""

import math

from dibs.core.events import Submit
from dibs.core.jobs.ids import JobId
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
    Terms,
    Verdict,
    Wanted,
)
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Listen, Policy, Scheduling
from dibs.core.reasons import Reason
from dibs.core.resources import Amount, BackendName, Place, PoolShare, Request
from dibs.core.services.model import Autoscale, Lull, Revision, Service, Settings, TieBreak
from dibs.core.services.replicas import Check, Lease, Leave, Replica
from dibs.core.state.model import State
from dibs.server.auth.people import Directory
from dibs.server.writer.batch import Batch
from dibs.store.records import Origin

ORIGIN = Origin("ada", ["run", "\udcff"], "/data", {"A": "1"})


def first_batch(store):
    """One job has been submitted and started, and nothing is committed yet."""
    state = State(Policy(Scheduling(retry_delay=0)))
    state.set_node(NodeSpec("a", 1000, 2**30))
    batch = Batch(state, store, Directory({}), now=10, last_number=0)
    batch.submit(Submit(1, "ada", Terms("job", Request(1000, 2**20), retries=1)), ORIGIN)
    batch.schedule()
    return batch


def full_job():
    attempt = Attempt(
        2, "a", "c", Amount(1, 2, (0, 500), 1, 30), 3, 4, 5, True, Wanted.STOP, False, StopCause.REQUEUE, 6
    )
    attempt.backend, attempt.pool, attempt.cost, attempt.adopted = BackendName.NOMAD, "p", 31, True
    place = Place((PoolShare("q", 35, 36, 37),), "large", (("k", "v"),), True, frozenset(), True, "a")
    request, chosen = Request(7, 2**40, 500, "T4", place, 32), ("app", "1.0", "profile", "image", "Always")
    terms = Terms("é", request, 8.5, Priority.HIGH, Preempt.FREEZE, 9, 38, 2**42, *chosen, 33, "q", False)
    job = Job(JobId(1), "bo", terms, 10.25, JobState.STOPPING, Reason("c", "\udcff", {"k": [1]}), attempt, 11, None, 12)
    job.cpu_time, job.peak_memory, job.waiting_since, job.waited = 13, 2**41, 14, 15
    job.holds = {"a": Hold(16, True, (1,), True)}
    job.claim, attempt.metered = Claim(21, (("group:g", "gpu"),)), 22
    job.passed_over = job.paused = True
    job.not_before, job.failures, job.preemptions, job.doublings = 17, 18, 19, 20
    job.setback, job.verdict = Setback(34, Reason("s", "m")), Verdict(Fate.FAIL, Reason("v", "m"))
    leases, leave = {"é": Lease(23, math.inf)}, Leave(Reason("l", "m"), for_the_count=True)
    job.replica = Replica(24, Check(25, 26), 27, True, leave, leases, 28, Reason("y", "m"), True, 29, "p", "b")
    return job


def full_service():
    terms = Terms("é", Request(7, 2**40, 500, "T4"), 8.5, Priority.HIGH, Preempt.REQUEUE, app="a", profile="p")
    settings = Settings(TieBreak.OLDEST, Autoscale(2, 3, 4, 0.5, 6), 7, ("user:bo",))
    revision, stopped = Revision(1, terms, Check(8, 9), Listen.PORT), Reason("idle", "m", {"k": 1})
    return Service(1, "ada", "é", revision, settings, 10, 11, stopped, 12, 13, 14, 15, 16.5, Lull(17, 18), 19, 20)
