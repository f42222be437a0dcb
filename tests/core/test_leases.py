"""Leases, and what honours them: restarts of the server, preemption and drains."""

import pytest

from dibs.core.events import Cancel, NodeLost, NodeSeen
from dibs.core.nodes.draining import awaited
from dibs.core.playback import Script
from dibs.core.policy.model import Listen
from dibs.core.services import leases
from dibs.core.services.events import DrainNode, RenewLease, ResumeNode, SidecarEnded, TakeLease
from tests.core.cluster import Cluster, job, node
from tests.core.pools import Pool


def test_either_the_lease_or_the_retirement_comes_first():
    leased, retired = Pool(1), Pool(1, script=Script(stops_in=5))

    assert (leased.take(0), leased.scale(0).running) == (True, [0])
    assert (retired.scale(0).running, retired.take(0)) == ([], False)
    assert leases.refusal(retired.cluster.state, retired.attempt(0), "task").code == "retiring"


def test_asking_again_for_a_lease_that_is_held_is_granted_while_retiring():
    pool = Pool(1).busy(0).scale(0, remove=[0])

    assert (pool.take(0), pool.take(0, "another")) == (True, False)


def test_an_earlier_attempt_gets_no_lease():
    pool = Pool(1).busy(0)
    old = pool.attempt(0)
    pool.crash(0).wait("1m").send(TakeLease(old, "task", 30))

    assert (pool.running, pool[0].busy) == ([0], False)
    assert leases.refusal(pool.cluster.state, old, "task").code == "retiring"


def test_a_replica_may_hold_only_so_many_leases(monkeypatch):
    monkeypatch.setattr(leases, "MOST_LEASES", 2)
    pool = Pool(1)

    assert [pool.take(0, name) for name in "abc"] == [True, True, False]


def awaiting_a_lease_of_30s(cluster=None):
    pool = Pool(1, cluster)
    assert pool.take(0, ttl=30)
    return pool.scale(0)


def test_a_lease_expires_unless_it_is_renewed():
    pool = awaiting_a_lease_of_30s().wait(20)
    pool.send(RenewLease(pool.attempt(0), "task"))

    assert (pool.wait(29).running, pool.wait(1).running) == ([0], [])
    assert pool.cluster.times("pool_0", "lease_expired") == [50]


def test_a_lease_cannot_expire_while_its_holder_is_connected():
    pool = awaiting_a_lease_of_30s()
    pool.send(RenewLease(pool.attempt(0), "task", connected=True)).wait("1h").send(RenewLease(pool.attempt(0), "task"))

    assert (pool.wait(29).running, pool.wait(1).running) == ([0], [])


@pytest.mark.parametrize("restarts", [True, False], ids=["a restart", "a stall"])
def test_time_that_the_server_was_away_does_not_count_against_a_lease(restarts):
    pool = awaiting_a_lease_of_30s()
    pool.cluster.state.advance(3600)
    if restarts:
        pool.cluster.restart()

    assert (pool.wait(29).running, pool.status.code) == ([0], "scale_down_pending")
    assert pool.wait(1).running == []


def test_a_lease_gets_its_whole_time_again_when_its_node_comes_back():
    pool = awaiting_a_lease_of_30s(Cluster(node())).send(NodeLost("a")).wait(3599).send(NodeSeen(node()))

    assert (pool.wait(29).running, pool.wait(1).running) == ([0], [])


def test_a_restart_keeps_who_is_leaving_who_is_protected_and_the_deadline():
    pool = Pool(3).busy(0, 1).mark(2, protected=True).scale(1, remove=[0], deadline="1m")
    pool.cluster.restart()

    assert not pool.take(0, "next")
    assert (pool.wait(59).running, pool.wait(1).running) == ([0, 1, 2], [2])


def test_an_idle_replica_gives_way_before_a_busy_one():
    pool = Pool(2, Cluster(node(cpu=2)), preempt="requeue").busy(1)

    pool.cluster.submit(job("urgent", priority="high"))

    assert pool.cluster.running == ["pool_1", "urgent"]


def test_a_busy_replica_gives_way_when_its_task_ends():
    pool = Pool(1, Cluster(node(cpu=1)), preempt="requeue").busy(0)
    cluster = pool.cluster.submit(job("urgent", priority="high", runs_for="1m")).wait("5h").restart()
    assert cluster.running == ["pool_0"]
    assert "No task is interrupted for it" in cluster.reason("urgent").message

    assert not pool.take_the_next(0)
    assert (cluster.running, pool[0].state) == (["urgent"], "pending")
    assert (pool.wait("1m").take(0), pool[0].attempt.number, pool[0].preemptions) == (True, 2, 1)


