"""The faults that need two servers. RESTARTS says how often PostgreSQL crashes, and SEED chooses the work."""

import os
import random

import pytest

from tests.clusters.sites.servers import Servers
from tests.faults.load import FLAGS, Load
from tests.faults.stalling import FLOOD, change_the_last_byte, overtake, unread_page

RESTARTS, SEED = int(os.environ.get("RESTARTS", 2)), int(os.environ.get("SEED", 1))


@pytest.mark.timeout(180 + 60 * RESTARTS)
def test_restarts_under_load_lose_nothing_run_nothing_twice_and_cost_no_server(postgresql, url, tmp_path):
    chance = random.Random(SEED)
    with Servers(tmp_path, url, *FLAGS) as servers, Load(servers.b, SEED) as load:
        for _ in range(RESTARTS):
            load.until_confirmed(chance.randint(5, 15))
            postgresql.stop()
            postgresql.start()
        load.until_confirmed(10)
        print(f"\nSEED={SEED}, {RESTARTS} restarts: {dict(load.check())}")
        assert [each.client.server()["pid"] for each in (servers.a, servers.b)] == [servers.a.pid, servers.b.pid]


def test_the_leader_does_not_run_ahead_of_a_followers_stalled_client(url, tmp_path):
    with Servers(tmp_path, url, *FLAGS, policy="pools: {on-a: {nodes: [a]}}") as servers:
        leader, follower = servers.a, servers.b
        job = follower.submit(["sh", "-c", f"yes | head -c {FLOOD}"], pool="on-a")
        follower.client.wait(job)
        with unread_page(follower, f"/jobs/{job}/log") as download:
            overtake(follower, job)
            change_the_last_byte(leader, job)
            log = download.read()
        assert (len(log), log[-2:]) == (FLOOD, b"y!")
