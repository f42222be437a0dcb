"""Pods that do not start, and pods that are ended by somebody else. Each is reported in words to act on."""

import json
from itertools import count

from dibs.backends.contract import Sidecar
from dibs.backends.kubernetes.attempts import following, starting
from dibs.backends.kubernetes.names import pod_name
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.clusters.conformance.harness import AWAIT_GO, attempt
from tests.clusters.kubernetes.parts import bare_node, policy_with

JOB, OTHER, THIRD = attempt(1), attempt(2), attempt(3)
TOO_MUCH = Amount(500_000, 64 * MIB)


def trouble_of(server, which):
    ending = server.exit_of(which)
    return ending.trouble.code, ending.withdrawn, ending.trouble.message


def as_its_kubelet(admin, site, which, **status):
    admin.patch("pod", pod_name(site.id, which), {"status": status}, "--subresource=status")


def main_is(**state):
    return [{"name": "main", "state": state}]


def test_an_image_that_cannot_be_had_fails_its_job(site, monkeypatch):
    monkeypatch.setattr(starting, "PULL_PATIENCE", 1)
    site.engine = site.engine._replace(policy=site.engine.policy.replace("  pull_policy: Never\n", ""))
    server = site.server()
    server.run(JOB, "true", image="localhost/absent:1", pull_policy="IfNotPresent")  # The node's own loopback.
    server.run(OTHER, "true", image="localhost/absent:1", pull_policy="Never")
    server.run(THIRD, "true", image="localhost/Capital:1")

    for which in JOB, OTHER, THIRD:
        code, withdrawn, message = trouble_of(server, which)
        assert (code, withdrawn) == ("image_pull", False)
        assert site.works[which].image in message
        assert "Check its name and tag" in message
    assert server.notes(JOB)[0].code == "image_pull"

    server = server.restarted()
    server.order(JOB, Wanted.RUN)
    assert trouble_of(server, JOB)[:2] == ("image_pull", False)


def test_what_is_not_scheduled_or_not_started_in_time_is_withdrawn_in_the_engines_words(admin, site):
    site.engine = site.engine._replace(policy=site.engine.policy + "    key: {path: /key, secret: absent}\n")
    server = site.server(policy=policy_with(site, schedule_within="1s"))
    server.run(JOB, "true", amount=TOO_MUCH)
    server.run(OTHER, "true")

    code, withdrawn, message = trouble_of(server, JOB)
    assert (code, withdrawn, server.notes(JOB)[0].message) == ("unschedulable", True, message)
    assert "1 Insufficient cpu" in message

    # The limit is cut short only once the kubelet has had its say.
    complaint = f"--field-selector=involvedObject.name={pod_name(site.id, OTHER)},reason=FailedMount"
    server.until(lambda: admin.kubectl("get", "events", complaint, "-o", "name"))
    server.until(lambda: "containerStatuses" in admin.pod(site, OTHER)["status"])
    server.policy = policy_with(site, start_within="1s")
    server = server.restarted()
    server.order(OTHER, Wanted.RUN)
    code, withdrawn, message = trouble_of(server, OTHER)
    assert (code, withdrawn) == ("not_started", True)
    assert message.startswith("It had not started after 1s: ")
    assert 'secret "absent" not found' in message


def test_a_troubled_start_is_noted_until_it_runs_and_an_ordinary_one_never(admin, site, server):
    server.run(JOB, "echo up; exec sleep 1000", node="node-1")
    admin.kubectl("cordon", "node-2")
    try:
        server.run(OTHER, "exec sleep 1000", node="node-2")
        server.until(lambda: server.notes(OTHER))
    finally:
        admin.kubectl("uncordon", "node-2")

    server.until(lambda: server.notes(OTHER)[-1].code == "running")
    server.printed(JOB, "up")
    assert "unschedulable" not in [note.code for note in server.notes(JOB)]


def test_what_the_kubelet_rejects_is_withdrawn(admin, site, server):
    server.run(JOB, "true", amount=TOO_MUCH, node="node-1")
    server.until(lambda: server.notes(JOB))
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod_name(site.id, JOB)}}
    admin.kubectl("create", "-f", "-", input=json.dumps(binding | {"target": {"kind": "Node", "name": "node-1"}}))

    code, withdrawn, message = trouble_of(server, JOB)
    assert (code, withdrawn) == ("rejected", True)
    assert "didn't have enough resource: cpu" in message


def test_a_create_that_is_refused_is_withdrawn_for_a_quota_and_otherwise_fails(admin, site, server):
    metadata = {"name": "small", "namespace": "dibs-work"}
    admin.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"cpu": "100"}}})
    admin.kubectl("wait", "--for=jsonpath={.status.used.cpu}", "resourcequota/small")
    server.run(JOB, "true", amount=TOO_MUCH)
    code, withdrawn, message = trouble_of(server, JOB)
    assert (code, withdrawn) == ("quota", True)
    assert "exceeded quota: small" in message

    server.do(server.backend.set_policy, policy_with(site, service_account="absent"))
    server.run(OTHER, "true")
    code, withdrawn, message = trouble_of(server, OTHER)
    assert (code, withdrawn) == ("not_created", False)
    assert 'serviceaccount "absent" not found' in message


