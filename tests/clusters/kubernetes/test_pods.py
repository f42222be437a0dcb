"""What a pod is given, and what it is not."""

import json
import pwd

import pytest

from dibs.backends.contract import Program, Rank
from dibs.backends.kubernetes.names import pod_name
from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Refusal
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.clusters.conformance.harness import attempt
from tests.clusters.kubernetes.parts import policy_with, strangers_pod

JOB = attempt(1)
LOOK_AROUND = """
import json, os
status = dict(line.split(":\\t", 1) for line in open("/proc/self/status").read().splitlines())
ids = [os.getuid(), os.getgid(), sorted(os.getgroups())]
token = os.path.exists("/var/run/secrets/kubernetes.io/serviceaccount/token")
print(json.dumps({"ids": ids, "cwd": os.getcwd(), "token": token, **status, **os.environ}))
"""


def look_around(server, which, **parts):
    server.run(which, ["python3", "-c", LOOK_AROUND], **parts)
    return lambda: server.exit_of(which) and json.loads(server.log(which))


def test_a_job_runs_as_its_owner_with_no_privileges_and_no_gpus(site):
    users = {"ada": {"uid": 1501, "gid": 1500, "groups": [77]}}
    server, local = site.server(policy=policy_with(site, users=users)), pwd.getpwnam("daemon")
    asked = {"NVIDIA_VISIBLE_DEVICES": "all", "HOME": "/home/ada", "LANG": "C.UTF-8"}
    ada = look_around(server, JOB, user="ada", environment=asked, chosen=["NVIDIA_VISIBLE_DEVICES", "LANG"])
    known = look_around(server, attempt(2), user="daemon", directory="/home/elsewhere")
    unknown = look_around(server, attempt(3), user="a stranger")

    assert ada()["ids"] == [1501, 1500, [77, 1500]]
    assert known()["ids"][:2] == [local.pw_uid, local.pw_gid]
    assert unknown()["ids"][:2] == [65534, 65534]
    assert [ada()[key] for key in ("CapBnd", "NoNewPrivs", "Seccomp", "token")] == ["0" * 16, "1", "2", False]
    assert [ada()[key] for key in ("NVIDIA_VISIBLE_DEVICES", "LANG", "HOME")] == ["void", "C.UTF-8", "/"]
    assert (ada()["cwd"], known()["cwd"]) == (str(site.directory), "/")


def test_a_job_cannot_start_in_a_directory_that_its_owner_could_not_reach_or_make(site, server):
    (hidden := site.directory / "private/open").mkdir(parents=True)
    hidden.parent.chmod(0o700)
    server.run(JOB, "true", user="ada", directory=hidden)
    server.run(attempt(2), "true", user="ada", directory=site.directory / "absent")

    assert server.exit_of(JOB).exit_code == server.exit_of(attempt(2)).exit_code == 126
    assert str(hidden).encode() in server.log(JOB)
    assert not (site.directory / "absent").exists()


def test_the_policy_sets_the_rest_of_the_pod(admin, site):
    def named(kind, version="v1", **parts):
        return {"apiVersion": version, "kind": kind, "metadata": {"name": "lab", "namespace": "dibs-work"}, **parts}

    admin.create(
        named("ServiceAccount"),
        named("PriorityClass", "scheduling.k8s.io/v1", value=7),
        named("RuntimeClass", "node.k8s.io/v1", handler="runc"),
        named("ConfigMap", data={"motd": "hello"}),
    )
    volumes = {
        "notes": {"path": "/notes", "config_map": "lab"},
        "shm": {"path": "/dev/shm", "empty": "memory"},
        "data": {"path": "/data", "host_path": str(site.directory.parent), "sub_path": site.directory.name},
    }
    volumes["data"]["read_only"] = True
    (site.directory / "given").write_text(" there")
    classes = {"service_account": "lab", "priority_class": "lab", "runtime_class": "lab"}
    site.engine = site.engine._replace(policy=site.engine.policy.partition("  volumes:")[0])
    server = site.server(policy=policy_with(site, volumes=volumes, mount_token=True, pull_secrets="lab", **classes))
    script = "cat /notes/motd /data/given; ! touch /data/x 2>&- && test -s /var/run/secrets/*/*/token"
    server.run(JOB, script, pull_policy="Always", cpu_limit=500, memory_limit=256 * MIB)

    assert (server.exit_of(JOB).exit_code, server.log(JOB)) == (0, b"hello there")
    spec = admin.pod(site, JOB)["spec"]
    assert [spec[key] for key in ("serviceAccountName", "runtimeClassName", "priority")] == ["lab", "lab", 7]
    assert spec["imagePullSecrets"] == [{"name": "lab"}]
    assert spec["containers"][0]["resources"] == {
        "requests": {"cpu": "250m", "memory": str(128 * MIB)},
        "limits": {"cpu": "500m", "memory": str(256 * MIB)},
    }


def test_what_cannot_be_carried_is_refused_and_an_unseen_directory_is_noticed(site, server):
    def check(directory=site.directory, word="true", **variables):
        program = Program([word], str(directory), variables)
        return server.call(server.backend.check("ada", program, command_may_appear=False))

    assert check() == []
    for outside in "/home/ada", f"{site.engine.scratch}-2", site.directory / "../..":
        (notice,) = check(outside)
        assert f"pods cannot see {outside}. Pods share {site.engine.scratch}." in notice
    with pytest.raises(Refusal, match="The command holds bytes that are not UTF-8"):
        check(word="caf\udce9")
    with pytest.raises(Refusal, match="The variable 'OLD' holds bytes"):
        check(OLD="caf\udce9")
    with pytest.raises(Refusal, match="more than 512Ki"):
        check(PRICES="$" * 300_000)  # Each is sent doubled.


def test_a_strangers_pod_under_our_name_is_never_touched(admin, site, server):
    labels = {"dibs/site": "another", "dibs/job": "1", "dibs/attempt": "1"}
    admin.create(strangers_pod(pod_name(site.id, JOB), "node-1", {}, "dibs-work", labels=labels))
    server.run(JOB, "true")

    assert "not this site's" in server.exit_of(JOB).trouble.message
    server.do(server.backend.release, JOB)
    server = server.restarted()
    server.order(JOB, Wanted.STOP)
    server.do(server.backend.release, JOB)
    server.until(lambda: not server.backend._releasing)
    assert server.backend.standing() == []
    assert admin.pod(site, JOB)["metadata"].keys().isdisjoint({"deletionTimestamp", "annotations"})


def test_no_rank_starts_until_all_are_bound_and_each_is_told_the_pods_addresses(admin, site, server):
    admin.create(in_the_way := strangers_pod("in-the-way", "node-2", {"cpu": f"{server.nodes[1].cpu}m"}))
    gang = [Rank(attempt(5, rank), node.name, node.address) for rank, node in enumerate(server.nodes)]
    for rank in gang:
        server.run(rank.attempt, "echo $DIBS_PEERS >>told", node=rank.node, gang=gang, amount=Amount(100, 32 * MIB))

    server.until(lambda: "podIP" in (admin.pod(site, gang[0].attempt) or {"status": {}})["status"])
    assert server.until(lambda: server.notes(gang[1].attempt))[0].code == "unschedulable"
    assert site.text("told") == ""

    admin.delete(in_the_way)
    assert [server.exit_of(rank.attempt).exit_code for rank in gang] == [0, 0]
    addresses = ",".join(admin.pod(site, rank.attempt)["status"]["podIP"] for rank in gang)
    assert site.text("told").split() == [addresses, addresses]
