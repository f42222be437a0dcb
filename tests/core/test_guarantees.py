"""A guarantee is lent while idle and taken back at once. Shares weight the fair order."""

import pytest

from dibs.core.text.units import DAY, HOUR, MINUTE
from tests.core.cluster import Cluster, job, node

GROUPS = {
    "x": {"members": ["ada", "al"], "guarantee": {"cpu": 2}},
    "y": {"members": ["bo"], "guarantee": {"cpu": 2}},
}


def borrower(name, **keys):
    return job(name, **{"user": "cy", "preempt": "requeue", "priority": "high", **keys})


@pytest.mark.parametrize("preempt", ["requeue", "freeze"])
def test_it_is_reclaimed_at_once_whatever_the_priority(preempt):
    cluster = Cluster(node(), running=[borrower("loan", cpu=4, preempt=preempt)], groups=GROUPS)
    cluster.wait("1m").submit(job("owner", user="ada", cpu=2, priority="low", preempt="requeue")).wait("1d")

    (reason,) = (step.reason for step in cluster.timeline("loan") if step.reason.code == "preempted")
    assert reason.message == "It gave way to job 2 (owner), which is within the guarantee of group x."
    assert (reason.details["guarantee"], cluster["owner"].started, cluster.gave_way) == ("x", MINUTE, ["loan"])


def test_no_more_is_reclaimed_than_the_guarantee_while_victims_are_slow_to_stop():
    cluster = Cluster(node(), running=[borrower(name, stops_in="5s") for name in "abcd"], groups=GROUPS)
    cluster.submit(*(job(name, user="ada") for name in ("one", "two", "three"))).wait("30m")

    assert (cluster.gave_way, cluster.running) == (["c", "d"], ["a", "b", "one", "two"])


def test_only_what_another_group_has_beyond_its_own_guarantee_is_taken():
    cluster = Cluster(node(), groups=GROUPS)
    cluster.submit(borrower("old", user="bo", cpu=2, preempt="freeze")).wait("1m")
    cluster.submit(borrower("new", user="bo", cpu=2)).submit(job("owner", user="ada", cpu=2))

    assert cluster.gave_way == ["new"]


def test_guarantees_that_exceed_the_node_do_not_fight():
    cluster = Cluster(node(cpu=2), running=[borrower("first", user="bo", cpu=2, priority="low")], groups=GROUPS)

    assert cluster.submit(borrower("second", user="ada", cpu=2)).wait("1d").gave_way == []


def test_members_of_a_group_take_turns_in_its_guarantee():
    cluster = Cluster(node(cpu=2), running=[borrower("first", user="ada", cpu=2)], groups=GROUPS)

    assert cluster.submit(borrower("second", user="al", cpu=2)).wait("90m")["second"].started == HOUR


def test_a_gpu_guarantee_does_nothing_for_cpu_work_and_starts_no_fight_in_the_group():
    groups = {"x": {"members": ["ada"], "guarantee": {"gpu": 1}}}
    lent = Cluster(node(cpu=1, gpus=["T4"]), running=[borrower("loan")], groups=groups)
    assert lent.submit(job("plain", user="ada")).gave_way == []

    cluster = Cluster(
        node(cpu=1, gpus=["T4"]), running=[borrower("train", user="ada", gpu=1, priority="low")], groups=groups
    )
    cluster.submit(borrower("plain", user="ada")).wait("1d")
    assert (cluster.running, cluster["train"].preemptions) == (["plain"], 1)


def test_work_that_never_gives_way_is_waited_for_with_a_hold():
    running = [borrower("short", preempt="never", time_limit="10m"), borrower("long", preempt="never", time_limit="1h")]
    cluster = Cluster(node(cpu=2), running=running, groups=GROUPS)
    cluster.submit(borrower("queued", preempt="never")).submit(job("owner", user="ada", cpu=2, priority="low"))

    assert cluster.reason("owner").code == "holding"
    assert (cluster.wait("2h")["owner"].started, cluster["queued"].started) == (HOUR, None)


def test_an_overdue_job_gets_its_quantum_out_of_a_guarantee():
    cluster = Cluster(node(cpu=2), running=[borrower("owner", user="ada", cpu=2)], groups=GROUPS, max_wait="5h")
    cluster.submit(borrower("late", cpu=2, priority="low")).wait("8h")

    assert (cluster.times("late", "started"), cluster.times("owner", "started")) == ([5 * HOUR], [0, 6 * HOUR])


def test_a_job_is_entitled_as_soon_as_its_group_drops_below_the_guarantee():
    running = [job("first", user="ada", cpu=2, memory="1Gi", time_limit="1m"), borrower("loan", memory="8Gi")]
    cluster = Cluster(node("a", cpu=2, memory="1Gi"), node("b", memory="8Gi"), running=running, groups=GROUPS)

    assert cluster.submit(job("next", user="al", memory="8Gi")).wait("5m")["next"].started == MINUTE


def test_shares_divide_a_busy_node_whatever_the_number_of_members():
    groups = {"big": {"members": ["a1", "a2", "a3"], "share": 1}, "small": {"members": ["b1"], "share": 2}}
    users = ["a1", "a2", "a3", "b1", "loner"]
    cluster = Cluster(node(cpu=12), groups=groups, checked=False)
    for user in users:
        cluster.submit(job(user, user=user, array="0-599", runs_for="17m")).wait("1m")
    cluster.wait_until(DAY / 2).restart().wait_until(DAY)

    done = {user: sum(name.startswith(user) for name in cluster.named("succeeded")) for user in users}
    shares = [done[user] / sum(done.values()) for user in users]
    assert shares == pytest.approx([1 / 12, 1 / 12, 1 / 12, 1 / 2, 1 / 4], rel=0.05)
