"""Dedicated nodes, and jobs that may run only in some places."""

import pytest

from dibs.core.events import PolicyChanged, Resume, Suspend
from dibs.core.text.units import HOUR, MINUTE
from tests.core.cluster import Cluster, job, node, policy

PROFILES = {"alone": {"dedicated": True, "node_type": "a", "resources": {"cpu": 2, "memory": "1Gi"}}}


def alone(**keys):
    return job("alone", profile="alone", **keys)


def test_nobody_joins_a_dedicated_job_even_while_it_is_frozen():
    cluster = Cluster(node(), running=[alone(runs_for="1h")], profiles=PROFILES).submit(job("other"))
    assert cluster.reason("other").message.startswith("a is dedicated to job 1 (alone).")

    cluster.ask(Suspend, "alone").restart().wait("1m").ask(Resume, "alone").wait("1d")
    assert cluster["other"].started == HOUR + MINUTE


def test_the_node_is_held_for_it_and_short_work_fills_the_gap():
    cluster = Cluster(node(), running=[job("first", time_limit="1h")], profiles=PROFILES)
    cluster.submit(alone(runs_for="1m")).submit(job("long"), job("short", time_limit="1h"))

    assert cluster.reason("alone").message.startswith("It needs a to itself, and jobs 1 and 4 must leave first.")
    assert cluster.reason("long").message.startswith("All of a is being held for job 2 (alone)")
    assert cluster.why("alone").forecast.start == cluster.wait("1d")["alone"].started == HOUR


@pytest.mark.parametrize(("preempt", "victims"), [("requeue", ["one", "two"]), ("freeze", []), ("never", [])])
def test_others_give_way_to_it_only_if_that_empties_the_node(preempt, victims):
    cluster = Cluster(node(), running=[job("one", preempt="requeue"), job("two", preempt=preempt)], profiles=PROFILES)

    assert cluster.submit(alone(priority="high")).gave_way == victims


@pytest.mark.parametrize(("preempt", "running"), [("requeue", ["urgent"]), ("freeze", ["alone"])])
def test_it_gives_way_only_by_leaving(preempt, running):
    cluster = Cluster(node(), running=[alone(preempt=preempt)], profiles=PROFILES)

    assert cluster.submit(job("urgent", priority="high")).running == running


def test_a_frozen_job_carries_on_to_leave_the_node_to_it():
    cluster = Cluster(node(), running=[job("first", runs_for="1h")], profiles=PROFILES)
    cluster.ask(Suspend, "first").submit(alone()).wait("1m").ask(Resume, "first").wait("1d")

    assert cluster["alone"].started == HOUR + MINUTE


POOLS = {"left": {"nodes": ["a"]}, "right": {"nodes": ["b"]}}


def two_busy_pools():
    running = [job("l", pool="left", cpu=3, time_limit="1h"), job("r", pool="right", cpu=2, time_limit="2h")]
    return Cluster(node("a"), node("b"), running=running, pools=POOLS)


def test_each_pool_has_its_own_holder():
    cluster = two_busy_pools().submit(job("x", pool="right", cpu=4), job("y", pool="left", cpu=4))

    assert (list(cluster["x"].holds), list(cluster["y"].holds)) == (["b"], ["a"])


def test_a_suggestion_looks_only_at_the_jobs_own_pool():
    assert two_busy_pools().submit(job("x", pool="left", cpu=4)).why("x").suggestion.flags == "--cpu 1"


def test_a_hold_ends_when_its_node_leaves_the_pool():
    cluster = two_busy_pools().submit(job("x", pool="left", cpu=4))
    cluster.send(PolicyChanged(policy(pools={"left": {}, "right": {"nodes": ["a", "b"]}})))

    assert (cluster["x"].holds, cluster.reason("x").code) == (None, "too_large")
