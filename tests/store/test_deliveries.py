"""What is owed to webhooks, as it is committed."""

import json

import pytest

from dibs.core.events import Cancel, Retry, Submit
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.core.text.units import GIB
from dibs.server.auth.people import Directory
from dibs.server.webhooks.outbox import Outbox
from dibs.server.writer.batch import Batch
from dibs.store.records import Origin
from dibs.store.tables import deliveries
from tests.store.writing import write

RECEIVER = "https://hooks.test"


def commit(batch, outbox):
    outbox.before_commit(batch)
    batch.commit()
    batch.forget_finished()


def owed(store, besides=()):
    return deliveries.next_for(store, RECEIVER, 9, besides)


@pytest.fixture
def after_an_end(store):
    """The next batch. A gang with a webhook and a job without have just been cancelled."""
    state, terms = State(Policy()), Terms("job", Request(1000, 2**20))
    state.set_nodes([NodeSpec(name, 2000, GIB) for name in "ab"])
    batch = Batch(state, store, Directory({}), now=10, last_number=0)
    batch.submit(Submit(1, "ada", terms._replace(nodes=2)), Origin("ada", ["run"], "/", {}, True, webhook=RECEIVER))
    batch.submit(Submit(2, "ada", terms), Origin("ada", ["run"], "/", {}))
    for number in (1, 2):
        batch.send(Cancel(JobId(number), "ada"))
    commit(batch, Outbox(store))
    return Batch(state, store, Directory({}), now=20, last_number=2)


def test_a_call_is_committed_with_the_end_and_tells_of_that_despite_a_crash_and_a_retry(store, after_an_end):
    (blank,) = owed(store)
    assert (blank.number, blank.user, blank.body) == (1, "ada", None)

    after_an_end.recall(JobId(1), every_task=True)
    after_an_end.send(Retry(JobId(1), "ada"))
    commit(after_an_end, Outbox(store))

    (filled,) = owed(store)
    job = json.loads(filled.body)["data"]
    assert (filled.id, job["id"], job["finished"], job["array"]["states"]) == (blank.id, "1", 10, {"cancelled": 2})
    assert [each.webhook for each in store.unfinished()] == [RECEIVER]


def test_calls_come_in_the_order_that_they_are_due(store, after_an_end):
    (first,) = owed(store)
    write(store, deliveries.adding(second := first._replace(id="second", due=15)), deliveries.putting_off(first, 30))
    assert owed(store) == [second, first._replace(due=30, tries=1)]
    assert owed(store, besides=[first.id]) == [second]
    write(store, deliveries.removing(second))
    assert (deliveries.count(store), deliveries.receivers(store)) == (1, {RECEIVER})


def test_a_secret_that_is_forgotten_is_made_anew_and_others_stay(store):
    adas, sites = (deliveries.secret(store, user, RECEIVER) for user in ("ada", None))
    write(store, deliveries.forgetting_secret("ada", RECEIVER))
    assert deliveries.secret(store, "ada", RECEIVER) not in (adas, sites)
    assert deliveries.secret(store, None, RECEIVER) == sites
