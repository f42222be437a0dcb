import pytest

from dibs.core.events import Cancel, NodeGone, NodeSeen, PolicyChanged, Resume, Retry, Suspend
from dibs.core.nodes.spec import Role
from dibs.core.policy.membership import pools_of
from dibs.core.reasons import Refusal
from tests.core.cluster import Cluster, job, node, policy

SEVEN = [node(f"n{index}") for index in range(7)]


def members(pools, nodes):
    found = {}
    for name, own in pools_of(policy(pools=pools), nodes).items():
        for pool in own:
            found.setdefault(pool, set()).add(name)
    return found


def test_a_node_is_in_each_pool_that_names_it_and_otherwise_in_the_default():
    ssd = (("disk", "ssd"),)
    nodes = [node("a", labels=ssd), node("b"), node("h", role=Role.HYBRID), node("c", labels=ssd, role=Role.CONTROL)]

    found = members({"fast": {"labels": {"disk": "ssd"}}, "listed": {"nodes": ["a", "c", "absent"]}}, nodes)

    assert found == {"fast": {"a"}, "listed": {"a"}, "default": {"b", "h"}, "controlplane": {"h", "c"}}


SIZES = {
    "30 % of 7 is 3": ({"p": {"percent": 30}}, {"p": 3, "default": 4}),
    "pools do not overlap while they need not": ({"p": {"min_nodes": 3}, "q": {"percent": "50%"}}, {"p": 3, "q": 4}),
    "and do once they must": ({"p": {"min_nodes": 5}, "q": {"min_nodes": 5}}, {"p": 5, "q": 5}),
    "listed nodes count": ({"p": {"nodes": ["n0", "n1"], "min_nodes": 3}}, {"p": 3, "default": 4}),
    "the larger of the two": ({"p": {"min_nodes": 4, "percent": 10}}, {"p": 4, "default": 3}),
    "no more than there are": ({"p": {"min_nodes": 9}}, {"p": 7}),
}


@pytest.mark.parametrize(("pools", "sizes"), SIZES.values(), ids=SIZES)
def test_pools_are_filled(pools, sizes):
    found = members(pools, [*SEVEN, node("c", role=Role.CONTROL)])

    assert {pool: len(each) for pool, each in found.items()} == sizes | {"controlplane": 1}


def test_membership_does_not_depend_on_the_order_of_nodes_and_follows_them_as_they_come_and_go():
    pools = {"p": {"min_nodes": 3}}
    cluster = Cluster(*reversed(SEVEN), pools=pools, checked=False)

    def in_p():
        return {name for name, each in cluster.state.nodes.items() if "p" in each.spec.pools}

    before = in_p()
    assert before == members(pools, SEVEN)["p"]
    cluster.send(NodeGone(gone := min(before)))
    assert (len(in_p()), before - in_p()) == (3, {gone})
    cluster.send(NodeSeen(node(gone)))
    assert in_p() == before


POOLS = {name: {"nodes": [name]} for name in "abcd"}
GROUP, APP = {"members": ["user"], "pools": ["c"]}, {"pools": ["b"]}
ORDERS = {
    "job, app, group, then the rest": ({"pool": "d", "fallback": True, "app": "x"}, APP, GROUP, [], "dbca"),
    "a named pool is the only one": ({"pool": "d", "app": "x"}, APP, GROUP, [], "d"),
    "several, in order": ({"pool": ["c", "a"]}, APP, GROUP, [], "ca"),
    "several, with commas": ({"pool": "c, a"}, APP, GROUP, [], "ca"),
    "the app ends the list": ({"pool": "d", "fallback": True, "app": "x"}, APP | {"fallback": False}, GROUP, [], "db"),
    "the group ends the list": ({"app": "x"}, APP, GROUP | {"fallback": False}, [], "bc"),
    "--no-fallback keeps the first list": ({"app": "x", "fallback": False}, APP, GROUP, [], "b"),
    "a rule's pool is the only one": ({}, APP, GROUP, [{"pool": "d"}], "d"),
    "unless the job falls back": ({"fallback": True}, APP, GROUP, [{"pool": "d"}], "dcab"),
    "a closed pool is passed over": ({"app": "x"}, APP, GROUP, [{"pools": ["a", "c"]}], "ca"),
}


