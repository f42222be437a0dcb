import pytest

from dibs.core.events import AttemptExited, Cancel, NodeLost, NodeSeen, Retry, Suspend
from dibs.core.nodes.spec import Role
from dibs.core.reasons import Reason, Refusal
from dibs.core.resources import BackendName
from dibs.core.services.events import DrainNode
from dibs.core.state.model import gang_of
from tests.core.cluster import Cluster, job, node

RANKS = ["g_0", "g_1"]


def site(names="abc", **more):
    return Cluster(*map(node, names), **more)


def on(name, **keys):
    """A job that fills the node of its own name."""
    return job(name, **{"cpu": 4, "node_type": name} | keys)


def nodes_of(cluster, name="g"):
    return [rank.attempt.node for rank in gang_of(cluster.state, cluster[f"{name}_0"])]


def states(cluster):
    return [cluster[rank].state for rank in RANKS]


def exits(cluster, rank, exit_code, **more):
    return cluster.send(AttemptExited(cluster[rank].id, cluster[rank].attempt.number, exit_code, **more))


def test_no_rank_starts_until_all_can_and_why_counts_the_nodes():
    cluster = site("ab", running=[on("b", time_limit="1h")]).submit(job("g", nodes=2))

    assert cluster.running == ["b"]
    assert cluster.reason("g_1").message.startswith("It needs 2 nodes at once, and 1 has room now. b is short of 1 CPU")
    assert cluster.why("g_1").forecast.start == 3600
    assert cluster.wait("1h").running == RANKS
    assert sorted(nodes_of(cluster)) == ["a", "b"]


def test_a_gang_keeps_to_one_back_end_and_if_it_can_to_one_pool():
    nodes = [node("n", backend=BackendName.NOMAD), *(node(name, backend=BackendName.KUBERNETES) for name in "abc")]
    cluster = Cluster(*nodes, pools={"p": {"nodes": ["n", "a"]}})

    assert nodes_of(cluster.submit(job("g", nodes=2))) == ["b", "c"]
    assert sorted(nodes_of(cluster.submit(job("three", nodes=3)), "three")) == ["a", "b", "c"]
    with pytest.raises(Refusal, match=r"4 nodes at once, and 4 could ever hold a rank.*one back end.*leaves 3"):
        cluster.submit(job("four", nodes=4))


REFUSED = {
    "giving way": ({"preempt": "requeue"}, {}, "A gang does not give way"),
    "an array": ({"array": "0-3"}, {}, "A gang cannot be an array"),
    "too few large nodes": ({"nodes": 4}, {}, "and 3 could ever hold"),
    "a quota": ({"cpu": 2}, {"rules": [{"quota": {"cpu": 3}}]}, "2 ranks would need 4 CPUs.*allows is 1"),
    "a cap": ({}, {"pools": {"default": {"max_jobs": 1}}}, "It counts as 2 jobs"),
    "a rule that all must give way": (
        {},
        {"rules": [{"preempt": ["requeue"]}]},
        "A gang does not give way, and rule 1",
    ),
}


@pytest.mark.parametrize(("asked", "settings", "message"), REFUSED.values(), ids=REFUSED)
def test_what_a_gang_cannot_have_is_refused(asked, settings, message):
    with pytest.raises(Refusal, match=message):
        site(**settings).submit(job("g", **{"nodes": 2} | asked))


def test_a_gang_cannot_be_suspended_or_change_its_size():
    cluster = site().submit(job("g", nodes=2))

    with pytest.raises(Refusal, match="is a gang, and cannot be suspended"):
        cluster.ask(Suspend, "g_1")
    with pytest.raises(Refusal, match="number of nodes cannot change"):
        cluster.update("g", nodes=3)
    with pytest.raises(Refusal, match="A gang does not give way"):
        cluster.update("g", preempt="freeze")


WHOLE = {
    "quota": {"rules": [{"quota": {"jobs": 2}}]},
    "pool_full": {"pools": {"default": {"max_jobs": 2}}},
    "control_capacity": {"control": {"slots_per_cpu": 0.5}},
}


@pytest.mark.parametrize("code", WHOLE)
def test_limits_are_checked_for_the_whole_and_single_jobs_cannot_starve_it(code):
    cluster = Cluster(node("a"), node("b"), node("x", role=Role.CONTROL), **WHOLE[code])
    cluster.submit(job("first", runs_for="1m")).submit(job("g", nodes=2)).submit(
        job("more", array="0-9", runs_for="2m")
    )

    assert (cluster.running, cluster.reason("g_0").code) == (["first"], code)
    assert cluster.wait("1m").running == RANKS


def test_one_controller_has_all_ranks_and_they_are_adopted_together():
    servers = [node(name, cpu=2, role=Role.CONTROL) for name in "xy"]
    workers = [node(name, backend=BackendName.NOMAD) for name in "ab"]
    cluster = Cluster(*servers, *workers, control={"slots_per_cpu": 1})
    cluster.submit(job("g", nodes=2)).submit(job("other", runs_for="1m"))
    assert [cluster[rank].live.controller for rank in RANKS] == ["x", "x"]

    assert states(cluster.send(NodeLost("x")).submit(job("new"))) == ["unknown"] * 2
    assert cluster.wait("1m").running == RANKS


