import json
from fractions import Fraction

import pytest

from dibs.backends.kubernetes.objects import parse_quantity
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, MIB
from dibs.profiles.generating import generate_live, source_from_flags
from dibs.profiles.writing import as_policy
from tests.profiles.parts import container, generated, kube_list, kube_node, kube_pod, node, state_of, terms

FIGURES = {"cpu": "8", "memory": "32Gi"}


def whole(*items, **source):
    [draft] = generated(nodes=kube_list(*items), shares=1, margin=0, **source)
    return draft


def notices(*drafts):
    return "\n".join(text for draft in drafts for text in draft["notices"])


@pytest.mark.parametrize("shares", ["1,2,4,8", "1, 2, 4, 8,", "1/1 1/2 1/4 1/8", [1, 2, 4, 8, 8], "1,0.5,25%,8", None])
def test_with_no_margin_the_figures_are_taken_as_they_are(shares):
    drafts = generated(**FIGURES, shares=shares, margin="0")
    assert [(each["share"], each["resources"]) for each in drafts] == [
        (n, {"cpu": 8 // n, "memory": 32 * GIB // n, "gpu": 0}) for n in (1, 2, 4, 8)
    ]
    assert "No overhead was taken off" in notices(*drafts)


def test_gpus_are_dealt_out_whole_and_those_left_over_are_named():
    drafts = generated(**FIGURES, gpu=4, shares="2,3,8")
    assert [each["resources"]["gpu"] for each in drafts] == [2, 1, 0]
    assert "GPU" not in notices(drafts[0])
    assert "1of3 has 1 GPU, and 3 of it leave 1 GPU unused" in notices(drafts[1])
    assert "1of8 has no GPU, and 8 of it leave 4 GPUs unused" in notices(drafts[2])


@pytest.mark.parametrize("node_type", ["big", "3.10", "no", "null", "1:30", "größe", "a#b", "it's", '"q"', "*x", "{a}"])
def test_the_yaml_is_a_policy_with_the_same_bytes(node_type):
    drafts = generated(cpu="7.91", memory=65640685567, gpu=2, shares="1,3,7", node_type=node_type)
    state = state_of(as_policy(drafts), node(node_type=node_type, memory=64 * GIB, gpus=2))
    for draft in drafts:
        request = terms(state, draft["name"]).request
        assert (request.in_json(), request.place.node_type) == (draft["resources"], node_type)


@pytest.mark.parametrize("margin", [None, "0", "5%", "0.0125", "1/3"])
def test_profiles_of_live_nodes_follow_them(margin):
    source = source_from_flags({"shares": 8, "margin": margin})
    [draft] = generate_live(source, state_of(""))
    assert "share: 1/8\n" in as_policy([draft])
    state = state_of(as_policy([draft]))
    assert terms(state, "big-1of8").request.in_json() == draft["resources"]

    state.set_node(node("b", memory=16 * GIB))
    [now] = generate_live(source, state)
    assert terms(state, "big-1of8").request.memory == now["resources"]["memory"] == draft["resources"]["memory"] // 2


def test_a_share_above_max_node_share_is_pointed_out():
    drafts = generate_live(source_from_flags({}), state_of("pools: {default: {max_node_share: 0.25}}"))
    assert ["max_node_share" in notices(each) for each in drafts] == [True, True, False, False]


QUANTITIES = {
    "4G": 4 * 10**9,
    "4Gi": 4 * GIB,
    "1800M": 1800 * 10**6,
    "1.5Gi": 1536 * MIB,
    "128k": 128_000,
    "3435973836800m": Fraction(32, 10) * GIB,
    "1e3": 1000,
    "12E-1": Fraction(12, 10),
    "1E": 10**18,
    "250000000n": Fraction(1, 4),
    "+.5": Fraction(1, 2),
}


@pytest.mark.parametrize(("text", "amount"), QUANTITIES.items())
def test_quantities_keep_kubernetes_meaning(text, amount):
    assert parse_quantity(text) == amount


ONE, TWO = container("100m", "100Mi"), container("200m", "200Mi")
SIDECAR, HUGE = container("100m", "100Mi", restartPolicy="Always"), container("900m", "900Mi")
OVERHEADS = {
    "a daemon set's containers add up": ([kube_pod("p", "a", ONE, TWO)], 300),
    "a static pod belongs to its node": ([kube_pod("p", "a", ONE, owner="Node")], 100),
    "or is marked as a mirror": (
        [kube_pod("p", "a", ONE, owner=None, annotations={"kubernetes.io/config.mirror": "x"})],
        100,
    ),
    "people's pods do not count": (
        [kube_pod("p", "a", ONE, owner=None), kube_pod("q", "a", ONE, owner="ReplicaSet")],
        0,
    ),
    "finished pods do not count": ([kube_pod(end, "a", ONE, phase=end) for end in ("Failed", "Succeeded")], 0),
    "pods on other nodes do not count": ([kube_pod("p", "elsewhere", ONE)], 0),
    "a container may ask for nothing": ([kube_pod("p", "a", {"resources": {}}, {}, ONE)], 100),
    "the largest init container counts": ([kube_pod("p", "a", ONE, initContainers=[TWO, HUGE, TWO])], 900),
    "unless the containers need more": ([kube_pod("p", "a", ONE, TWO, initContainers=[TWO, TWO])], 300),
    "a sidecar runs beside the containers": ([kube_pod("p", "a", TWO, initContainers=[SIDECAR])], 300),
    "and beside later init containers": ([kube_pod("p", "a", ONE, initContainers=[SIDECAR, HUGE])], 1000),
    "but not earlier ones": ([kube_pod("p", "a", ONE, initContainers=[HUGE, SIDECAR])], 900),
    "the pod's own requests win": ([kube_pod("p", "a", ONE, resources=HUGE["resources"])], 900),
    "the runtime's overhead is added": ([kube_pod("p", "a", ONE, overhead=TWO["resources"]["requests"])], 300),
    "the node with the most decides": (
        [kube_pod("p", "a", ONE), kube_pod("q", "b", ONE), kube_pod("r", "b", TWO)],
        300,
    ),
    "a pod given twice counts once": ([kube_pod("p", "a", ONE)] * 2, 100),
}


@pytest.mark.parametrize(("pods", "taken"), OVERHEADS.values(), ids=OVERHEADS)
def test_overhead(pods, taken):
    nodes = kube_node("a"), kube_node("b")
    expected = {"cpu": (8000 - taken) / 1000, "memory": 32 * GIB - taken * MIB, "gpu": 0}
    assert whole(*nodes, *pods)["resources"] == expected
    assert whole(*nodes, pods=kube_list(*pods))["resources"] == expected


def test_what_a_node_has_is_rounded_down_and_what_is_taken_up():
    draft = whole(kube_node("a", cpu="1999900u", memory="3435973836800m"), kube_pod("p", "a", container("1u", "100m")))
    assert draft["resources"] == {"cpu": 1.998, "memory": 3435973835, "gpu": 0}


def test_the_smallest_of_each_resource_decides():
    draft = whole(kube_node("a", cpu="7910m"), kube_node("b", memory="31Gi"))
    assert draft["resources"] == {"cpu": 7.91, "memory": 31 * GIB, "gpu": 0}
    assert "the smallest decides" in notices(draft)
    assert "No pods were given, so no overhead was taken off" in notices(draft)


def test_nodes_that_run_no_jobs_are_left_out():
    taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    control, new = kube_node("c", cpu="2", spec={"taints": [taint]}), {"metadata": {"name": "new"}}
    draft = whole(kube_node("a"), control, new)
    assert draft["resources"]["cpu"] == 8
    assert "control plane: c." in notices(draft)
    assert "no allocatable cpu and memory: new." in notices(draft)
    assert whole(control)["resources"]["cpu"] == 2


def test_a_mixed_cluster_has_profiles_for_each_type():
    """The figures are those of real MicroK8s, DigitalOcean and kURL nodes. Three came with no `kind`."""
    typed = [
        kube_node("node-2", "g-8vcpu-32gb", "8", "29222Mi"),
        kube_node("node-3", "s-2vcpu-4gb", "2", "3110Mi"),
        kube_node("node-4", "s-1vcpu-2gb", "1", "1574Mi"),
    ]
    nodes = kube_list(
        kube_node("node-1", None, "8", "30770604Ki"),
        *({key: value for key, value in each.items() if key != "kind"} for each in typed),
        kube_node("node-5", None, "1", "16064760Ki", **{"nvidia.com/gpu": "1"}),
    )
    sizes = {each["node_type"]: each["resources"] for each in generated(nodes=nodes, shares=1, margin=0)}
    assert {name: tuple(size.values()) for name, size in sizes.items()} == {
        "node-1": (8, 30770604 * 1024, 0),
        "g-8vcpu-32gb": (8, 29222 * MIB, 0),
        "s-2vcpu-4gb": (2, 3110 * MIB, 0),
        "s-1vcpu-2gb": (1, 1574 * MIB, 0),
        "node-5": (1, 16064760 * 1024, 1),
    }
    for draft in generated(nodes=nodes, shares=list(range(1, 33))):
        count, size, has = draft["share"], draft["resources"], sizes[draft["node_type"]]
        assert count * size["memory"] <= has["memory"] < (count + 1) * size["memory"]
        assert count * size["cpu"] <= has["cpu"]
    assert {each["node_type"] for each in generated(nodes=nodes, node_type="node-5")} == {"node-5"}


def test_nodes_with_no_type_can_be_given_one():
    draft = whole(kube_node("a", None), kube_node("b", None, cpu="4"), node_type="rack")
    assert (draft["node_type"], draft["resources"]["cpu"]) == ("rack", 4)


FORMS = {
    "one node": json.dumps(kube_node("a")),
    "the bare items": json.dumps([kube_node("a")]),
    "already parsed": {"items": [kube_node("a")]},
    "from Windows": "\ufeff" + kube_list(kube_node("a")).replace("\n", "\r\n"),
    "numbers without quotes": kube_list(kube_node("a", cpu=8, memory=32.0 * GIB)),
    "among other kinds": kube_list({"kind": "DaemonSet", "metadata": {"name": "d"}}, kube_node("a")),
}


@pytest.mark.parametrize("nodes", FORMS.values(), ids=FORMS)
def test_other_forms_of_the_listing(nodes):
    assert generated(nodes=nodes) == generated(nodes=kube_list(kube_node("a")))


NODES = kube_list(kube_node("a"))
REFUSED = {
    "too little CPU": (FIGURES | {"shares": "1,9000"}, "1/9000 of this node is too little.* is 7840"),
    "too little memory": ({"cpu": 8, "memory": "64Mi", "shares": 17, "margin": 0}, "it has is 16"),
    "too many pods": ({"nodes": NODES, "pods": kube_list(kube_pod("p", "a")), "shares": 110}, "more pods.* is 109"),
    "all overhead": (
        {"nodes": kube_list(kube_node("a"), kube_pod("p", "a", container("9")))},
        "Nothing is left of big",
    ),
    "no shares": (FIGURES | {"shares": "0"}, "--shares: '0' does not cut a node"),
    "empty shares": (FIGURES | {"shares": ""}, "--shares: It needs"),
    "unequal shares": (FIGURES | {"shares": "2/3"}, "equal parts"),
    "a margin of everything": (FIGURES | {"margin": "2"}, "--margin: .*like 2%"),
    "half of the figures": ({"cpu": 8}, "both cpu and memory"),
    "memory with no unit": ({"cpu": 8, "memory": 32}, "32Gi"),
    "two sources": (FIGURES | {"nodes": NODES}, "Leave out cpu"),
    "pods alone": ({"pods": NODES}, "Give the nodes"),
    "pods for nodes": ({"nodes": kube_list(kube_pod("p", "a"))}, "nodes: It has no nodes"),
    "nodes for pods": ({"nodes": NODES, "pods": NODES}, "pods: It has no pods"),
    "a dedicated part": (FIGURES | {"dedicated": True, "shares": 2}, "whole node"),
    "a mistyped type": ({"nodes": NODES, "node_type": "bg"}, "Did you mean 'big'"),
    "a table": ({"nodes": "NAME  STATUS\na  Ready"}, "nodes:1: This is not JSON.*-o json"),
    "nothing": ({"nodes": ""}, "It is empty"),
    "cut short": ({"nodes": NODES[:200]}, "This is not JSON"),
    "other JSON": ({"nodes": '{"cpu": 8}'}, "not what `kubectl"),
    "a foreign unit": (
        {"nodes": kube_list(kube_node("a", memory="32GB"))},
        r"items\[0\].status.allocatable.memory: '32GB'",
    ),
    "a negative size": ({"nodes": kube_list(kube_node("a", cpu="-1"))}, "not a Kubernetes quantity"),
}


@pytest.mark.parametrize(("source", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cause(source, message):
    with pytest.raises(Refusal, match=message):
        generated(**source)
