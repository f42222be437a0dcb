"""What is committed comes back, and the database refuses what cannot be."""

from dataclasses import fields

import pytest
from sqlalchemy.exc import IntegrityError

from dibs.core.events import AttemptExited, Submit
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import (
    JobState,
    Terms,
)
from dibs.core.nodes.model import Drain
from dibs.core.resources import Request
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.server.auth.people import Directory
from dibs.server.writer.batch import Batch
from dibs.store import schema
from dibs.store.tables import services
from tests.store.specimens import ORIGIN, first_batch, full_job, full_service


@pytest.fixture
def batch(store):
    return first_batch(store)


def next_batch(batch, now):
    batch.commit()
    batch.forget_finished()
    return Batch(batch.state, batch.store, Directory({}), now, batch.last_number)


def values_of(job):
    return {field.name: getattr(job, field.name) for field in fields(job)}


def test_every_field_of_a_job_comes_back(batch):
    job = full_job()
    attempt = job.attempt
    unstored = [each.name for each in fields(job.replica) if getattr(job.replica, each.name) == each.default]
    assert unstored == ["computed_at", "quiet_since", "quiet_for"]
    left_at_default = [each.name for each in fields(job) if getattr(job, each.name) == each.default]
    assert left_at_default == ["finished"], "A new field of Job needs a column, and a value here."
    assert [each.name for each in fields(attempt) if getattr(attempt, each.name) == each.default] == ["ended"]
    for part in job.terms, job.terms.request, job.terms.request.place, job.holds["a"]:
        assert [name for name, default in part._field_defaults.items() if getattr(part, name) == default] == []

    batch.state.touch(job)
    batch.commit()
    (submission,) = batch.store.unfinished()
    assert values_of(submission.jobs[-1]) == values_of(job)
    assert batch.store.origin(1) == ORIGIN


def test_every_field_of_a_service_and_of_a_drain_comes_back(batch):
    service = full_service()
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