def test_a_hybrid_that_cannot_both_run_a_rank_and_pay_for_the_rest_only_pays():
    cluster = Cluster(
        node("h", role=Role.HYBRID),
        node("a"),
        node("b"),
        node("c", cpu=5, role=Role.CONTROL),
        control={"slots_per_cpu": 1},
    )

    assert nodes_of(cluster.send(NodeLost("c")).submit(job("g", nodes=2, slots=3))) == ["a", "b"]


def test_a_stream_of_small_jobs_does_not_starve_it():
    cluster = site("ab", running=[on("a", cpu=1, runs_for="1m"), on("b", cpu=1, runs_for="2m")])
    cluster.submit(job("g", nodes=2, cpu=4), job("stream", array="0-99", runs_for="90s"))

    assert cluster.wait("2m").running == RANKS


def test_two_gangs_do_not_each_keep_half():
    cluster = site(running=[on("a", runs_for="1m"), on("b", runs_for="2m"), on("c", runs_for="3m")])
    cluster.submit(job("g", nodes=3, cpu=4, runs_for="1m"), job("h", nodes=3, cpu=4)).wait("4m")

    assert (cluster.times("g_2", "started"), cluster.times("h_2", "started")) == ([180], [240])


def test_a_node_that_is_ready_early_is_lent_until_the_last_is():
    cluster = site("ab", running=[on("b", time_limit="1h")]).submit(job("g", nodes=2, cpu=4))

    assert cluster.submit(job("long", time_limit="61m"), job("short", time_limit="60m")).running == ["b", "short"]
    assert cluster.wait("1h").running == RANKS


def test_others_give_way_to_it_only_once_every_node_can_be_had():
    cluster = site("ab", running=[on("a", priority="low", preempt="requeue"), on("b", runs_for="1m")])

    assert cluster.submit(job("g", nodes=2, cpu=4)).named("running") == ["a", "b"]
    assert cluster.wait("1m").running == RANKS


def test_ranks_finish_together():
    cluster = exits(site().submit(job("g", nodes=2), job("next", after="g")), "g_0", 0)

    assert states(cluster.restart()) == ["stopping", "running"]
    assert not cluster.state.nodes["a"].tenants
    assert states(exits(cluster, "g_1", 0)) == ["succeeded"] * 2
    assert cluster.running == ["next"]


def test_a_failed_rank_stops_the_others_and_fails_the_gang():
    cluster = exits(site().submit(job("g", nodes=2, stops_in="5s")), "g_1", 3)

    assert cluster.reason("g_0").message == "Rank 1, on b: It exited with status 3. So the whole gang is stopped."
    assert states(cluster.restart().wait("5s")) == ["failed"] * 2
    assert cluster.reason("g_0").message == "Rank 1, on b: It exited with status 3."
    assert cluster.ask(Retry, "g").running == RANKS


def test_a_retry_takes_in_the_ranks_that_had_succeeded():
    cluster = exits(exits(site().submit(job("g", nodes=2, retries=1)), "g_0", 0), "g_1", 3).wait("2s")

    assert [cluster[rank].live.number for rank in RANKS] == [2, 2]


def test_all_start_again_when_one_is_withdrawn():
    trouble = Reason("not_started", "It was not bound in time.")
    cluster = exits(site().submit(job("g", nodes=2)), "g_1", None, withdrawn=True, trouble=trouble)

    assert cluster.reason("g_0").message == "Rank 1, on b: It was not bound in time. It is tried again in 2s."
    assert nodes_of(cluster.wait("2s")) == ["a", "c"]
    assert cluster["g_1"].failures == 0


def test_all_start_again_when_one_is_drained():
    cluster = site().submit(job("g", nodes=2)).send(DrainNode("a", "ada", deadline=0))

    assert (cluster.running, nodes_of(cluster), cluster["g_0"].failures) == (RANKS, ["b", "c"], 0)


def test_naming_one_rank_acts_on_them_all():
    cluster = site().submit(job("g", nodes=2)).update("g_1", time_limit="1h")

    assert cluster["g_0"].terms.time_limit == 3600
    assert states(exits(cluster, "g_0", 0).ask(Cancel, "g_0")) == ["cancelled"] * 2
    with pytest.raises(Refusal, match=r"one rank of a gang. Name the whole, 1"):
        cluster.ask(Retry, "g_1")


def test_a_gang_that_is_a_node_short_holds_nothing():
    cluster = site("ab", running=[on("b")]).submit(job("g", nodes=2, cpu=4)).send(NodeLost("b")).submit(job("small"))

    assert (cluster.running, cluster.reason("g_0").code) == (["small"], "node_lost")
    assert sorted(cluster.send(NodeSeen(node("b")))["g_0"].holds) == ["a", "b"]
