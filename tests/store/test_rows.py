"""What is committed comes back, and the database refuses what cannot be."""

import math
from dataclasses import fields

import pytest
from sqlalchemy.exc import IntegrityError

from dibs.core.events import AttemptExited, Submit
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
from dibs.core.nodes.model import Drain
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Listen, Policy, Scheduling
from dibs.core.reasons import Reason
from dibs.core.resources import Amount, BackendName, Request
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.core.services.model import Autoscale, Lull, Revision, Service, Settings, TieBreak
from dibs.core.services.replicas import Check, Lease, Leave, Replica
from dibs.core.state.model import State
from dibs.server.auth.people import Directory
from dibs.server.writer.batch import Batch
from dibs.store import schema
from dibs.store.records import Origin
from dibs.store.tables import services

ORIGIN = Origin("ada", ["run", "\udcff"], "/data", {"A": "1"})


@pytest.fixture
def batch(store):
    """One job has been submitted and started, and nothing is committed yet."""
    state = State(Policy(Scheduling(retry_delay=0)))
    state.set_node(NodeSpec("a", 1000, 2**30))
    batch = Batch(state, store, Directory({}), now=10, last_number=0)
    batch.submit(Submit(1, "ada", Terms("job", Request(1000, 2**20), retries=1)), ORIGIN)
    batch.schedule()
    return batch


def next_batch(batch, now):
    batch.commit()
    batch.forget_finished()
    return Batch(batch.state, batch.store, Directory({}), now, batch.last_number)


def values_of(job):
    return {field.name: getattr(job, field.name) for field in fields(job)}


def test_every_field_of_a_job_comes_back(batch):
    attempt = Attempt(
        2, "a", "c", Amount(1, 2, (0, 500), 1, 30), 3, 4, 5, True, Wanted.STOP, False, StopCause.REQUEUE, 6
    )
    attempt.backend, attempt.pool, attempt.cost, attempt.adopted = BackendName.NOMAD, "p", 31, True
    request = Request(7, 2**40, 500, "T4", slots=32)
    terms = Terms("é", request, 8.5, Priority.HIGH, Preempt.FREEZE, 9, nodes=33, pool="q", fallback=False)
    job = Job(JobId(1), "bo", terms, 10.25, JobState.STOPPING, Reason("c", "\udcff", {"k": [1]}), attempt, 11, None, 12)
    job.cpu_time, job.peak_memory, job.waiting_since, job.waited = 13, 2**41, 14, 15
    job.holds = {"a": Hold(16, True, (1,))}
    job.claim, attempt.metered = Claim(21, (("group:g", "gpu"),)), 22
    job.passed_over, job.paused, job.not_before, job.failures, job.preemptions, job.doublings = (
        True,
        True,
        17,
        18,
        19,
        20,
    )
    job.setback, job.verdict = Setback(34, Reason("s", "m")), Verdict(Fate.FAIL, Reason("v", "m"))
    leases, leave = {"é": Lease(23, math.inf)}, Leave(Reason("l", "m"), for_the_count=True)
    job.replica = Replica(24, Check(25, 26), 27, True, leave, leases, 28, Reason("y", "m"), True, 29, "p", "b")
    unstored = [each.name for each in fields(job.replica) if getattr(job.replica, each.name) == each.default]
    assert unstored == ["computed_at", "quiet_since", "quiet_for"]
    left_at_default = [each.name for each in fields(job) if getattr(job, each.name) == each.default]
    assert left_at_default == ["finished"], "A new field of Job needs a column, and a value here."
    assert [each.name for each in fields(attempt) if getattr(attempt, each.name) == each.default] == ["ended"]

    batch.state.touch(job)
    batch.commit()
    (submission,) = batch.store.unfinished()
    assert values_of(submission.jobs[-1]) == values_of(job)
    assert batch.store.origin(1) == ORIGIN


def test_every_field_of_a_service_and_of_a_drain_comes_back(batch):
    terms = Terms("é", Request(7, 2**40, 500, "T4"), 8.5, Priority.HIGH, Preempt.REQUEUE, app="a", profile="p")
    settings = Settings(TieBreak.OLDEST, Autoscale(2, 3, 4, 0.5, 6), 7, ("user:bo",))
    revision, stopped = Revision(1, terms, Check(8, 9), Listen.PORT), Reason("idle", "m", {"k": 1})
    service = Service(1, "ada", "é", revision, settings, 10, 11, stopped, 12, 13, 14, 15, 16.5, Lull(17, 18), 19, 20)
    unstored = [each.name for each in fields(service) if getattr(service, each.name) == each.default]
    assert unstored == ["load", "at_rest", "due"], "A new field of Service needs a column, and a value here."

    batch.state.touch_service(service)
    batch.send(DrainNode("a", "bo", 20, "disk"))
    batch = next_batch(batch, now=30)
    assert values_of(services.with_id(batch.store, 1)) == values_of(service)
    assert batch.store.drains() == batch.state.drains == {"a": Drain("bo", 10, 30, "disk")}
    batch.send(ResumeNode("a"))
    assert next_batch(batch, now=40).store.drains() == {}


def test_an_attempt_that_is_followed_within_one_batch_is_saved_as_ended(batch):
    batch = next_batch(batch, now=20)
    batch.send(AttemptExited(JobId(1), 1, exit_code=1, ago=2))
    batch.schedule()
    batch.commit()
    stored = batch.store.read(schema.attempts.select().order_by(schema.attempts.c.attempt))
    assert [(row["attempt"], row["ended"]) for row in stored] == [(1, 18), (2, None)]


def test_finished_work_leaves_memory_even_after_being_recalled(batch):
    batch.send(AttemptExited(JobId(1), 1, exit_code=0))
    batch = next_batch(batch, now=20)
    assert batch.state.submissions == {}
    batch.recall(JobId(1), every_task=True)
    assert batch.state.job(JobId(1)).state is JobState.SUCCEEDED
    assert next_batch(batch, now=30).state.submissions == {}


def test_a_second_live_attempt_is_refused_along_with_its_whole_batch(batch):
    batch = next_batch(batch, now=20)
    batch.submit(Submit(2, "ada", Terms("other", Request(1, 2**20))), ORIGIN)
    job = batch.state.job(JobId(1))
    job.attempt.number = 2
    batch.state.touch(job)
    with pytest.raises(IntegrityError):
        batch.commit()
    assert batch.store.last_number() == 1
