"""Pods that do not start, and pods that are ended by somebody else. Each is reported in words to act on."""

import json

from dibs.backends.kubernetes import starting
from dibs.backends.kubernetes.names import pod_name
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.clusters.conformance.harness import AWAIT_GO, attempt
from tests.clusters.kubernetes.parts import policy_with

JOB, OTHER, THIRD = attempt(1), attempt(2), attempt(3)
TOO_MUCH = Amount(500_000, 64 * MIB)


def trouble_of(server, which):
    ending = server.exit_of(which)
    return ending.trouble.code, ending.withdrawn, ending.trouble.message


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


def test_what_is_not_scheduled_or_not_started_in_time_is_withdrawn_in_the_engines_words(site):
    site.engine = site.engine._replace(policy=site.engine.policy + "    key: {path: /key, secret: absent}\n")
    server = site.server(policy=policy_with(site, schedule_within="1s", start_within="3s"))
    server.run(JOB, "true", amount=TOO_MUCH)
    server.run(OTHER, "true")

    code, withdrawn, message = trouble_of(server, JOB)
    assert (code, withdrawn, server.notes(JOB)[0].message) == ("unschedulable", True, message)
    assert "1 Insufficient cpu" in message
    code, withdrawn, message = trouble_of(server, OTHER)
    assert (code, withdrawn) == ("not_started", True)
    assert message.startswith("It had not started after 3s: ")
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
