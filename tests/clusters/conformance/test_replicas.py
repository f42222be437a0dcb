"""Reaching and observing replicas, and what runs beside them."""

import secrets

import pytest

from dibs.backends.contract import HealthCommand, Sidecar
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Listen
from dibs.core.resources import Feature
from dibs.core.text.units import MIB
from tests.clusters.conformance.features import has
from tests.clusters.conformance.harness import AWAIT_GO, PATIENCE, attempt, processes_with

REPLICA = attempt(1, 0)
GREETER = """
import os, socket
if path := os.environ.get("DIBS_LISTEN_SOCKET"):
    listener = socket.create_server(path, family=socket.AF_UNIX)
else:
    host = os.environ.get("DIBS_LISTEN_HOST", "127.0.0.1")
    listener = socket.create_server((host, int(os.environ["DIBS_LISTEN_PORT"])))
print("listening", flush=True)
while True:
    with listener.accept()[0] as visitor:
        visitor.sendall(os.environ["DIBS_JOB_ID"].encode())
"""


def greeting(server, replica):
    def try_once():
        try:
            with server.call(server.backend.connect(replica)) as connection:
                connection.settimeout(PATIENCE)
                return connection.recv(100).decode()
        except OSError:
            return None

    return server.until(try_once)


@pytest.mark.parametrize("listen", Listen)
def test_each_replica_is_reached_where_it_was_told_to_listen(site, server, listen):
    if listen is Listen.PORT or has(server, Feature.SOCKET):
        replicas = [attempt(1, task) for task in range(2)]
        for replica in replicas:
            server.run(replica, ["python3", "-c", GREETER], is_replica=True, listen=listen, node=server.nodes[0].name)
        assert [greeting(server, replica) for replica in replicas] == ["1_0", "1_1"]

        server = server.restarted()
        server.order(REPLICA, Wanted.RUN)
        assert greeting(server, REPLICA) == "1_0"

        server.stop(REPLICA, grace=0)
        server.exit_of(REPLICA)
        for missing in (REPLICA, attempt(9, 0)):
            with pytest.raises(OSError):  # noqa: PT011
                server.call(server.backend.connect(missing))


def test_a_busy_replica_never_looks_idle_and_only_replicas_are_observed(server):
    server.run(REPLICA, "while :; do sh -c 'n=0; while [ $n -lt 2000 ]; do n=$((n + 1)); done'; done", is_replica=True)
    server.run(attempt(2), "echo up; sleep 1000")
    server.printed(attempt(2), "up")

    def looks_busy(seen):
        totals = [each.cpu_time for each in seen if each.cpu_time is not None]
        assert totals == sorted(totals)
        return seen[-1].cpu_time is None or totals[-1] > totals[0] + 0.2

    seen = server.observations(REPLICA, looks_busy)
    assert not any(each.broken or each.checks for each in seen)
    assert attempt(2) not in server.call(server.backend.observe())


def test_a_side_car_has_its_own_log_and_ends_with_the_main_process_but_never_ends_it(site, server):
    if has(server, Feature.SIDECARS):
        token = secrets.token_hex(8)
        lasting = ["sh", "-c", "echo $GREETING from $(pwd); while :; do sleep 0.1; done", token]
        brief = ["sh", "-c", "until [ -e fail ]; do sleep 0.1; done; exit 3"]
        sidecars = [Sidecar("lasting", lasting, 50, 32 * MIB), Sidecar("brief", brief, 50, 32 * MIB)]
        script = f"echo main has $DIBS_MEMORY; {AWAIT_GO}; exit 6"
        server.run(REPLICA, script, environment={"GREETING": "hello"}, is_replica=True, sidecars=sidecars)
        server.printed(REPLICA, f"hello from {site.directory}\n", sidecar="lasting")

        (site.directory / "fail").touch()
        seen = server.observations(REPLICA, lambda seen: seen[-1].broken)
        assert "brief" in seen[-1].broken
        assert "3" in seen[-1].broken
        assert processes_with(token)

        site.go()
        ending = server.exit_of(REPLICA)
        assert (ending.exit_code, ending.interrupted, ending.trouble) == (6, False, None)
        assert processes_with(token) == []
        assert server.log(REPLICA) == f"main has {64 * MIB}\n".encode()


def test_a_health_command_is_run_again_and_again_and_its_results_observed(site, server):
    if has(server, Feature.HEALTH_COMMAND):
        check = '[ -e hang ] && exec sleep 1000; [ -e go ] || { echo "$COMPLAINT"; exit 2; }'
        health = HealthCommand(["sh", "-c", check], interval=1, timeout=1)
        environment = {"COMPLAINT": "not warm ${YET}"}
        server.run(REPLICA, "exec sleep 1000", environment=environment, is_replica=True, health=health)

        def await_check(expected):
            server.observations(REPLICA, lambda seen: any(map(expected, seen[-1].checks)))

        await_check(lambda found: found and found.partition(": ")[2] == "not warm ${YET}")
        site.go()
        await_check(lambda found: found is None)
        (site.directory / "hang").touch()
        await_check(lambda found: found and "longer than 1s" in found)
        assert server.exits(REPLICA) == []
