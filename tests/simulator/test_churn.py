import pytest

from dibs.core.jobs.model import Job
from dibs.core.services import leases
from tests.core import rows
from tests.simulator.churn import play


@pytest.mark.parametrize("seed", [0, 1, 5])
def test_no_task_is_interrupted_or_done_twice_and_the_pool_settles(seed):
    assert len(play(seed, changes=2000).tasks) > 1000


def copy_without_leases(job, copy_of=rows.copy_of):
    twin = copy_of(job)
    twin.replica.leases = {}
    return twin


BUGS = {
    "leases are overlooked": (Job, "busy", False),
    "a lease is not recorded": (leases, "take", lambda state, event: None),
    "a restart forgets the leases": (rows, "copy_of", copy_without_leases),
}


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    monkeypatch.setattr(*bug)

    with pytest.raises(AssertionError, match="a task was interrupted"):
        play(1, changes=500)