@pytest.mark.parametrize(("asked", "app", "group", "rules", "order"), ORDERS.values(), ids=ORDERS)
def test_pools_are_tried_in_order(asked, app, group, rules, order):
    nodes = [node(name, cpu=1) for name in POOLS]
    cluster = Cluster(*nodes, pools=POOLS, apps={"x": app}, groups={"g": group}, rules=rules)
    cluster.submit(job("j", array="0-3", **asked))

    assert "".join(cluster[name].live.pool for name in cluster.running) == order


CLOSED = GROUP | {"fallback": False}
KEPT = "It is kept to pool c, since "
CONFINEMENTS = {
    "one group": ({}, {"g": CLOSED}, KEPT + "group g has fallback: false."),
    "two groups": ({}, {"g": CLOSED, "h": CLOSED}, KEPT + "groups g and h have fallback: false."),
    "the job's own pool": ({"pool": "c"}, {"g": CLOSED}, ""),
    "the job's own --no-fallback": ({"fallback": False}, {"g": GROUP}, ""),
}


@pytest.mark.parametrize(("asked", "groups", "said"), CONFINEMENTS.values(), ids=CONFINEMENTS)
def test_why_names_the_groups_that_end_the_list_of_pools(asked, groups, said):
    cluster = Cluster(*(node(name, cpu=1) for name in POOLS), pools=POOLS, groups=groups)
    cluster.submit(job("first", **asked)).submit(job("j", **asked))

    assert cluster.why("j").reason.message.partition("as it frees up.")[2].strip() == said


def test_a_preferred_pool_goes_before_a_hybrid():
    cluster = Cluster(node("h", role=Role.HYBRID), node("a"), pools=POOLS).submit(job("j", pool="a", fallback=True))

    assert cluster["j"].live.node == "a"


def test_the_control_plane_is_no_way_round_a_hybrids_limits():
    cluster = Cluster(node("h", role=Role.HYBRID), pools={"default": {"max_node_share": 0.5}})

    with pytest.raises(Refusal, match="max_node_share of pool default"):
        cluster.submit(job("j", cpu=3))
    with pytest.raises(Refusal, match="may not use pool controlplane"):
        cluster.submit(job("j", cpu=3, pool="controlplane"))


def test_a_job_starts_through_a_pool_whose_share_allows_it():
    pools = {"small": {"nodes": ["a"], "max_node_share": 0.25}, "large": {"nodes": ["a"]}}
    cluster = Cluster(pools=pools).submit(job("p", pool="small,large"), job("q", pool="small,large", cpu=2))

    assert [cluster[name].live.pool for name in "pq"] == ["small", "large"]


def test_an_update_and_a_retry_keep_to_what_was_asked():
    cluster = Cluster(node("a", cpu=1), node("b"), pools=POOLS, running=[job("first", pool="a")])

    assert cluster.submit(job("j", pool="a")).ask(Cancel, "j").ask(Retry, "j").running == ["first"]
    assert cluster.update("j", fallback=True)["j"].live.node == "b"


def capped(*nodes, running=(), **caps):
    pools = {"p": {"nodes": ["a", "b"], **caps}, "q": {"nodes": ["a", "b"]}}
    return Cluster(*nodes, pools=pools, running=running)


CAPS = {
    "jobs": ({"max_jobs": 2}, "Pool p is full: its max_jobs is 2, with 2 in use and 1 asked."),
    "slots": ({"max_slots": 6}, "Pool p is full: its max_slots is 6, with 6 in use and 3 asked."),
}


@pytest.mark.parametrize(("caps", "message"), CAPS.values(), ids=CAPS)
def test_a_cap_may_be_reached_and_counts_only_its_own_pools_jobs(caps, message):
    cluster = capped(running=[job("other", pool="q", slots=3)], **caps)
    cluster.submit(job("j", pool="p", slots=3, array="0-2", runs_for="1m"))

    assert cluster.running == ["other", "j_0", "j_1"]
    assert (cluster.reason("j_2").code, cluster.reason("j_2").message) == ("pool_full", message)
    assert cluster.wait("1m").running == ["other", "j_2"]


