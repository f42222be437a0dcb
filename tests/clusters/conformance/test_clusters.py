"""What only a cluster's back end promises: several servers, and several sites."""

import secrets

import pytest

from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Listen
from tests.clusters.conformance.engines import CLUSTERS
from tests.clusters.conformance.harness import AWAIT_GO, SMALL, Site, attempt, processes_with
from tests.clusters.conformance.test_replicas import GREETER, REPLICA, greeting

JOB = attempt(1)


@pytest.fixture(params=CLUSTERS)
def engine(request):
    return CLUSTERS[request.param](request)


@pytest.fixture
def other_site(site, tmp_path):
    other = Site(site.engine, tmp_path / "other", site.loop)
    yield other
    other.tear_down()


def test_an_object_stands_until_it_is_released_in_any_state_by_any_server(site, server):
    token, running = secrets.token_hex(8), attempt(2, 5, which=3)
    server.run(JOB, "echo kept")
    server.run(running, ["sh", "-c", "while :; do sleep 1; done", token])
    server.exit_of(JOB)
    server.until(lambda: processes_with(token))
    server.do(server.backend.disown, running)
    second = site.server()
    assert set(server.backend.standing()) == set(second.backend.standing()) == {JOB, running}
    assert server.backend.trouble() is None

    for which in (JOB, running, attempt(3)):
        second.do(second.backend.release, which)

    server.until(lambda: not (server.backend.standing() or second.backend.standing() or processes_with(token)))
    assert server.log(JOB) == b"kept\n"
    assert second.exits(JOB) == []


def test_another_server_adopts_an_attempt_with_its_whole_log(site, server):
    server.run(JOB, f"echo ran >>runs; echo before; {AWAIT_GO}; echo after; exit 3")
    server.run(REPLICA, ["python3", "-c", GREETER], is_replica=True, listen=Listen.PORT)
    second = site.server()
    server.printed(JOB, "before")
    assert greeting(second, REPLICA) == "1_0"  # It needs no order for that.

    server.do(server.backend.disown, JOB)
    second.order(JOB, Wanted.RUN)
    site.go()

    assert second.exit_of(JOB).exit_code == 3
    assert (second.log(JOB), site.text("runs")) == (b"before\nafter\n", "ran\n")
    server.call(server.backend.catch_up())
    assert server.exits(JOB) == []
    assert REPLICA not in second.call(second.backend.observe())


def test_two_servers_with_the_same_order_launch_it_once(site, server):
    second, work = site.server(), server.work("echo $DIBS_JOB_ID >>runs")
    for number in range(3):
        server.send(attempt(number), Wanted.RUN, work)
        second.send(attempt(number), Wanted.RUN, work)

    assert {each.exit_of(attempt(number)).exit_code for each in (server, second) for number in range(3)} == {0}
    assert sorted(site.text("runs").split()) == ["0", "1", "2"]


def test_a_server_that_is_out_of_touch_creates_and_ends_nothing(site, server):
    server.run(JOB, "echo up; exec sleep 1000")
    server.printed(JOB, "up")
    server.in_touch = False
    server.stop(JOB, grace=0)
    server.run(attempt(2), "true")

    second = site.server()
    second.run(attempt(3), "sleep 1")  # In this time, the first would have done both.
    second.exit_of(attempt(3))
    assert attempt(2) not in second.backend.standing()
    assert server.exits(JOB) == []

    server.in_touch = True
    assert server.exit_of(JOB).interrupted
    assert server.exit_of(attempt(2)).exit_code == 0


def test_two_sites_share_a_cluster_and_count_each_others_work(site, server, other_site):
    other, node = other_site.server(), server.nodes[0].name
    server.until(lambda: server.nodes[0].others == other.nodes[0].others)

    def taken(seen_by):
        return seen_by.nodes[0].others.cpu, seen_by.nodes[0].others.memory

    other.run(JOB, f"echo theirs; {AWAIT_GO}", node=node)
    other.printed(JOB, "theirs")
    server.until(lambda: taken(server) == (taken(other)[0] + SMALL.cpu, taken(other)[1] + SMALL.memory))
    assert not server.backend.standing()

    server.run(JOB, "echo ours; exec sleep 1000", node=node)
    server.printed(JOB, "ours")
    server.stop(JOB, grace=0)
    server.exit_of(JOB)
    server.do(server.backend.release, JOB)
    server.until(lambda: not server.backend.standing())

    other_site.go()
    assert (other.exit_of(JOB).exit_code, other.log(JOB)) == (0, b"theirs\n")
    assert set(other.backend.standing()) == {JOB}
    server.until(lambda: taken(server) == taken(other))
