"""kube-scheduler judges generated profiles: n pods of a 1/n share bind, and one more does not."""

import pytest

from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.profiles.writing import as_policy
from tests.clusters.conformance.harness import attempt
from tests.clusters.kubernetes.parts import bare_node, strangers_pod
from tests.profiles.parts import generated, state_of, terms

COUNTS = (1, 2, 3, 4, 7, 16)
SHAPES = {  # Allocatable, and what the node's own pods ask for.
    "n2-highcpu-32": ({"cpu": "31850m", "memory": "29130868Ki"}, {"cpu": "454m", "memory": "656Mi"}),
    "r5.xlarge": ({"cpu": "3920m", "memory": "32122060406"}, {"cpu": "195m", "memory": "250Mi"}),
    "g4dn.12xlarge": ({"cpu": "47810m", "memory": "187Gi", "nvidia.com/gpu": "4"}, {"cpu": "0.2", "memory": "1G"}),
}


@pytest.mark.parametrize(("shape", "margin"), [*((shape, None) for shape in SHAPES), ("n2-highcpu-32", "0")])
def test_n_shares_bind_and_one_more_does_not(kubernetes, admin, server, shape, margin):
    allocatable, overhead = SHAPES[shape]
    nodes = {count: f"{shape}-{margin}-in-{count}".lower() for count in COUNTS}
    admin.create(*(bare_node(name, node_type=shape, **allocatable) for name in nodes.values()))
    static = {"annotations": {"kubernetes.io/config.mirror": "static"}}
    admin.create(*(strangers_pod(f"static-{name}", name, overhead, **static) for name in nodes.values()))
    server.until(lambda: sum(node.most_jobs == 109 for node in server.nodes if node.type == shape) == len(nodes))
    printed = kubernetes.kubectl("get", "nodes,pods", "-A", "-o", "json")
    drafts = generated(nodes=printed, node_type=shape, shares=list(COUNTS), margin=margin)
    state = state_of(as_policy(drafts), *server.nodes)

    for count, draft in zip(COUNTS, drafts, strict=True):
        asked = terms(state, draft["name"])
        amount = Amount(asked.request.cpu, asked.request.memory, (1000,) * asked.request.devices)
        limits = {"cpu_limit": asked.cpu_limit, "memory_limit": asked.memory_limit}
        work = server.work("true", node=nodes[count], amount=amount, **limits)
        for task in range(count + 1):
            server.send(attempt(count, task), Wanted.RUN, work)

    def verdicts():
        pods = [pod for pod in admin.pods(f"dibs/site={server.site.id}") if pod["status"].get("conditions")]
        return len(pods) == sum(COUNTS) + len(COUNTS) and pods

    pods = server.until(verdicts)
    bound = {count: sum(pod["spec"].get("nodeName") == name for pod in pods) for count, name in nodes.items()}
    assert bound == {count: count for count in COUNTS}
    assert all(
        "Insufficient" in pod["status"]["conditions"][0]["message"] for pod in pods if "nodeName" not in pod["spec"]
    )