def test_an_evicted_or_deleted_pod_is_never_a_success_and_never_launched_again(admin, site, server):
    obliging = "echo $DIBS_JOB_ID >>runs; trap 'exit 0' TERM; echo up; while :; do sleep 0.1; done"
    server.run(JOB, obliging)
    server.run(OTHER, obliging)
    server.run(THIRD, f"echo up; {AWAIT_GO}")
    for which in JOB, OTHER, THIRD:
        server.printed(which, "up")
    server.close()

    site.go()
    admin.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", f"pod/{pod_name(site.id, THIRD)}")
    name = pod_name(site.id, JOB)
    eviction = json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})
    admin.kubectl("create", "--raw", f"/api/v1/namespaces/dibs-work/pods/{name}/eviction", "-f", "-", input=eviction)
    admin.kubectl("delete", "pod", "--force", "--wait=false", pod_name(site.id, OTHER), pod_name(site.id, THIRD))
    admin.kubectl("wait", "--for=jsonpath={.metadata.deletionGracePeriodSeconds}=0", f"pod/{name}")  # By its kubelet.
    server = server.restarted()
    for which in JOB, OTHER, THIRD:
        server.send(which, Wanted.RUN)

    assert trouble_of(server, JOB) == ("evicted", False, "Kubernetes evicted its pod: Eviction API: evicting.")
    assert trouble_of(server, OTHER) == ("evicted", False, "Its pod was deleted by someone else.")
    assert 0 not in (server.exit_of(JOB).exit_code, server.exit_of(OTHER).exit_code)
    assert (server.exit_of(THIRD).exit_code, server.exit_of(THIRD).trouble) == (0, None)
    assert sorted(site.text("runs").split()) == ["1", "2"]


def test_a_command_that_cannot_start_and_a_child_that_is_killed_for_memory_are_both_told(server):
    server.run(JOB, ["no-such-program"], directory="/elsewhere")
    server.run(OTHER, "python3 -c 'b\"x\" * (400 << 20)'; sleep 0.5", amount=Amount(1000, 64 * MIB))

    assert server.exit_of(JOB).exit_code == 127
    assert trouble_of(server, JOB)[2].startswith(
        'It could not be started: "no-such-program": executable file not found'
    )
    assert server.exit_of(OTHER).out_of_memory


def test_a_throttled_pull_a_reboot_and_a_failed_init_container_are_each_told_for_what_they_are(
    admin, site, server, monkeypatch
):
    monkeypatch.setattr(starting, "PULL_PATIENCE", 0)
    admin.create(bare_node("far"))
    for which in JOB, OTHER, THIRD:
        server.run(which, "true", node="far")
    server.until(lambda: all(admin.is_bound(site, which) for which in (JOB, OTHER, THIRD)))

    for reason, message in ("ErrImagePull", "pull QPS exceeded"), ("ImagePullBackOff", "Back-off pulling image"):
        as_its_kubelet(admin, site, JOB, containerStatuses=main_is(waiting={"reason": reason, "message": message}))
        server.until(lambda message=message: any(message in note.message for note in server.notes(JOB)))
    assert {note.code for note in server.notes(JOB)} == {"starting"}
    assert "deletionTimestamp" not in admin.pod(site, JOB)["metadata"]

    monkeypatch.setattr(following, "LAST_READ_PATIENCE", 0)
    after_a_reboot = main_is(terminated={"exitCode": 255, "reason": "Unknown"})
    as_its_kubelet(admin, site, OTHER, phase="Failed", containerStatuses=after_a_reboot)
    assert trouble_of(server, OTHER) == ("evicted", False, "Kubernetes has lost its container.")
    assert server.exit_of(OTHER).exit_code is None

    injected = [{"name": "mesh-init", "state": {"terminated": {"exitCode": 2}}}]
    as_its_kubelet(admin, site, THIRD, phase="Failed", initContainerStatuses=injected)
    code, withdrawn, message = trouble_of(server, THIRD)
    assert (code, withdrawn) == ("start_error", False)
    assert "init container mesh-init" in message


def test_a_pod_that_is_too_large_for_etcd_fails_and_is_not_sent_for_ever(server):
    environment = {f"PART_{number}": "x" * 100_000 for number in range(4)}
    for which, beside in (JOB, 3), (OTHER, 5):  # Past etcd's own limit, and past that of the way to it.
        sidecars = [Sidecar(f"beside-{number}", ["true"], 10, 16 * MIB) for number in range(beside)]
        server.run(which, "true", environment=environment, is_replica=True, sidecars=sidecars)
        assert trouble_of(server, which)[:2] == ("not_created", False)


def test_an_admission_rule_that_quotes_a_variable_gives_away_only_its_name(admin, site, server):
    def rule(kind, **spec):
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": "nosy"},
            "spec": spec,
        }

    keys = "object.spec.containers[0].env.filter(each, each.name == 'KEY')"
    validation = {"expression": f"size({keys}) == 0", "messageExpression": f"'no keys like ' + {keys}[0].value"}
    creates = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    ours = {"resourceRules": [creates], "objectSelector": {"matchLabels": {"dibs/site": site.id}}}
    admin.create(
        rule("ValidatingAdmissionPolicy", matchConstraints=ours, validations=[validation]),
        rule("ValidatingAdmissionPolicyBinding", policyName="nosy", validationActions=["Deny"]),
    )
    attempts = map(attempt, count(1))

    def refusal():  # A rule takes a moment to come into force.
        server.run(which := next(attempts), "true", environment={"KEY": "open $esame, now"})
        return server.exit_of(which).trouble

    assert "no keys like $KEY. An administrator" in server.until(refusal).message
