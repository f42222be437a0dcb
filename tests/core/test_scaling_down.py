"""Who goes when a pool shrinks, and when."""

import pytest

from dibs.core.events import Cancel, NodeLost, NodeSeen, Suspend
from dibs.core.jobs.ids import JobId
from dibs.core.playback import Script
from dibs.core.services.events import PushDemand, Retire, Scale
from dibs.core.services.model import Autoscale, TieBreak
from dibs.core.services.replicas import Check
from tests.core.cluster import Cluster, job, node
from tests.core.pools import Pool


def one_by_one(tie_break=TieBreak.NEWEST):
    """Four replicas, started 10s apart."""
    pool = Pool(1, tie_break=tie_break, check=Check())
    for count in (2, 3, 4):
        pool.wait(10).scale(count)
    return pool.checked(0, 1, 2, 3).wait(10)


WHO_GOES = {
    "the newest, when all are alike": (lambda pool: pool, 3, "it is newer"),
    "a restarted replica counts as new": (lambda pool: pool.crash(1).wait("1m").checked(1), 1, "it is newer"),
    "one that is not running before an unhealthy one": (lambda p: p.checked(2, problem="x").crash(0), 0, "is pending"),
    "an unhealthy one before a cheap one": (lambda p: p.checked(1, problem="x").mark(2, cost=-5), 1, "not healthy"),
    "one that is still starting before an idle one": (lambda pool: pool.crash(0).wait("1m"), 0, "not healthy"),
    "the lowest cost before the least active": (lambda p: p.mark(1, cost=-1).observe(computing=[1]), 1, "cost, -1,"),
    "the least recently active before the newest": (
        lambda pool: pool.observe(computing=[1]).wait(1).observe(computing=[0, 2, 3]),
        1,
        "computed more recently",
    ),
    "a dear idle one before a cheap busy one": (lambda p: p.busy(1, 2, 3).mark(0, cost=9), 0, "It is idle."),
    "never a busy one, even if unhealthy": (lambda pool: pool.busy(3).checked(3, problem="x"), 2, "It is idle"),
    "never a protected one": (lambda pool: pool.mark(3, protected=True), 2, "It is idle"),
}


@pytest.mark.parametrize(("arrange", "goes", "why"), WHO_GOES.values(), ids=WHO_GOES)
def test_who_goes_and_a_dry_run_says_the_same(arrange, goes, why):
    pool = arrange(one_by_one())
    [(named, said)] = pool.plan(3).going
    assert (pool.service.wanted, len(pool.service.replicas)) == (4, 4)

    pool.scale(3)

    assert named.id.task == goes
    assert why in said
    assert pool.running == [task for task in range(4) if task != goes]
    assert (pool[goes].state, pool[goes].reason.message) == ("cancelled", f"The count went down to 3. {said}")


def test_the_tie_break_can_be_the_oldest():
    assert one_by_one(TieBreak.OLDEST).crash(0).wait("1m").checked(0).scale(2).running == [0, 3]


def test_the_tie_break_can_empty_a_node():
    cluster = Cluster(node("a", cpu=3), node("b", cpu=4), running=[job("stays")])
    pool = Pool(5, cluster, tie_break=TieBreak.EMPTY_NODE)
    assert [pool[task].live.node for task in range(5)] == list("aabbb")

    pool.scale(2)

    assert not cluster.state.nodes["b"].tenants


def test_a_node_that_is_half_emptied_is_finished_although_its_replicas_are_slow_to_stop():
    cluster = Cluster(node("a", cpu=2), node("b", cpu=3))
    pool = Pool(5, cluster, tie_break=TieBreak.EMPTY_NODE, script=Script(stops_in=5))
    assert [job.id.task for job, _ in pool.plan(2, remove=[3, 4]).going] == [3, 4, 2]

    assert pool.scale(3, remove=[3, 4]).scale(2).running == [0, 1]


def test_named_replicas_go_first_and_are_replaced_if_the_count_needs_them():
    pool = one_by_one().checked(2, problem="x")

    assert pool.scale(3, remove=[0]).running == [1, 2, 3]
    assert pool.scale(3, remove=[1]).running == [2, 3, 4]


def test_a_named_replica_finishes_its_task_and_no_other_goes_in_its_place():
    pool = Pool(3).busy(0).scale(2, remove=[0])
    assert pool.running == [0, 1, 2]

    assert not pool.take_the_next(0)
    assert pool.running == [1, 2]


