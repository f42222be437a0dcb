"""What the cluster has, what others take of it, and asking it for more."""

from dibs.backends.contract import WantedNode
from dibs.core.events import NodeGone, NodeLost, NodeSeen
from dibs.core.nodes.spec import Gpu
from dibs.core.resources import Amount, Feature, Request
from dibs.core.text.units import GIB, MIB
from dibs.documents.policy.spec import read_policy
from tests.clusters.conformance.harness import attempt
from tests.clusters.kubernetes.parts import READY, bare_node, policy_with, strangers_pod

JOB = attempt(1)


def seen(server, name, condition=lambda node: True):
    def now():
        about = [each.node for each in server.reports if isinstance(each, NodeSeen) and each.node.name == name]
        return about and isinstance(server.latest_of(name), NodeSeen) and condition(about[-1]) and about[-1]

    return server.until(now)


def test_a_node_offers_what_its_own_pods_leave_and_other_peoples_come_and_go(admin, site, server):
    gpus = {"nvidia.com/gpu": "4"}
    admin.create(bare_node("big", "7910m", "29130868Ki", "a2", {"nvidia.com/gpu.product": "A100-40GB"}, **gpus))
    uid = admin.kubectl("get", "node", "big", "-o", "jsonpath={.metadata.uid}")
    owner = {"apiVersion": "v1", "kind": "Node", "name": "big", "uid": uid}
    theirs = strangers_pod("theirs", "big", {"cpu": "1.5", "memory": "1G", "nvidia.com/gpu": "1"})
    admin.create(strangers_pod("static", "big", {"cpu": "410m", "memory": "100Mi"}, ownerReferences=[owner]), theirs)

    node = seen(server, "big", lambda node: node.most_jobs == 108)
    assert (node.cpu, node.memory, node.node_type) == (7500, 29130868 * 1024 - 100 * MIB, "a2")
    assert node.gpus == tuple(Gpu(index, "A100-40GB") for index in range(4))
    assert node.others == Amount(1500, 10**9, (0, 0, 0, 1000))
    assert "Daemon sets and static pods take 0.41 CPUs and 100Mi" in server.backend.facts("big").derivation[1]

    server.run(JOB, "true", node="big", amount=Amount(1000, GIB, (0, 0, 1000, 1000)))
    assert seen(server, "big", lambda node: node.others.device_indexes == [1]).others.cpu == 1500
    assert admin.pod(site, JOB)["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"

    admin.delete(theirs)
    assert seen(server, "big", lambda node: node.others == Amount()).most_jobs == 109


def test_taints_cordons_and_the_policy_decide_what_a_node_takes(admin, site, server):
    taints = [{"key": "lab", "value": "a", "effect": "NoSchedule"}, {"key": "soft", "effect": "PreferNoSchedule"}]
    admin.create(bare_node("kept", spec={"taints": taints}))
    assert seen(server, "kept").closed.startswith("It is tainted lab=a:NoSchedule, which")

    server.do(server.backend.set_policy, policy_with(site, tolerations=[{"key": "lab", "value": "b"}]))
    assert seen(server, "kept").closed
    server.do(server.backend.set_policy, policy_with(site, tolerations=[{"key": "lab"}]))
    assert seen(server, "kept").closed is None
    server.run(JOB, "true", node="kept")
    server.until(lambda: admin.is_bound(site, JOB))

    admin.kubectl("cordon", "kept")
    assert "kubectl uncordon kept" in seen(server, "kept", lambda node: node.closed).closed
    assert Feature.NO_IMAGE not in seen(server, "kept").lacks
    server.do(server.backend.set_policy, read_policy("{}", "policy.yaml"))
    assert Feature.NO_IMAGE in seen(server, "kept").lacks


def test_work_on_a_silent_node_is_unknown_until_the_node_is_deleted(admin, site, server):
    admin.create(node := bare_node("frail"))
    server.run(JOB, "true", node="frail")
    server.run(unbound := attempt(2), "true", node="frail", amount=Amount(9000, GIB))
    server.until(lambda: admin.is_bound(site, JOB))
    assert not any("tolerationSeconds" in each for each in admin.pod(site, JOB)["spec"]["tolerations"])

    def set_condition(condition):
        admin.patch("node", "frail", {"status": {"conditions": [condition]}}, "--subresource=status")

    set_condition({"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."})
    server.until(lambda: isinstance(server.latest_of("frail"), NodeLost))
    assert server.latest_of("frail").why.endswith("not ready: Kubelet stopped posting node status.")
    set_condition(READY)
    seen(server, "frail")
    assert server.exits(JOB) == []

    admin.delete(node)
    ending = server.exit_of(JOB)
    assert (ending.exit_code, ending.trouble.code, ending.withdrawn) == (None, "node_lost", False)
    assert server.latest_of("frail") == NodeGone("frail")
    assert (server.exit_of(unbound).trouble.code, server.exit_of(unbound).withdrawn) == ("node_lost", True)


def test_each_wanted_node_is_a_pod_that_only_a_new_node_of_its_own_can_hold(admin, site, server):
    def of_the_type(name):
        return bare_node(name, node_type="large", labels={"disk": "ssd"})

    def placeholders():
        """Where each is, once the scheduler has judged it."""
        pods = admin.pods(f"dibs/site={site.id},dibs/placeholder")
        return sorted(pod["spec"].get("nodeName", "nowhere") for pod in pods if pod["status"].get("conditions"))

    admin.create(of_the_type("present"), bare_node("unlabelled", node_type="large"))
    seen(server, "unlabelled")
    wanted = [WantedNode(number, "large", (("disk", "ssd"),), Request(1000, GIB)) for number in (1, 2)]
    server.do(server.backend.want_nodes, wanted)
    server.until(lambda: placeholders() == ["nowhere", "nowhere"])

    admin.create(of_the_type("raised"))
    server.until(lambda: placeholders() == ["nowhere", "raised"])
    second = site.server()
    assert (seen(second, "raised").others, second.backend.standing()) == (Amount(), [])

    second.do(second.backend.want_nodes, wanted[:1])
    server.until(lambda: placeholders() == ["nowhere"])
    second.do(second.backend.want_nodes, [])
    server.until(lambda: placeholders() == [])


def test_a_node_with_another_system_or_an_old_kubelet_is_closed(admin, server):
    nodes = {"windows": ("windows", "v1.34.0"), "old": ("linux", "v1.9.11"), "fit": ("linux", "v1.30.2-eks-1552ad0")}
    for name, (system, version) in nodes.items():
        node = bare_node(name)
        node["status"]["nodeInfo"] = {"operatingSystem": system, "kubeletVersion": version}
        admin.create(node)

    too_old = "Its kubelet is v1.9.11, and Dibs needs 1.30 or later."
    assert [seen(server, name).closed for name in nodes] == ["It does not run Linux.", too_old, None]


def test_a_pod_that_is_being_resized_holds_what_the_scheduler_says(admin, site, server):
    admin.create(bare_node("big"), strangers_pod("theirs", "big", {"cpu": "2"}, "dibs-work"))
    seen(server, "big", lambda node: node.others.cpu == 2000)
    not_yet_shrunk = {"name": "theirs", "resources": {"requests": {"cpu": "5"}}, "allocatedResources": {"cpu": "2"}}
    admin.patch("pod", "theirs", {"status": {"containerStatuses": [not_yet_shrunk]}}, "--subresource=status")
    seen(server, "big", lambda node: node.others.cpu == 5000)

    server.run(JOB, "true", node="big", amount=Amount(3001, GIB))
    assert "Insufficient cpu" in server.until(lambda: server.notes(JOB))[0].message
    server.run(attempt(2), "true", node="big", amount=Amount(3000, GIB))
    server.until(lambda: admin.is_bound(site, attempt(2)))
