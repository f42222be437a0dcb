import pytest

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import Cancel, NodeLost, NodeSeen, PolicyChanged, Suspend
from dibs.core.nodes.control import slots_of
from dibs.core.nodes.spec import NodeSpec, Role
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.core.state.rebuilding import People, rebuild
from tests.core.cluster import Cluster, job, node, policy

AWX = {"cost": 1, "slots_per_cpu": 4, "memory_per_slot": "100Mi", "reserved_memory": "2Gi", "adjustment": 1.0}
A_SLOT_A_CPU = {"slots_per_cpu": 1}


def server(name, slots, role=Role.CONTROL):
    return node(name, cpu=slots, role=role)


def worker(name="w", cpu=32):
    return node(name, cpu=cpu, memory="64Gi", backend=BackendName.KUBERNETES)


def site(*nodes, **more):
    return Cluster(*nodes, **{"control": A_SLOT_A_CPU} | more)


def used(cluster):
    return {name: slots_of(cluster.state, each).used for name, each in cluster.state.nodes.items()}


def controllers(cluster, *names):
    return [cluster[name].live.controller for name in names]


SLOTS = {
    "the larger of 8 and 54": ({}, 2000, 7835545600, 54),
    "halfway": ({"adjustment": 0.5}, 2000, 7835545600, 31),
    "the smaller": ({"adjustment": 0}, 2000, 7835545600, 8),
    "the CPU's figure where that is larger": ({}, 64_000, 3 * 2**30, 256),
    "at least one, with less memory than is reserved": ({"adjustment": 0}, 100, 2**30, 1),
    "exact where floats give 28": ({"slots_per_cpu": 100, "adjustment": 0}, 290, 2**40, 29),
    "a fraction of a gibibyte is read as written": ({"reserved_memory": "1.5Gi"}, 1000, 2 * 2**30, 5),
}


@pytest.mark.parametrize(("settings", "cpu", "memory", "slots"), SLOTS.values(), ids=SLOTS)
def test_slots_come_from_cpu_and_memory(settings, cpu, memory, slots):
    assert policy(control=AWX | settings).control.slots(cpu, memory) == slots


def test_fifty_of_fifty_four_slots_leave_7_41_per_cent():
    cluster = Cluster(NodeSpec("h", 2000, 7835545600, role=Role.HYBRID), control=AWX, running=[job("a", slots=49)])

    assert slots_of(cluster.state, cluster.state.nodes["h"]) == (54, 50, 7.41)


@pytest.mark.parametrize(
    "nodes", [[server("c", 1), worker()], [server("c", 1, Role.HYBRID)]], ids=["control", "hybrid"]
)
def test_with_control_room_for_one_the_second_job_waits_and_says_so(nodes):
    cluster = site(*nodes).submit(job("first", cpu=0.1, runs_for="1m"), job("second", cpu=0.1)).wait("30s")

    assert cluster.running == ["first"]
    assert cluster.reason("second").code == "control_capacity"
    assert cluster.reason("second").message.startswith("Control capacity is short: it needs 1 slot, and c has 0 of 1")
    assert cluster.wait("30s").running == ["second"]
    assert [(step.kind, step.reason.code) for step in cluster.timeline("second")] == [
        ("submitted", "submitted"),
        ("waiting", "control_capacity"),
        ("controller_chosen", "controller_chosen"),
        ("node_chosen", "node_chosen"),
        ("started", "running"),
    ]


def test_the_controller_with_most_room_is_taken_and_the_order_goes_to_it():
    cluster = site(server("c", 2), server("d", 3), worker()).submit(*(job(name, slots=2) for name in "pqr"))

    assert controllers(cluster, *"pqr") == ["d", "c", "d"]
    assert used(cluster) == {"c": 1, "d": 2, "w": 6}
    assert [(order.controller, order.backend) for order in cluster.orders("q")] == [("c", "kubernetes")]


