"""A real Kubernetes cluster with two kubelets, in which Dibs has only what the Helm chart grants."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[3]
SCRIPT = ROOT / "tests/clusters/scripts/kubernetes-up"
TOOLS = ROOT / ".tools/kubernetes"
CHART = ROOT / "deploy/helm/dibs"
IMAGE = "localhost/python:test"


def output_of(*command, input=None, environment=None):
    done = subprocess.run(list(map(str, command)), input=input, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} exited with {done.returncode}: {done.stderr or done.stdout}")
    return done.stdout


class Kubernetes:
    namespace = "dibs-work"
    nodes = ("node-1", "node-2")

    def __init__(self, folder):
        self._folder = folder
        self.admin_kubeconfig = folder / "cluster/kubeconfig"
        self.kubeconfig = folder / "dibs.kubeconfig"
        self.scratch = folder / "scratch"  # At the same path in pods.
        self.scratch.mkdir()
        self.scratch.chmod(0o1777)
        self.policy = (
            "kubernetes:\n"
            f"  image: {IMAGE}\n"
            "  pull_policy: Never\n"
            "  volumes:\n"
            f"    scratch: {{path: {self.scratch}, host_path: {self.scratch}}}\n"
        )
        config = json.loads(self.kubectl("config", "view", "--raw", "-o", "json"))
        self.server = config["clusters"][0]["cluster"]["server"]
        self.host_address = urlsplit(self.server).hostname.removesuffix("2") + "1"
        self._install_the_charts_account(config)

    def kubectl(self, *arguments, input=None):
        """As the cluster's administrator. Returns what it printed."""
        own = ("--kubeconfig", self.admin_kubeconfig, "--cache-dir", self._folder / "kubectl")
        return output_of(TOOLS / "conda/bin/kubectl", *own, *arguments, input=input)

    def helm(self, *arguments):
        environment = {"HOME": str(self._folder / "helm"), "KUBECONFIG": str(self.admin_kubeconfig)}
        return output_of(TOOLS / "conda/bin/helm", *arguments, environment=environment)

    def _install_the_charts_account(self, config):
        self.kubectl("create", "namespace", "dibs")
        settings = ("--namespace=dibs", "--set=work.podSecurity=privileged")  # The scratch folder is a hostPath.
        parts = ("--show-only=templates/namespace.yaml", "--show-only=templates/rbac.yaml")
        self.kubectl("apply", "-f", "-", input=self.helm("template", "dibs", CHART, *settings, *parts))
        self.kubectl("wait", "--for=create", "-n", self.namespace, "serviceaccount/default")
        token = self.kubectl("create", "token", "dibs", "-n", "dibs", "--duration=24h").strip()
        config["users"][0]["user"] = {"token": token}
        config["contexts"][0]["context"]["namespace"] = self.namespace
        self.kubeconfig.write_text(json.dumps(config))


@contextmanager
def running_cluster(**settings):
    """`settings` are the script's, such as nodes=0."""
    with tempfile.TemporaryDirectory(prefix="dibs-kubernetes-") as name:
        folder = Path(name)
        folder.chmod(0o755)  # Servers and pods run as other users too.
        environment = os.environ | {
            f"KUBERNETES_UP_{key.upper()}": str(value) for key, value in {"tools": TOOLS, **settings}.items()
        }
        try:
            output_of(SCRIPT, "up", folder / "cluster", environment=environment)
            yield Kubernetes(folder)
        finally:
            output_of(SCRIPT, "down", folder / "cluster", environment=environment)


@pytest.fixture(scope="session")
def kubernetes():
    with running_cluster() as cluster:
        yield cluster
