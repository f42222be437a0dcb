"""Who goes next: overdue jobs, then priority, then fair share and age."""

import pytest

from dibs.core.events import PolicyChanged
from tests.core.cluster import Cluster, job, node, policy

HOLDER = job("holder", user="di")  # The first to wait gets the hold, and keeps it.
ORDER_CASES = {
    "high goes before normal, and normal before low": (
        [job("low", priority="low"), job("normal"), job("high", priority="high")],
        ["high", "normal", "low"],
    ),
    "one user's equal jobs go by age": ([job("first"), job("second"), job("third")], ["first", "second", "third"]),
    "a user who has had less goes before one who came earlier": (
        [job("ada1", user="ada"), job("ada2", user="ada"), job("ada3", user="ada"), job("bo1", user="bo")],
        ["ada1", "bo1", "ada2", "ada3"],
    ),
    "between users who have had the same, the one with the shorter job goes first": (
        [HOLDER, job("long", user="bo", time_limit="1h"), job("short", user="cy", time_limit="10m")],
        ["holder", "short", "long"],
    ),
    "leaving the time limit out gains nothing": (
        [HOLDER, job("endless", user="bo"), job("limited", user="cy", time_limit="30m")],
        ["holder", "limited", "endless"],
    ),
    "a long time limit counts for an hour of the cluster at most": (
        [HOLDER, job("ada", user="ada", time_limit="10m"), job("week", user="bo", time_limit="7d")],
        ["holder", "week", "ada"],
    ),
    "a user's short job does not overtake their own long one": (
        [HOLDER, job("long", time_limit="1h"), job("short", time_limit="10m")],
        ["holder", "long", "short"],
    ),
    "priority counts for more than fair share": (
        [job("ada1", user="ada"), job("bo1", user="bo"), job("ada2", user="ada", priority="high")],
        ["ada2", "bo1", "ada1"],
    ),
}


def order_of_starts(waiting, **scheduling):
    cluster = Cluster(node(cpu=1), running=[job("busy", user="ada", runs_for="1h")], **scheduling)
    for entry in waiting:
        cluster.submit(entry.model_copy(update={"runs_for": 600})).wait("1m")
    cluster.wait("1d")
    return sorted((entry.name for entry in waiting), key=lambda name: cluster[name].started)


@pytest.mark.parametrize(("waiting", "expected"), ORDER_CASES.values(), ids=ORDER_CASES)
def test_the_order_of_the_queue(waiting, expected):
    assert order_of_starts(waiting) == expected


def test_fifo_ignores_what_users_have_had_but_not_priority():
    waiting = [job("ada1", user="ada"), job("ada2", user="ada"), job("bo1", user="bo"), job("high", priority="high")]

    assert order_of_starts(waiting, order="fifo") == ["high", "ada1", "ada2", "bo1"]


def test_between_users_who_have_had_the_same_the_narrower_job_goes_first():
    wide, narrow = job("wide", user="bo", cpu=4, time_limit="30m"), job("narrow", user="cy", time_limit="30m")

    assert Cluster(node(cpu=4)).submit(wide, narrow).running == ["narrow"]


def test_one_pass_deals_an_empty_node_out_between_users():
    cluster = Cluster(node(cpu=4)).submit(job("ada", user="ada", array="0-9"), job("bo", user="bo", array="0-9"))

    assert cluster.running == ["ada_0", "ada_1", "bo_0", "bo_1"]


def test_users_get_equal_time_however_many_jobs_each_has_queued():
    cluster = Cluster(node(cpu=4), checked=False)
    cluster.submit(job("ada", user="ada", array="0-999", runs_for="10m")).wait("1h")
    cluster.submit(job("bo", user="bo", array="0-199", runs_for="10m")).wait("9h")

    done = [name.partition("_")[0] for name in cluster.named("succeeded")]
    assert done.count("ada") == pytest.approx(done.count("bo"), abs=8)


def test_past_use_fades():
    def next_user(idle):
        cluster = Cluster(node(cpu=1), half_life="1h")
        cluster.submit(job("long", user="ada", runs_for="5h")).wait("5h").wait(idle)
        cluster.submit(job("short", user="bo", runs_for="10m")).wait("10m")
        return cluster.submit(job("bo", user="bo"), job("ada", user="ada")).running

    assert (next_user(idle="0s"), next_user(idle="12h")) == (["bo"], ["ada"])


def test_overdue_jobs_go_first_and_by_age_whatever_their_priority():
    waiting = [job("low", priority="low"), job("normal"), job("high", priority="high")]

    assert order_of_starts(waiting, max_wait="30m") == ["low", "normal", "high"]


def test_a_shorter_max_wait_applies_to_jobs_that_are_already_waiting():
    cluster = Cluster(node(cpu=1), running=[job("high", priority="high", preempt="requeue")])
    cluster.submit(job("low", priority="low")).wait("5h")

    assert cluster.send(PolicyChanged(policy(max_wait="4h"))).running == ["low"]