def test_a_hybrid_is_preferred_while_it_can_pay_for_both():
    cluster = site(worker(cpu=5), server("c", 9), server("h", 8, Role.HYBRID))
    cluster.submit(job("p", slots=4), job("q", slots=3))

    assert [(cluster[name].live.node, cluster[name].live.controller) for name in "pq"] == [("h", "h"), ("w", "c")]
    assert used(cluster) == {"w": 3, "c": 1, "h": 5}


def test_own_slots_on_an_execution_node_are_a_plain_shortage():
    cluster = site(server("c", 9), worker(cpu=4), running=[job("p", slots=3)]).submit(job("q", slots=2))

    assert cluster.reason("q").code == "holding"
    assert cluster.reason("q").message.startswith("w is short of 1 slot: 2 slots asked")


def test_with_no_control_plane_there_is_no_limit():
    cluster = site(node(cpu=1)).submit(job("x", cpu=0.1, array="0-4"))

    assert controllers(cluster, "x_0", "x_4") == ["local", "local"]


def test_a_control_node_takes_no_jobs_and_adds_no_capacity():
    cluster = site(server("c", 64), worker(cpu=2))

    assert cluster.state.capacity.cpu == 2000
    with pytest.raises(Refusal, match=r"No node can ever hold 3 CPUs.*fits w has 2 CPUs"):
        cluster.submit(job("x", cpu=3))


NEVER_PAID_FOR = {
    "the cost": ([server("c", 2), worker()], {}, "needs 3 slots of control capacity, and the largest, c, has 2"),
    "both on a hybrid": ([server("h", 4, Role.HYBRID)], {"slots": 2}, "5 slots, with 3 for control.*has is 4"),
    "its own": ([server("c", 9), worker(cpu=4)], {"slots": 5}, "needs 5 slots, and the most that one has is 4"),
}


@pytest.mark.parametrize(("nodes", "asked", "message"), NEVER_PAID_FOR.values(), ids=NEVER_PAID_FOR)
def test_a_job_that_could_never_be_paid_for_is_refused(nodes, asked, message):
    with pytest.raises(Refusal, match=message):
        site(*nodes, control=A_SLOT_A_CPU | {"cost": 3}).submit(job("x", **asked))


def test_a_drained_controller_takes_no_new_jobs():
    cluster = site(server("c", 4), worker(), running=[job("old")]).send(DrainNode("c", "ada")).submit(job("new"))

    assert cluster.running == ["old"]
    assert cluster.reason("new").message == "Control capacity is short: it needs 1 slot, and c takes no new jobs."
    assert cluster.send(ResumeNode("c")).running == ["old", "new"]


def test_a_frozen_job_still_costs_its_controller_so_nobody_is_frozen_for_control():
    cluster = site(server("c", 1), worker(cpu=1), running=[job("low", priority="low", preempt="freeze")])

    assert cluster.submit(job("high", priority="high")).gave_way == []
    assert cluster.ask(Suspend, "low").reason("high").code == "control_capacity"


@pytest.mark.parametrize("role", [Role.CONTROL, Role.HYBRID])
def test_requeued_work_gives_way_for_control_and_keeps_it_for_the_waiter(role):
    low = {"priority": "low", "preempt": "requeue", "stops_in": "5s", "cpu": 4}
    cluster = site(server("c", 2, role), worker(), running=[job("p", **low), job("q", **low)])
    cluster.submit(job("high", priority="high", pool="default", node_type="c" if role is Role.HYBRID else "w"))

    assert cluster.gave_way == ["q"]
    assert cluster.reason("high").code == "making_room"
    assert cluster.wait("5s").running == ["p", "high"]


def test_jobs_elsewhere_do_not_eat_the_slots_held_on_a_hybrid():
    cluster = site(server("h", 4, Role.HYBRID), worker())
    cluster.submit(job("first", cpu=5, runs_for="1m"), job("second", cpu=5, runs_for="2m"))
    cluster.submit(job("wide", slots=3, node_type="h"), job("stream", cpu=5, array="0-99", runs_for="3m"))

    assert cluster.wait("2m").running == ["wide"]


