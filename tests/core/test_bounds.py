"""The limits on unfinished work, with small values in place of the real ones."""

import sys

import pytest

from dibs.core.events import Cancel
from dibs.core.jobs import bounds
from dibs.core.reasons import Refusal
from tests.core.cluster import Cluster, job


def chain(length, **first):
    return [job("0", **first), *(job(str(place), after=str(place - 1), runs_for="1m") for place in range(1, length))]


def test_a_chain_may_grow_as_its_front_ends(monkeypatch):
    monkeypatch.setattr(bounds, "LONGEST_CHAIN", 4)
    cluster = Cluster().submit(*chain(4, runs_for="1m"))
    cluster.submit(job("beside", after=["0", "2"]))
    with pytest.raises(Refusal, match="At most 4 unfinished jobs may wait for each other in a row"):
        cluster.submit(job("4", after=["0", "3"]))
    with pytest.raises(Refusal, match="in a row"):
        cluster.restart().update("beside", after="3")

    cluster.wait("1m").submit(job("4", after="3"))
    assert cluster.reason("4").code == "dependency"


def test_a_chain_longer_than_the_stack_is_deep_is_measured_and_cancelled():
    length = sys.getrecursionlimit() + 100
    cluster = Cluster(checked=False).submit(*chain(length))
    bounds.forget_chains(cluster.state)
    cluster.submit(job("last", after=str(length - 1)))

    cluster.ask(Cancel, "0")
    assert (cluster["last"].state, cluster["last"].reason.code) == ("cancelled", "dependency_failed")
    assert not cluster.state.submissions


def test_each_user_has_room_of_their_own_and_gets_it_back(monkeypatch):
    monkeypatch.setattr(bounds, "MOST_UNFINISHED", 5)
    cluster = Cluster()
    bounds.count_toward_limit(cluster.state, "ada", 4)
    cluster.submit(job("x", user="ada", array="1-4"))

    bounds.count_toward_limit(cluster.state, "bo", 5)
    with pytest.raises(Refusal, match="ada has 4 unfinished jobs and tasks, and may have 5"):
        bounds.count_toward_limit(cluster.state, "ada", 2)
    bounds.count_toward_limit(cluster.ask(Cancel, "x").wait("1m").state, "ada", 5)
