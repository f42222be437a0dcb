import pytest

from dibs.core.events import Cancel, Submit
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.core.text.units import GIB
from dibs.server.auth.people import Directory
from dibs.server.writer.batch import Batch
from dibs.store.jobs import endings
from dibs.store.records import Origin


@pytest.fixture
def ended(store):
    """Of two arrays of three tasks, the second ended at 20.5, and then a task of the first at 30."""
    state = State(Policy())
    state.set_node(NodeSpec("a", 2000, GIB))
    batch = Batch(state, store, Directory({}), now=10, last_number=0)
    for number in (1, 2):
        submit = Submit(number, "ada", Terms("job", Request(1000, 2**20)), tasks=[0, 1, 2])
        batch.submit(submit, Origin("ada", ["run"], "/", {}, is_array=True))
    store.commit(state, batch.additions)
    for now, job in (20.5, JobId(2)), (30, JobId(1, 1)):
        batch = Batch(state, store, Directory({}), now=now, last_number=2)
        batch.send(Cancel(job, "ada"))
        store.commit(state, batch.additions)
    return store


@pytest.mark.parametrize(
    ("since", "after", "numbers", "found"),
    [
        (0, "0", [], ["2_0", "2_1"]),
        (20.5, "2_1", [], ["2_2", "1_1"]),
        (21, "0", [], ["1_1"]),
        (0, "0", [1, 9], ["1_1"]),
        (20.5, "2_0", [2], ["2_1", "2_2"]),
    ],
)
def test_a_stretch_goes_on_where_the_last_one_stopped(ended, monkeypatch, since, after, numbers, found):
    monkeypatch.setattr(endings, "ROWS_IN_A_STRETCH", 2)

    assert [str(each.id) for each in endings.endings_after(ended, since, JobId.parse(after), numbers)] == found
