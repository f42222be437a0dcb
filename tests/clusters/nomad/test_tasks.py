"""Whose account a task has, and what it starts with."""

import pwd

import pytest

from dibs.backends.contract import HealthCommand, Program
from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Refusal
from dibs.core.resources import Amount, Feature
from dibs.core.text.units import MIB
from dibs.documents.policy.spec import read_policy
from tests.clusters.conformance.harness import AWAIT_GO, attempt

JOB = attempt(1)
NOBODY = pwd.getpwnam("nobody")


def check(server, user, directory="/", **variables):
    return server.call(server.backend.check(user, Program(["true"], directory, variables), command_may_appear=False))


def test_a_shared_server_runs_work_as_its_owner_and_nothing_as_root(site):
    site.owner = None
    server = site.server()
    ignored = "grep SigIgn /proc/self/status | tail -c 8"  # Signals 1 to 28. Under make, the C library's own are set.
    script = f"id -u >/dev/stdout; echo $HOME $USER >/dev/stderr; {ignored}; (setsid sleep 1000 &)"
    server.run(JOB, script, user="nobody", environment={"HOME": "/root", "USER": "root"})
    server.run(attempt(2), "true", user="no-such-user", environment={"SECRET": "unknown user"})
    server.run(attempt(3), "echo ran >runs", user="root")

    assert server.exit_of(JOB).exit_code == 0
    assert server.log(JOB).decode() == f"{NOBODY.pw_uid}\n{NOBODY.pw_dir} nobody\n0000000\n"
    for number, advice in ((2, "no-such-user needs a Unix account"), (3, "runs nothing as root")):
        ending = server.exit_of(attempt(number))
        assert (ending.exit_code, ending.withdrawn, ending.trouble.code) == (None, False, "start_failed")
        assert advice in ending.trouble.message
    assert "$SECRET no-such-user" in server.exit_of(attempt(2)).trouble.message  # The driver happens to say its value.
    assert site.text("runs") == ""
    for user in ("root", "0", "0:0", "${meta.rack}"):
        with pytest.raises(Refusal):
            check(server, user)


def test_bytes_and_names_that_a_shell_cannot_hold_arrive_and_a_missing_directory_is_remarked_on(site, server):
    odd = {"a.b": "dotted", "OPTIND": "x", "BYTES": "\udcff\udc80"}
    server.run(JOB, ["printenv", *odd], environment=odd)
    server.run(attempt(2), "pwd", directory="/no/such/folder")
    server.run(attempt(3), "trap 'echo caught' TERM; kill 0; sleep 0.2; echo lived")

    assert [server.exit_of(attempt(number)).exit_code for number in (1, 2, 3)] == [0, 0, 0]
    assert server.log(JOB) == b"dotted\nx\n\xff\x80\n"
    remark, directory = server.log(attempt(2)).decode().splitlines()
    assert (
        remark == f"dibs: /no/such/folder is not on this node, or is closed to root. Starting in {directory} instead."
    )
    assert (server.log(attempt(3)), server.exit_of(attempt(3)).interrupted) == (b"caught\nlived\n", False)
    with pytest.raises(Refusal, match="512Ki"):
        check(server, "root", BULK="x" * MIB)


def test_the_exec_driver_mounts_the_policys_volumes_and_hides_the_rest(site, nomad):
    site.owner = None
    policy = f"nomad: {{driver: exec, volumes: {{scratch: {{path: {nomad.scratch}}}}}}}"
    server = site.server(policy=read_policy(policy, "policy.yaml"))
    script = f"[ -e {nomad.folder}/url ] || id -u >user; trap 'exit 9' TERM; echo up; while :; do sleep 0.1; done"
    server.run(JOB, script, user="nobody")
    server.run(attempt(2), "a=a; while :; do a=$a$a; done", user="nobody", amount=Amount(250, 64 * MIB))
    server.printed(JOB, "up")
    server.stop(JOB)

    ending = server.exit_of(JOB)
    assert (ending.exit_code, ending.interrupted, site.text("user")) == (9, True, f"{NOBODY.pw_uid}\n")
    assert server.exit_of(attempt(2)).exit_code == 137
    assert b"The usual cause is its memory limit" in server.log(attempt(2))
    assert not check(server, "nobody", str(site.directory))
    assert "will not start in /home" in check(server, "nobody", "/home")[0]


def test_a_memory_limit_is_offered_once_nomad_oversubscribes(site, nomad):
    nomad.nomad("operator", "scheduler", "set-config", "-memory-oversubscription=true")
    try:
        server = site.server()
        assert all(Feature.MEMORY_LIMIT not in node.lacks for node in server.nodes)
        for size in (60, 300):
            command = ["python3", "-c", f"b'x' * ({size} << 20)"]
            server.run(attempt(size), command, amount=Amount(1000, 32 * MIB), memory_limit=128 * MIB)

        assert (server.exit_of(attempt(60)).exit_code, server.exit_of(attempt(300)).out_of_memory) == (0, True)
    finally:
        nomad.nomad("operator", "scheduler", "set-config", "-memory-oversubscription=false")


def test_a_log_carries_on_across_nomads_rotations_and_says_where_nomad_dropped_some(site):
    server = site.server()
    brief = site.server(policy=site.policy("logs: {max_size: 1Mi}\n"))
    server.run(JOB, f"seq 1 300000; {AWAIT_GO}; seq 300001 600000")
    brief.run(attempt(2), f"echo first; {AWAIT_GO}; head -c 25000000 /dev/zero; echo last; echo done >ended")
    server.printed(JOB, "\n300000\n")
    brief.printed(attempt(2), "first")
    server.close()
    brief.close()
    site.go()
    server.until(lambda: site.text("ended"))

    server = server.restarted()
    server.order(JOB, Wanted.RUN)
    server.exit_of(JOB)
    assert server.log(JOB).decode() == "".join(f"{n}\n" for n in range(1, 600_001))

    brief = brief.restarted()
    brief.order(attempt(2), Wanted.RUN)
    brief.exit_of(attempt(2))
    assert brief.log(attempt(2)).startswith(b"first\n\n[dibs: Nomad dropped some output here")
    assert brief.log(attempt(2)).endswith(b"\0last\n")


def test_a_replica_that_only_waits_looks_idle_however_hard_its_health_command_works(server):
    health = HealthCommand(["sh", "-c", "n=0; while [ $n -lt 100000 ]; do n=$((n + 1)); done"], 0.1, 30)
    server.run(JOB, "exec sleep 1000", is_replica=True, health=health)

    seen = server.observations(JOB, lambda seen: sum(len(each.checks) for each in seen) >= 4)

    assert seen[-1].cpu_time < 0.1
    assert not any(each.gpu_active or any(each.checks) for each in seen)
