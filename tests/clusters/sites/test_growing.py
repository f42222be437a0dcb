"""A Kubernetes cluster grows for a job. A Node object with no kubelet, or a newly labelled node, is what is raised."""

import json

import pytest

from tests.clusters.kubernetes.engine import TOOLS
from tests.clusters.kubernetes.parts import Admin, bare_node
from tests.site import until

TYPES = {
    "dear": {"cpu": 64, "memory": "256Gi", "price": 3, "max": 1},
    "cheap": {"cpu": 32, "memory": "128Gi", "price": 1, "max": 1},
}
TYPE_LABEL = "node.kubernetes.io/instance-type"
RAISED = bare_node("raised", cpu="32", memory="128Gi", node_type="cheap")


@pytest.fixture
def admin(kubernetes):
    admin = Admin(kubernetes)
    yield admin
    admin.delete(RAISED)


@pytest.fixture
def site(fresh, kubernetes):
    return fresh.start("--kubernetes", kubernetes.kubeconfig, policy=None)


def grow_by(site, kubernetes, **how):
    site.client.apply_policy(f"{kubernetes.policy}pools: {json.dumps({'cloud': {'node_types': TYPES, **how}})}")


def test_through_the_autoscaler(site, kubernetes, admin):
    grow_by(site, kubernetes)
    assert "No node can ever hold 65 CPUs" in site.refusal("submit", "--cpu", "65", "--", "true")
    job = site.submit(["true"], cpu=20)
    (placeholder,) = until(lambda: admin.pods("dibs/placeholder"), "a pending pod")
    assert '"cheap"' in json.dumps(placeholder["spec"])
    assert site.json("why", job)["reason"]["code"] == "awaiting_node"

    admin.create(RAISED)
    assert site.reaches(job, "running")["node"] == "raised"
    until(lambda: [pod["spec"].get("nodeName") for pod in admin.pods("dibs/site")] == ["raised"], "only the job's pod")
    admin.delete(RAISED)
    site.dibs("cancel", job)


def test_through_an_administrators_commands(site, kubernetes):
    label = f"{TOOLS}/conda/bin/kubectl --kubeconfig {kubernetes.admin_kubeconfig} --cache-dir {site.work} label node"
    grow_by(
        site,
        kubernetes,
        raise_command=["sh", "-c", f"{label} node-2 {TYPE_LABEL}=$DIBS_NODE_TYPE"],
        release_command=["sh", "-c", f"{label} $DIBS_NODE {TYPE_LABEL}-"],
        idle_timeout="1s",
    )
    job = site.client.wait(site.submit(["true"], node_type="cheap"))
    assert (job["state"], job["node"], job["pool"]) == ("succeeded", "node-2", "cloud")
    until(lambda: site.json("nodes", "node-2")[0]["pools"] == ["default"], "the node to be given back")
