"""The Helm chart, as the real API server takes it."""

import json
import sys
import sysconfig
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from dibs.backends.contract import HealthCommand, Sidecar
from dibs.backends.kubernetes.manifests import Launch, pod_for
from dibs.core.policy.kubernetes import Account
from dibs.documents.policy.spec import read_policy
from tests.clusters.conformance.harness import attempt
from tests.clusters.kubernetes.engine import CHART, IMAGE, ROOT
from tests.site import until

WORK, OWN = "dibs-work", "dibs"
FORBIDDEN = [  # A verb, a resource and a namespace.
    *(("get", "secrets", namespace) for namespace in (WORK, OWN)),
    *(("create", "pods", namespace) for namespace in (OWN, "default", "kube-system")),
    ("delete", "pods", "default"),
    ("get", "pods/log", "default"),
    ("create", "pods/exec", WORK),
    ("get", "pods/exec", WORK),
    ("create", "pods/binding", WORK),
    ("patch", "pods/status", WORK),
    ("get", "configmaps", WORK),
    ("create", "serviceaccounts/token", WORK),
    ("patch", "namespaces", WORK),
    ("get", "nodes/proxy", ""),
    ("patch", "nodes", ""),
    ("delete", "nodes", ""),
]


def may(cluster, verb, resource, namespace):
    kind, _, part = resource.partition("/")
    asked = {"verb": verb, "resource": kind, "subresource": part, "namespace": namespace}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview"}
    path, body = (
        "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
        review | {"spec": {"resourceAttributes": asked}},
    )
    answer = cluster.kubectl(
        "create", "--as=system:serviceaccount:dibs:dibs", "--raw", path, "-f-", input=json.dumps(body)
    )
    return json.loads(answer)["status"]["allowed"]


def test_the_account_may_run_pods_in_its_namespace_and_little_else(kubernetes):
    assert may(kubernetes, "create", "pods", WORK)
    assert [each for each in FORBIDDEN if may(kubernetes, *each)] == []


def test_the_whole_chart_is_accepted_and_its_pods_meet_the_strictest_standard(kubernetes, admin, server):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict", "labels": labels}})
    values = "--set=replicas=2,database.secret=db,image.pullSecrets={key},storage.className=fast,extraArgs={--json}"
    sign_in = "--set=pagesUrl=https://dibs.test,oidc.issuer=https://login.test,oidc.clientId=dibs,oidc.secret=client"
    rendered = kubernetes.helm("template", "lab", CHART, "--namespace=strict", values, sign_in)
    kubernetes.kubectl("create", "--validate=strict", "--warnings-as-errors", "-f-", input=rendered)
    try:
        kubernetes.kubectl("wait", "--for=create", "-n", "strict", "pod/lab-1")
        kubernetes.kubectl("wait", "--for=create", "-n", "lab-work", "serviceaccount/default")

        def try_out(pod, *flags):
            kubernetes.kubectl("create", "--dry-run=server", "-f-", *flags, input=json.dumps(pod))

        parts = {"sidecars": [Sidecar("9-", ["true"], 50, 2**24)], "health": HealthCommand(["true"], 0.5, 0.5)}
        volumes = "{a: {path: /a, claim: a}, b: {path: /b, empty: disk}, c: {path: /c, secret: c}}"
        policy = read_policy(f"kubernetes: {{image: python, volumes: {volumes}}}", "policy.yaml")
        pod = pod_for(Launch("0" * 8, attempt(1), server.work("true", **parts), Account(1000, 1000)), policy)
        try_out(pod, "-n", "strict")
        pod["spec"]["hostPID"], pod["spec"]["shareProcessNamespace"] = True, False
        with pytest.raises(RuntimeError, match='violates PodSecurity "baseline'):
            try_out(pod, "-n", "lab-work", "--as=system:serviceaccount:strict:lab")
    finally:
        kubernetes.kubectl("delete", "--wait=false", "-f-", input=rendered)


def test_values_that_cannot_work_are_refused(kubernetes):
    causes = {"replicas=2": "needs PostgreSQL", "work.namespace=lab": "must differ", "oidc.issuer=x": "and pagesUrl"}
    for values, cause in causes.items():
        with pytest.raises(RuntimeError, match=cause):
            kubernetes.helm("template", "dibs", CHART, "--namespace=lab", f"--set={values}")


def with_this_checkout_for_an_image(cluster, stateful_set):
    """No image can be built here, and no proxy serves the API server's usual address."""
    pod, api = stateful_set["spec"]["template"]["spec"], urlsplit(cluster.server)
    (container,) = pod["containers"]
    folders = {str(ROOT / "src"), sys.prefix, sys.base_prefix, f"/lib/{sysconfig.get_config_var('MULTIARCH')}"}
    for number, path in enumerate(sorted(folders - {"/usr"})):
        pod["volumes"].append({"name": f"part-{number}", "hostPath": {"path": path}})
        container["volumeMounts"].append({"name": f"part-{number}", "mountPath": path, "readOnly": True})
    variables = {
        "PATH": f"{Path(sys.executable).parent}:/bin",
        "KUBERNETES_SERVICE_HOST": api.hostname,
        "KUBERNETES_SERVICE_PORT": str(api.port),
    }
    container["env"] += [{"name": name, "value": value} for name, value in variables.items()]


def test_the_charts_server_starts_in_the_cluster_and_runs_a_job(kubernetes, admin, site):
    values = "--set=image.repository=localhost/python,image.tag=test,resources.requests.cpu=100m"
    objects = list(YAML(typ="safe").load_all(kubernetes.helm("template", "live", CHART, "--namespace=live", values)))
    with_this_checkout_for_an_image(kubernetes, next(each for each in objects if each["kind"] == "StatefulSet"))
    disk = {
        "capacity": {"storage": "20Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(site.directory)},
    }
    admin.create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "live"}},
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "live"}, "spec": disk},
        *objects,
    )

    def dibs(*words, **options):
        return kubernetes.kubectl("exec", "-i", "-n", "live", "live-0", "--", "dibs", *words, **{"input": ""} | options)

    kubernetes.kubectl("wait", "--for=create", "-n", "live", "pod/live-0")
    kubernetes.kubectl("wait", "--for=condition=Ready", "--timeout=60s", "-n", "live", "pod/live-0")
    dibs("policy", "apply", "-", input=f"kubernetes: {{image: {IMAGE}, pull_policy: Never}}")
    assert dibs("run", "--as", "ada", "--cpu", "0.1", "--memory", "32Mi", "--", "id", "-u") == "65534\n"
    until(lambda: not kubernetes.kubectl("get", "pods", "-n", "live-work", "-o", "name"), "its pod to be released")