def test_shrinking_a_pool_whose_oldest_and_newest_are_busy():
    pool = Pool(1).wait(1).scale(2).wait(1).scale(3).busy(0, 2)

    assert pool.scale(2).running == [0, 2]
    assert pool.scale(1).wait("5h").running == [0, 2]
    assert pool.status.message == (
        "1 wanted, 2 running. 1 replica still to go, but 1_0 and 1_2 are busy. One goes as its task ends. "
        "Only --deadline or --force would interrupt a task."
    )
    assert pool.end(0).running == [2]
    assert (pool.status.code, pool[2].attempt.number) == ("steady", 1)


def test_a_dry_run_says_how_many_are_undecided():
    plan = Pool(4).busy(0, 1, 2).plan(1)

    assert ([job.id.task for job, _ in plan.going], plan.undecided, plan.added) == ([3], 2, 0)


def test_a_worker_that_would_take_the_next_task_at_once_still_goes():
    pool = Pool(3).busy(0, 1, 2).scale(1)

    assert [pool.take_the_next(task) for task in (1, 0, 2)] == [False, False, True]
    assert pool.running == [2]


def test_a_worker_whose_tasks_overlap_is_refused_the_next_and_finishes_the_one_it_has():
    pool = Pool(2).busy(0, 1).scale(1)

    assert (pool.take(0, "next"), pool.take(1, "next"), pool.running) == (False, True, [0, 1])
    assert pool.end(0).running == [1]


def test_a_deadline_interrupts_only_when_it_comes_and_takes_the_task_that_began_last():
    pool = Pool(3).busy(2).wait(1).busy(0).wait(1).busy(1).scale(1, deadline="10m")
    assert pool.status.message.endswith("The deadline is in 10m.")

    assert pool.wait(599).end(2).running == [0, 1]
    assert pool.wait(1).running == [0]
    assert pool[1].reason.code == "interrupted"


def test_force_interrupts_at_once_but_takes_idle_ones_first_and_protected_ones_last():
    pool = Pool(4).busy(1, 2).mark(3, protected=True)
    assert [job.id.task for job, _ in pool.plan(1, deadline=0).going] == [0, 2, 1]

    assert pool.scale(1, deadline=0).running == [3]


@pytest.mark.parametrize("first", [1, 2], ids=["still pending", "met"])
def test_a_deadline_does_not_carry_over_to_a_later_change(first):
    pool = Pool(3).busy(0, 1).scale(first, deadline="1m").scale(0)

    assert pool.wait("1h").running == [0, 1]


def test_replicas_that_are_leaving_are_not_counted_twice():
    pool = Pool(4, script=Script(stops_in=5)).scale(3).scale(3).scale(2)

    assert (pool.running, pool.tasks("stopping")) == ([0, 1], [2, 3])


def test_scaling_up_takes_back_a_replica_that_has_not_been_stopped():
    pool = Pool(3).busy(0).scale(1, remove=[0, 1])
    plan = pool.plan(3)
    assert ([job.id.task for job in plan.taken_back], plan.added) == ([0], 1)

    assert pool.scale(3).running == [0, 2, 3]
    assert pool.take_the_next(0)


def test_a_replica_that_has_been_told_to_stop_is_not_taken_back():
    assert Pool(2, script=Script(stops_in=5)).scale(1).scale(2).wait(5).running == [0, 2]


def test_a_retiring_replica_that_exits_by_itself_is_simply_gone():
    pool = Pool(2).busy(0).scale(1, remove=[0]).crash(0).wait("1h")

    assert (pool.running, pool[0].state) == ([1], "cancelled")


def test_a_replica_that_dies_meets_a_pending_scale_down():
    pool = Pool(3).busy(0, 1, 2).scale(2).crash(0)

    assert (pool.take_the_next(1), pool.wait("1h").running) == (True, [1, 2])


def test_a_worker_retires_itself_once_however_often_it_asks():
    pool = Pool(3).busy(1)
    pool.send(Retire(pool.attempt(1))).send(Retire(pool.attempt(1)))
    assert (pool.service.wanted, pool.running) == (2, [0, 1, 2])

    assert pool.end(1).running == [0, 2]


def test_a_worker_that_retires_during_a_scale_down_is_one_of_those_awaited():
    pool = Pool(3).busy(0, 1, 2).scale(2)

    assert pool.send(Retire(pool.attempt(1))).end(1).end(0).running == [0, 2]


def test_a_worker_that_retired_itself_is_never_taken_back():
    pool = Pool(3).busy(0, 1, 2)
    pool.send(Retire(pool.attempt(1))).scale(1, remove=[1]).scale(3)

    assert pool.end(1).running == [0, 2, 3]