def test_a_smaller_controller_keeps_its_jobs_and_takes_no_more():
    cluster = site(server("c", 2), worker(), running=[job("p"), job("q")])
    cluster.send(PolicyChanged(policy(control={"slots_per_cpu": 0.5}))).submit(job("r"))

    assert slots_of(cluster.state, cluster.state.nodes["c"]) == (1, 2, 0)
    assert cluster.ask(Cancel, "p").running == ["q"]


def test_housekeeping_runs_on_the_control_plane_whatever_the_pools_say():
    pools, rules = {"default": {"max_node_share": 0.1, "max_jobs": 0}}, [{"pools": [], "labels": {"disk": "ssd"}}]
    cluster = site(worker(), server("c", 6), pools=pools, rules=rules)
    cluster.submit(job("p", housekeeping=True, slots=4), job("q", housekeeping=True, slots=4))

    assert (cluster["p"].live.node, used(cluster)) == ("c", {"w": 0, "c": 5})
    assert cluster.reason("q").code == "control_capacity"


def test_housekeeping_can_be_pinned_and_needs_a_control_plane():
    cluster = site(server("c", 2), server("d", 4), worker())
    terms = resolve_terms(cluster.state, cluster.state.person("ada"), "logs", {"housekeeping": True, "node": "d"})

    assert [name for name, each in cluster.state.nodes.items() if each.spec.could_ever_hold(terms.request)] == ["d"]
    with pytest.raises(Refusal, match="no node that is a control or hybrid node"):
        site(worker()).submit(job("x", housekeeping=True))


def two_servers(room_on_d=2):
    """h runs `own`, and controls `p` and `q` on the cluster."""
    running = [job("own"), job("p", node_type="w"), job("q", node_type="w")]
    cluster = site(server("h", 4, Role.HYBRID), worker(), running=running)
    cluster.largest["d"] = server("d", room_on_d)
    return cluster.send(NodeSeen(cluster.largest["d"]))


def test_cluster_jobs_are_adopted_and_local_ones_are_unknown_until_their_server_returns():
    cluster = two_servers().send(NodeLost("h"))

    assert (cluster.running, cluster.named("unknown")) == (["p", "q"], ["own"])
    assert [(order.controller, order.attempt) for order in cluster.orders("p")] == [("h", 1), ("d", 1)]
    assert (cluster.timeline("p")[-1].kind, cluster["p"].live.adopted) == ("adopted", True)
    assert used(cluster.restart()) == {"h": 1, "w": 0, "d": 2}
    cluster.send(NodeSeen(server("h", 4, Role.HYBRID)))
    assert controllers(cluster, "own", "p") == ["h", "d"]
    assert cluster.running == ["own", "p", "q"]


def test_a_job_with_no_room_to_be_adopted_is_unknown_and_goes_before_new_work():
    cluster = two_servers(room_on_d=1).send(NodeLost("h")).submit(job("new", priority="high"))

    assert (cluster["q"].state, cluster.reason("q").code) == ("unknown", "controller_lost")
    assert cluster.ask(Cancel, "p").running == ["q"]


def test_a_controller_that_is_back_before_the_pass_keeps_its_jobs():
    cluster = two_servers()
    cluster.backend.send(NodeLost("h"), 0)
    cluster.send(NodeSeen(server("h", 4, Role.HYBRID)))

    assert controllers(cluster, "p", "q") == ["h", "h"]
    assert cluster.timeline("p")[-1].kind == "started"


def test_nodes_and_controllers_that_are_only_mentioned_are_unreachable():
    cluster = site(server("c", 4), worker(), running=[job("p", slots=2)])
    state = rebuild(cluster.state.policy, 0, [], cluster.state.submissions.values(), People({}, {}, {}))

    found = {name: (each.spec.role, each.reachable, slots_of(state, each).used) for name, each in state.nodes.items()}
    assert found == {"w": ("execution", False, 2), "c": ("control", False, 1)}
