"""Counts that follow demand, and services that stop when nobody uses them."""

import pytest

from dibs.core.services.events import PushDemand, Retire
from dibs.core.services.model import Autoscale
from dibs.core.text.units import HOUR
from tests.core.cluster import Cluster
from tests.core.pools import Pool


def autoscaled(**keys):
    return Pool(None, autoscale=Autoscale(**{"least": 0, "most": 5, "cooldown": 60} | keys))


def push(pool, demand):
    return pool.send(PushDemand(pool.id, demand))


@pytest.mark.parametrize(("demand", "wanted"), [(0, 1), (10, 1), (10.5, 2), (30, 3), (1e300, 5)])
def test_it_grows_at_once_to_meet_the_demand_within_its_bounds(demand, wanted):
    assert len(push(autoscaled(least=1, per_replica=10), demand).running) == wanted


def test_it_shrinks_after_the_cool_down_to_the_most_that_was_needed_during_it():
    pool = push(push(autoscaled(), 5), 0).wait(20)
    push(push(pool, 2), 0)
    assert pool.status.message.endswith("It goes down to 2 in 40s, unless more are needed by then.")
    pool.cluster.restart()

    assert [len(pool.wait(seconds).running) for seconds in (39, 1, 59, 1)] == [5, 2, 2, 0]
    assert push(pool, 1).running == [5]


def test_demand_that_comes_back_starts_the_cool_down_afresh():
    pool = push(push(autoscaled(), 3), 0).wait(59)
    push(push(pool, 3), 0)

    assert [len(pool.wait(seconds).running) for seconds in (59, 1)] == [3, 0]


def test_it_interrupts_no_task():
    pool = push(push(autoscaled(), 2).busy(1), 0).wait("1h")

    assert (pool.running, pool.end(1).running) == ([1], [])


def test_it_keeps_the_share_of_busy_replicas_down_and_shrinks_when_they_rest():
    pool = autoscaled(least=1, busy_share=0.5)

    assert pool.busy(0).wait(20).running == [0, 1]
    assert pool.busy(1).wait(20).running == [0, 1, 2, 3]
    assert len(pool.end(0).end(1).wait("5m").running) == 1
    assert pool.cluster.state.next_wake > HOUR


def test_workers_that_only_look_into_an_empty_queue_do_not_grow_the_pool():
    pool = autoscaled(least=1, busy_share=0.5)
    for _ in range(20):
        pool.busy(0).wait(0.01).end(0).wait(1)

    assert pool.running == [0]


def test_a_count_set_by_hand_stands_for_one_cool_down_and_within_the_bounds():
    pool = push(autoscaled(), 4).scale(1)

    assert [len(pool.wait(seconds).running) for seconds in (59, 1)] == [1, 4]
    assert "autoscales from 0 to 5" in pool.refusal_of(lambda pool: pool.scale(6)).message


def test_a_worker_that_retires_at_the_minimum_is_replaced_after_a_pause():
    pool = autoscaled(least=1)

    assert (pool.send(Retire(pool.attempt(0))).running, pool.wait("2s").running) == ([], [1])


def test_a_worker_that_retires_lowers_the_count_until_demand_is_pushed_again():
    pool = autoscaled(least=0)
    pool.send(PushDemand(pool.id, 1))

    assert pool.send(Retire(pool.attempt(0))).wait("1h").running == []
    assert pool.send(PushDemand(pool.id, 1)).running == [1]


def test_only_the_notebook_that_does_nothing_is_stopped_as_idle():
    cluster = Cluster()
    names = ("computes", "leases", "rests", "visited")
    computes, leases, rests, visited = (Pool(1, cluster, name, idle_timeout=2 * HOUR) for name in names)
    leases.busy(0)
    for half_hours in range(16):
        working = [0] if half_hours <= 10 else []
        computes.observe(computing=working)
        visited.observe(visited=working)
        leases.observe()
        rests.observe()
        if half_hours == 10:
            leases.end(0)
        cluster.wait("30m")

    assert [cluster.times(name, "stopped") for name in names] == [[7 * HOUR], [7 * HOUR], [2 * HOUR], [7 * HOUR]]
    assert rests[0].reason.message == "It was idle for 2h: no traffic, no computation and no lease."


def test_time_in_which_the_server_was_away_is_not_idleness():
    pool = Pool(1, idle_timeout=HOUR).observe().wait("5h")
    pool.cluster.restart()

    assert (pool.observe().running, pool.wait("1h").observe().running) == ([0], [])


def test_one_replica_in_use_or_protected_keeps_the_service():
    pool = Pool(2, idle_timeout=60).observe()

    assert pool.wait(60).observe(computing=[1]).running == [0, 1]
    assert pool.mark(0, protected=True).wait(60).observe().running == [0, 1]
    assert pool.mark(0, protected=False).running == []