def test_retiring_lowers_the_count_by_one_even_as_a_node_is_lost():
    pool = Pool(4, Cluster(node("a", cpu=2), node("b", cpu=2)))
    pool.cluster.backend.send(NodeLost("b"), 0)

    assert pool.send(Retire(pool.attempt(0))).service.wanted == 3


def test_a_protected_replica_holds_up_a_scale_down_until_that_is_lifted():
    pool = Pool(1).mark(0, protected=True).scale(0)
    assert "1_0 is protected" in pool.status.message
    assert pool.take(0)

    assert pool.end(0).running == [0]
    assert pool.mark(0, protected=False).running == []


def test_protecting_a_retiring_replica_sends_another_in_its_place():
    assert Pool(2).busy(0).scale(1, remove=[0]).mark(0, protected=True).running == [0]


def test_a_protected_replica_that_is_named_goes_at_the_deadline_or_at_once_if_it_is_down():
    pool = Pool(3).mark(0, protected=True).mark(1, protected=True).crash(1).scale(1, remove=[0, 1], deadline="1m")

    assert (pool.wait(59).running, pool.wait(1).running) == ([0, 2], [2])


def test_a_stopped_service_waits_for_tasks_and_starts_no_protected_replica_again():
    pool = Pool(3).busy(0).mark(1, protected=True).stop()
    assert pool.running == [0, 1]

    pool.crash(1).end(0)

    assert (pool.cluster.state.services, pool.cluster.state.submissions) == ({}, {})


def test_a_cancelled_replica_finishes_its_task_and_is_replaced():
    pool = Pool(1).busy(0)

    assert pool.send(Cancel(pool[0].id, "ada")).running == [0, 1]
    assert pool.end(0).running == [1]


def test_a_lost_replica_is_replaced_and_on_its_return_the_idle_one_goes():
    a = node("a", cpu=1)
    pool = Pool(1, Cluster(a, node("b"))).busy(0).send(NodeLost("a"))
    assert (pool.running, pool.status.code) == ([1], "node_lost")

    assert pool.send(NodeSeen(a)).running == [0]


def test_a_dry_run_to_zero_names_lost_replicas_too():
    pool = Pool(1, Cluster(node("a", cpu=1), node("b"))).send(NodeLost("a"))

    assert [job.id.task for job, _ in pool.plan(0).going] == [0, 1]


REFUSALS = {
    "a negative count": (lambda pool: pool.scale(-1), "invalid", "0 to 10000 replicas, not -1"),
    "an unknown replica": (
        lambda pool: pool.send(Scale(pool.id, "ada", 1, (pool[1].id, JobId(1, 7)))),
        "unknown_replica",
        "no replica 1_7. It has 1_0 and 1_1.",
    ),
    "beyond quota": (lambda pool: pool.scale(5), "over_limit", "The most that it allows is 4."),
    "a dry run beyond quota": (lambda pool: pool.plan(5), "over_limit", "The most that it allows is 4."),
    "a maximum beyond quota": (lambda pool: pool.change(autoscale=Autoscale(1, 5)), "over_limit", "allows is 4."),
    "a revision beyond quota": (lambda pool: pool.revise(cpu=3), "over_limit", "allows is 1."),
    "a second service beyond quota": (lambda pool: Pool(3, pool.cluster, "b"), "over_limit", "wanted by pool"),
    "removing a protected replica": (lambda pool: pool.scale(1, remove=[1, 0]), "protected", "add --force"),
    "a protected replica retiring": (lambda pool: pool.send(Retire(pool.attempt(0))), "protected", "so it stays"),
    "cancelling a protected replica": (lambda pool: pool.send(Cancel(pool[0].id, "ada")), "protected", "unprotect"),
    "suspending a replica": (lambda pool: pool.send(Suspend(pool[1].id, "ada")), "wrong_state", "part of a service"),
    "demand with no autoscaling": (lambda pool: pool.send(PushDemand(pool.id, 3)), "wrong_state", "--max-replicas"),
    "a service that has gone": (lambda pool: pool.send(Scale(99, "ada", 1)), "wrong_state", "is stopped"),
}


@pytest.mark.parametrize(("act", "code", "says"), REFUSALS.values(), ids=REFUSALS)
def test_a_refusal_is_clear_and_changes_nothing(act, code, says):
    pool = Pool(2, Cluster(node(cpu=16), rules=[{"for": "everyone", "quota": {"cpu": 4}}])).mark(0, protected=True)

    reason = pool.refusal_of(act)

    assert reason.code == code
    assert says in reason.message
