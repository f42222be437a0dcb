"""/metrics and the probes of a server that is alone."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from dibs.core.text.units import GIB
from tests.monitoring.scraping import probes, scrape, values_in
from tests.site import POLICY, gated, until, visit
from tests.webhooks.receiver import Receiver

ODD = 'é"}\\x'


def address_of(site):
    return site.client.server()["url"], site.client.create_token()["token"]


@pytest.fixture
def values(site):
    url, token = address_of(site)
    return lambda: values_in(scrape(url, token))


def test_gauges_tell_what_is_held_and_what_waits(site, values):
    server, node = site.client.server(), site.client.nodes()[0]
    me = site.client.limits()["user"]
    groups = f"groups: {{'{ODD}': {{members: [{me}], quota: {{cpu: 3.5, gpu: none, jobs: 9}}}}, idle: {{}}}}"
    site.client.apply_policy(f"{POLICY}\n{groups}\npools: {{empty: {{labels: {{rack: none}}}}}}")
    running = site.submit(gated("running"), cpu=3, memory="2Gi", gpu=0.5)
    site.submit(["true"], cpu=2, memory="1Gi", array="0-4%3")
    site.submit(["true"], after=running)
    site.submit(["true"], suspended=True)

    expected = {
        "dibs_leader": 1,
        "dibs_jobs running": 1,
        "dibs_jobs pending": 6,
        "dibs_jobs suspended": 1,
        "dibs_jobs unknown": 0,
        "dibs_queued_jobs": 3,
        "dibs_queued_resources cpu": 6,
        "dibs_queued_resources memory": 3 * GIB,
        "dibs_offered_resources gpu": 2,
        "dibs_held_resources gpu": 0.5,
        "dibs_pool_offered_resources default memory": 8 * GIB,
        "dibs_pool_held_resources default cpu": 3,
        "dibs_pool_offered_resources empty cpu": 0,
        f"dibs_group_held_resources {ODD} memory": 2 * GIB,
        f"dibs_group_held_resources {ODD} jobs": 1,
        f"dibs_group_quota_resources {ODD} cpu": 3.5,
        f"dibs_group_quota_resources {ODD} jobs": 9,
        f"dibs_group_quota_resources {ODD} gpu": None,
        f"dibs_group_queued_jobs {ODD}": 3,
        "dibs_group_held_resources idle cpu": 0,
        "dibs_nodes ready": 1,
        "dibs_nodes unreachable": 0,
        f"dibs_control_offered_slots {server['name']}": node["slots"],
        f"dibs_control_held_slots {server['name']}": 1,
    }
    found = values()
    assert {name: found.get(name) for name in expected} == expected
    assert 0 < found["dibs_oldest_wait_seconds"] < values()["dibs_oldest_wait_seconds"]
    site.clear()
    assert (values().keys(), values()["dibs_oldest_wait_seconds"]) == (found.keys(), 0)


def test_counters_and_histograms_follow_what_happens(site, values):
    before = values()
    with Receiver() as receiver:
        receiver.statuses += [410]
        site.client.apply_policy(f"{POLICY}\nwebhooks: {{allowed: ['{receiver.url}']}}")
        first = site.submit(gated("first"), cpu=4)
        waiter = site.submit(["false"], webhook=receiver.url)
        site.client.cancel(site.submit(["true"], array="0-2"))
        site.release("first")
        until(lambda: values()["dibs_webhook_tries_total abandoned"] > before["dibs_webhook_tries_total abandoned"])

    added = {name: value - before[name] for name, value in values().items()}
    finished = [added[f"dibs_finished_jobs_total {state}"] for state in ("succeeded", "failed", "cancelled")]
    assert finished == [1, 1, 3]
    waits = [job["started"] - job["submitted"] for job in map(site.client.job, (first, waiter))]
    assert (added["dibs_wait_seconds_count"], added["dibs_wait_seconds_bucket 3600.0"]) == (2, 2)
    assert added["dibs_wait_seconds_sum"] == pytest.approx(sum(waits), abs=1e-4)
    assert 0 < added["dibs_commit_seconds_count"] <= added["dibs_pass_seconds_count"]


def test_metrics_need_a_token_and_probes_none(site):
    url = site.client.server()["url"]
    assert [visit(f"{url}/metrics", each).status for each in ({}, {"Authorization": "Bearer dibs_no"})] == [401, 401]
    assert [visit(f"{url}/{route}").text for route in ("healthz", "readyz")] == ["ok\n", "ok\n"]


def test_a_server_starts_without_importing_what_only_scrapes_and_calls_need():
    script = "import sys, dibs.server.main; print({'prometheus_client', 'aiohttp'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_without_the_extra_the_route_says_how_to_get_it(fresh, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['prometheus_client'] = None")
    fresh.environment["PYTHONPATH"] = str(tmp_path)
    url, token = address_of(fresh.start(policy=None))
    response = visit(f"{url}/metrics", {"Authorization": f"Bearer {token}"})
    assert (response.status, "pip install '.[prometheus]'" in response.text) == (422, True)


def test_a_server_that_could_not_save_is_not_ready_until_it_has_recovered(fresh):
    url, token = address_of(fresh.start(policy=None))
    job = fresh.submit(gated("job"))
    with closing(sqlite3.connect(fresh.home / "dibs.db", isolation_level=None)) as database:
        database.execute("CREATE TRIGGER jam BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'disk is full'); END")
        fresh.release("job")
        until(lambda: probes(url) == [200, 503], "it to be alive and not ready")
        assert values_in(scrape(url, token))["dibs_failed_commits_total"] > 0
        database.execute("DROP TRIGGER jam")
    fresh.client.wait(job)
    assert probes(url) == [200, 200]
    assert values_in(scrape(url, token))["dibs_finished_jobs_total succeeded"] == 1
