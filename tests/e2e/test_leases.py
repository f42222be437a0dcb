"""The three ways to take a lease, and what becomes of one when its holder or the server dies."""

import json
import os
import signal
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.pool import Pool
from tests.site import until


def call(told, method, path, token=None):
    url = urlsplit(told["DIBS_REPLICA_URL"])
    headers = {"Authorization": f"Bearer {token or told['DIBS_REPLICA_TOKEN']}"}
    with closing(HTTPConnection(url.netloc)) as connection:
        connection.request(method, path if path.startswith("/api") else url.path + path, headers=headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read() or "null")


def start_python(site, source):
    site.client.start_service("py", [sys.executable, "-c", f"import dibs, os, time\n{source}"], directory=site.work)
    return site.client.service("py")["replicas"][0]["id"]


def test_busy_passes_on_the_status_of_its_command_and_needs_a_replica(site):
    told = Pool(site, 1)
    inside = told.told(told[0])
    assert site.dibs("busy", "--", "sh", "-c", "echo ran; exit 3", env=inside, status=3).stdout == "ran\n"
    site.dibs("busy", "sh", "-c", "kill -9 $$", env=inside, status=137)
    assert "No such file" in site.refusal("busy", "--", "no-such-program", env=inside, status=127)
    assert "has no unit" in site.refusal("busy", "--ttl", "5", "--", "true", env=inside)
    assert not told.replicas()[told[0]]["busy"]
    assert "for the replicas of a service" in site.refusal("busy", "--", "touch", "ran")
    assert not (site.work / "ran").exists()


def test_a_replica_that_is_being_retired_is_refused(site):
    pool = Pool(site, 1)
    inside = pool.told(pool[0])
    pool.begin_task(pool[0])
    pool.dibs("scale", 0)
    assert "may take no new task" in site.refusal("busy", "--", "touch", "ran", env=inside, status=75)
    status, answer = call(inside, "PUT", "/leases/next")
    assert (status, answer["error"]["code"]) == (409, "retiring")
    pool.end_task(pool[0])
    pool.has_only()
    site.refusal("busy", "--", "touch", "ran", env=inside, status=75)
    assert not (site.work / "ran").exists()


def test_one_http_call_takes_a_lease_with_a_token_for_that_replica_alone(site):
    pool = Pool(site, 2)
    first, second = map(pool.told, pool)
    assert call(second, "PUT", "/leases/task-1?ttl=10m") == (200, {"lease": "task-1", "ttl": 600})
    assert call(first, "DELETE", "/leases/task-1") == (204, None)
    assert [each["busy"] for each in pool.replicas().values()] == [False, True]

    assert "Did you mean 'ttl'?" in call(first, "PUT", "/leases/task-2?tll=10m")[1]["error"]["message"]
    forged = first["DIBS_REPLICA_TOKEN"].replace(pool[0], pool[1])
    for token in (forged, second["DIBS_SECRET"], site.client.create_token()["token"]):
        assert call(second, "DELETE", "/leases/task-1", token)[0] == 401
    assert call(second, "GET", "/api/v1/jobs")[0] == 401
    pool.dibs("scale", 0)
    pool.has_only(pool[1])
    assert call(second, "PUT", "/leases/task-1?ttl=1s")[0] == 200, "A lease that it has is still renewed."
    pool.has_only()


def test_a_lease_outlasts_its_ttl_and_ends_when_its_holder_dies(site):
    pool = Pool(site, 2, env={"TTL": "1s"})
    pool.begin_task(*pool)
    pool.dibs("scale", 0)
    os.kill(int(site.lines(f"{pool[1]}.holder")[0]), signal.SIGKILL)
    pool.has_only(pool[0])  # By now the other lease is older than its ttl too.
    assert "lease_expired" in [step["kind"] for step in site.client.events(pool[1])]
    assert pool.replicas()[pool[0]]["busy"]


@pytest.mark.slow
def test_tasks_go_on_while_the_server_is_away_and_the_next_one_knows_their_leases(fresh):
    site = fresh.start("--cpu", "4", "--memory", "4Gi")
    pool = Pool(site, 3, env={"TTL": "4s"})
    pool.begin_task(pool[0], pool[1])
    site.kill_server()
    pool.end_task(pool[1])
    (site.work / f"{pool[2]}.task").touch()
    site.start("--cpu", "4", "--memory", "4Gi", policy=None)
    pool.begin_task(pool[2])
    assert call(pool.told(pool[2]), "DELETE", "/leases/none") == (204, None), "The address is as it was."
    pool.dibs("scale", 0)
    pool.has_only(pool[0], pool[2])  # The lease that could not be ended has expired, and the one as old has not.
    assert [len(site.lines(f"{each}.pids")) for each in pool] == [1, 1, 1]


def test_python_shares_one_lease_between_nested_blocks_and_is_told_when_to_go(site):
    replica = start_python(
        site,
        """
import signal, threading
def other_task():
    try:
        with dibs.busy():
            print("took another")
    except dibs.Retiring as refusal:
        print(refusal.code)
with dibs.busy():
    dibs.set_removal_cost(7)
    while not os.path.exists("go"):
        time.sleep(0.02)
    dibs.retire()
    with dibs.busy():
        print("nested")
    thread = threading.Thread(target=other_task)
    thread.start()
    thread.join()
    print("finished", flush=True)
time.sleep(600)
""",
    )
    until(lambda: site.client.service("py")["replicas"][0]["cost"] == 7)
    (site.work / "go").touch()
    assert site.output(replica) == "nested\nretiring\nfinished\n"
    assert site.client.service("py")["wanted"] == 0


def test_a_task_that_never_lets_go_of_the_interpreter_keeps_its_lease(site):
    replica = start_python(
        site,
        """
import ctypes
with dibs.busy(ttl="1s"):
    open("began", "w").close()
    ctypes.PyDLL(None).sleep(3)
    print("finished", flush=True)
time.sleep(600)
""",
    )
    until((site.work / "began").exists)
    site.client.scale_service("py", 0)
    assert site.output(replica) == "finished\n"


def test_a_job_that_a_replica_submits_does_not_get_its_credentials(site):
    pool = Pool(site, 1)
    shown = site.dibs("run", "--", "env", env=pool.told(pool[0])).stdout
    assert "DIBS_JOB_ID" in shown
    assert not [name for name in ("DIBS_REPLICA", "DIBS_SECRET", "DIBS_SERVICE") if name in shown]