def test_the_first_of_equal_replicas_to_be_free_is_the_one_that_gives_way():
    for first in range(3):
        pool = Pool(3, Cluster(node(cpu=3)), preempt="requeue").busy(0, 1, 2)
        pool.cluster.submit(job("urgent", priority="high"))

        assert not pool.take_the_next(first)
        assert "urgent" in pool.cluster.running
        assert [pool.take_the_next(task) for task in range(3) if task != first] == [True, True]
        assert [pool[task].preemptions for task in range(3)] == [task == first for task in range(3)]


def test_what_a_busy_replica_will_free_counts_only_for_the_job_that_it_gives_way_to():
    """Or the frozen job thaws on the strength of it, the replica is spared, and the pass goes round for ever."""
    cluster = Cluster(node(cpu=3))
    low = Pool(1, cluster, "low", preempt="requeue", priority="low").busy(0)
    equal = Pool(1, cluster, "equal", user="bo", preempt="requeue").busy(0)
    cluster.submit(job("freezable", preempt="freeze")).wait("5h").submit(job("urgent", cpu=2, priority="high"))
    assert cluster.running == ["low_0", "equal_0"]

    low.end(0)
    assert cluster.running == ["equal_0", "urgent"]
    equal.end(0)
    assert cluster.running == ["freezable", "urgent"]


def test_a_replica_whose_side_car_has_ended_is_restarted_after_its_task():
    pool = Pool(1).busy(0)

    pool.send(SidecarEnded(pool.attempt(0), "Its side-car a exited with status 3.")).wait("5h").cluster.restart()

    assert "is unhealthy. Its side-car a exited with status 3. It is restarted when" in pool.status.message
    assert not pool.take_the_next(0)
    assert "status 3. A restart follows in" in pool[0].reason.message
    assert (pool.wait("1m").take(0), pool[0].attempt.number) == (True, 2)


def test_a_replica_is_spared_as_soon_as_nobody_waits_for_it():
    pool = Pool(1, Cluster(node(cpu=1)), preempt="requeue").busy(0)

    pool.cluster.submit(job("urgent", priority="high")).ask(Cancel, "urgent")

    assert (pool[0].reason.message, pool[0].preemptions) == ("It no longer has to give way.", 0)
    assert pool.take_the_next(0)


def test_a_protected_replica_does_not_give_way():
    pool = Pool(1, Cluster(node(cpu=1)), preempt="requeue").mark(0, protected=True)

    assert pool.cluster.submit(job("urgent", priority="high")).wait("5h").running == ["pool_0"]
    assert pool.mark(0, protected=False).cluster.running == ["urgent"]


def on_a_drained_node(deadline=None):
    """An idle replica, a busy one, a protected one and a job."""
    pool = Pool(3, Cluster(node("a"), node("b", cpu=8))).busy(1).mark(2, protected=True)
    pool.cluster.submit(job("batch", runs_for="1h"))
    return pool.send(DrainNode("a", "root", deadline))


def awaited_on_a(pool):
    state = pool.cluster.state
    return [awaited(state, job).code for _, job in sorted(state.nodes["a"].tenants.items())]


def test_a_drain_moves_replicas_when_they_are_idle_and_lets_jobs_finish():
    pool = on_a_drained_node()
    assert (pool[0].live.node, awaited_on_a(pool)) == ("b", ["busy", "protected", "running"])

    assert not pool.wait("5h").take_the_next(1)
    assert (pool[1].live.node, awaited_on_a(pool), pool.cluster["batch"].state) == ("b", ["protected"], "succeeded")


def test_a_drain_requeues_all_that_is_left_at_its_deadline_and_survives_a_restart():
    pool = on_a_drained_node(deadline=600)
    pool.cluster.restart()

    assert (len(awaited_on_a(pool.wait(599))), awaited_on_a(pool.wait(1))) == (3, [])
    assert pool.cluster.running == ["pool_0", "pool_1", "pool_2", "batch"]


def test_nothing_starts_on_a_drained_node_until_it_is_resumed():
    cluster = Cluster().send(DrainNode("a", "root", note="new disk")).submit(job("new"))
    assert cluster.reason("new").message.startswith("root has drained a (new disk)")

    assert cluster.send(ResumeNode("a")).running == ["new"]


def test_resuming_a_node_spares_those_that_had_yet_to_move():
    pool = on_a_drained_node(deadline=600).send(ResumeNode("a")).wait(600)

    assert (pool.take_the_next(1), pool[1].live.node) == (True, "a")


def test_a_notebook_moves_only_once_it_has_been_left_alone():
    pool = Pool(1, Cluster(node("a"), node("b", cpu=8)), listen=Listen.SOCKET).send(DrainNode("a", "root"))

    assert awaited_on_a(pool.wait("1h").observe(visited=[0]).wait("4m").observe()) == ["in_use"]
    assert pool.wait("1m").observe()[0].live.node == "b"


def test_draining_an_unknown_node_is_refused():
    assert Pool(1).refusal_of(lambda pool: pool.send(DrainNode("z", "root"))).code == "unknown_node"
