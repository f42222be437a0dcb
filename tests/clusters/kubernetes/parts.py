"""What an administrator, or somebody else, does to the cluster."""

import json

from dibs.backends.kubernetes.names import pod_name
from dibs.documents.policy.spec import read_policy
from tests.clusters.kubernetes.engine import IMAGE

READY = {"type": "Ready", "status": "True"}


def bare_node(name, cpu="8", memory="32Gi", node_type="bare", labels=None, spec=None, **allocatable):
    """It has no kubelet, so pods are bound to it and stay pending."""
    labels = {"kubernetes.io/hostname": name, "node.kubernetes.io/instance-type": node_type, **(labels or {})}
    amounts = {"cpu": cpu, "memory": memory, "pods": "110", **allocatable}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": spec or {},
        "status": {"capacity": amounts, "allocatable": amounts, "conditions": [READY]},
    }


def strangers_pod(name, node, amounts, namespace="default", **metadata):
    container = {"name": "theirs", "image": IMAGE, "command": ["sleep", "1000"], "resources": {"limits": amounts}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "spec": {"nodeName": node, "containers": [container]},
    }


def as_list(objects):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})


class Admin:
    """Removes what it has made."""

    def __init__(self, cluster):
        self.cluster, self._made = cluster, []

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl("-n", self.cluster.namespace, *arguments, **options)

    def create(self, *objects):
        self._made += objects
        self.cluster.kubectl("create", "--validate=false", "-f", "-", input=as_list(objects))

    def delete(self, *objects):
        at_once = ("--ignore-not-found", "--force", "--grace-period=0", "--wait=false")
        self.cluster.kubectl("delete", *at_once, "-f", "-", input=as_list(objects))

    def patch(self, kind, name, patch, *flags):
        self.kubectl("patch", kind, name, "--type=merge", "-p", json.dumps(patch), *flags)

    def pod(self, site, attempt):
        found = self.kubectl("get", "pod", pod_name(site.id, attempt), "--ignore-not-found", "-o", "json")
        return json.loads(found) if found else None

    def pods(self, selector):
        return json.loads(self.kubectl("get", "pods", "-l", selector, "-o", "json"))["items"]

    def is_bound(self, site, attempt):
        return "nodeName" in (self.pod(site, attempt) or {"spec": {}})["spec"]

    def tidy(self):
        if self._made:
            self.delete(*self._made)


def policy_with(site, **settings):
    """The cluster's usual policy, with more in its kubernetes section."""
    lines = "".join(f"  {key}: {json.dumps(value)}\n" for key, value in settings.items())
    usual = [
        line for line in site.engine.policy.splitlines(keepends=True) if line.split(":")[0].strip() not in settings
    ]
    return read_policy("".join(usual) + lines, "policy.yaml")