def test_a_full_pool_is_passed_over_for_the_next():
    cluster = capped(max_jobs=1).submit(job("j", pool="p,q", array="0-1"))

    assert [cluster[name].live.pool for name in cluster.running] == ["p", "q"]


def test_a_job_that_can_never_pass_a_cap_is_refused():
    with pytest.raises(Refusal, match="It counts as 7 slots, and the max_slots of pool p is 6"):
        capped(max_slots=6).submit(job("j", pool="p", slots=7))


def test_a_job_that_a_lowered_cap_strands_blocks_nobody():
    cluster = capped(max_slots=6, running=[job("first", pool="p", slots=1)]).submit(job("wide", pool="p", slots=6))
    cluster.send(PolicyChanged(policy(pools={"p": {"nodes": ["a"], "max_slots": 3}})))

    assert cluster.submit(job("narrow", pool="p", slots=1)).running == ["first", "narrow"]
    assert cluster.reason("wide").code == "too_large"


def test_narrow_jobs_do_not_starve_a_wide_one_under_a_cap():
    narrow = {"pool": "p", "slots": 1}
    cluster = capped(max_slots=2, running=[job("m", runs_for="1m", **narrow), job("n", runs_for="2m", **narrow)])
    cluster.submit(job("wide", pool="p", slots=2), job("stream", array="0-9", runs_for="2m", **narrow))

    assert cluster.wait("1m").reason("stream_0").message.endswith("What is free is kept for job 3 (wide) first.")
    assert cluster.wait("1m").running == ["wide"]


def test_a_job_under_a_full_cap_keeps_no_other_pools_job_from_holding():
    cluster = capped(max_jobs=1, running=[job("endless", pool="p"), job("short", pool="q", cpu=2, runs_for="1m")])
    cluster.submit(job("capped", pool="p", array="0-9"), job("wide", pool="q", cpu=2))

    assert [name for name in ("capped_0", "capped_1", "wide") if cluster[name].holds] == ["capped_0", "wide"]


def test_a_job_whose_preferred_pool_is_full_has_room_held_in_the_next():
    pools = {"p": {"nodes": ["a"], "max_jobs": 1}, "q": {"nodes": ["b"]}}
    running = [job("endless", pool="p", cpu=0.5), job("short", pool="q", cpu=2, runs_for="1m")]
    cluster = Cluster(node("a"), node("b"), pools=pools, running=running).submit(job("wide", pool="p,q", cpu=3.5))

    assert cluster.submit(job("stream", pool="q", array="0-9")).wait("1m").running == ["endless", "wide"]


def test_a_frozen_job_carries_on_past_a_holder_that_needs_its_place_under_the_cap():
    cluster = capped(max_jobs=1, running=[job("frozen", pool="p", cpu=4, runs_for="1m")]).ask(Suspend, "frozen")
    cluster.submit(job("holder", pool="p", cpu=4, priority="high"))

    assert cluster.ask(Resume, "frozen").running == ["frozen"]
    assert cluster.wait("1m").running == ["holder"]


def test_nobody_gives_way_for_room_unless_the_waiter_can_pass_the_cap_too():
    running = [job("stays", pool="p"), job("low", pool="q", cpu=3, priority="low", preempt="requeue")]

    assert capped(max_jobs=1, running=running).submit(job("high", pool="p", priority="high")).gave_way == []


def test_just_enough_work_gives_way_for_a_cap():
    low = {"pool": "p", "priority": "low", "preempt": "requeue", "cpu": 0.5}
    running = [job("three", slots=3, **low), job("none", **low), job("one", slots=1, **low)]
    cluster = capped(max_slots=4, running=running).submit(job("high", pool="p", slots=3, priority="high"))

    assert (cluster.gave_way, cluster["high"].state) == (["three"], "running")
