"""The leader dies or hangs while work flows through two servers."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.clusters.sites.engines import engine_named
from tests.clusters.sites.servers import Server, Servers
from tests.site import gated, until

JOBS = 200
SMALL = {"cpu": "100m", "memory": "64Mi"}


def flow(server, jobs, fault):
    """Submits through `server`, and calls `fault` once a part of the jobs have run. Returns them all, finished."""
    command = ["sh", "-c", 'echo "$DIBS_JOB_ID" >> starts; echo "out of $DIBS_JOB_ID"']
    with ThreadPoolExecutor(4) as submitters:
        submitted = [submitters.submit(server.submit, command, **SMALL) for _ in range(jobs)]
        until(lambda: len(server.lines("starts")) >= jobs // 10, "the first jobs to run")
        fault()
        ids = [each.result() for each in submitted]
    return [server.client.wait(job) for job in ids]


def check_each_ran_once(server, jobs):
    assert Counter((job["state"], job["attempts"]) for job in jobs) == {("succeeded", 1): len(jobs)}
    assert sorted(server.lines("starts")) == sorted(job["id"] for job in server.client.jobs(all=True))
    assert sorted(server.lines("starts")) == sorted(job["id"] for job in jobs)


def adopted(server, job):
    return "adopted" in [step["kind"] for step in server.client.events(job)]


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("fault", "kind"), [("kill", "kubernetes"), ("pause", "nomad")])
def test_no_job_on_a_cluster_is_lost_or_started_twice(request, postgresql, tmp_path, fault, kind):
    engine = engine_named(kind, request)
    site = engine.site(tmp_path.name) | {"policy": engine.policy + "pools: {default: {max_jobs: 10}}"}
    with Servers(tmp_path, postgresql.new_database(), *engine.flags, **site) as servers:
        a, b = servers.a, servers.b

        def upset():
            getattr(a, fault)()
            b.sees(b)
            if fault == "pause":  # It wakes with launches in hand that are no longer its own.
                until(lambda: len(b.lines("starts")) >= JOBS // 4, "more jobs to run")
                a.resume()

        jobs = flow(b, JOBS, upset)
        check_each_ran_once(b, jobs)
        taken_over = [job["id"] for job in jobs if adopted(b, job["id"])]
        assert taken_over
        assert [b.output(job) for job in taken_over] == [f"out of {job}\n" for job in taken_over]


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_no_local_job_is_lost_or_started_twice(postgresql, tmp_path, fault):
    with Servers(tmp_path, postgresql.new_database(), "--cpu", "0.4", "--memory", "2Gi") as servers:
        a, b = servers.a, servers.b

        def upset():
            getattr(a, fault)()
            b.sees(b)
            a.resume() if fault == "pause" else a.begin()

        jobs = flow(b, JOBS, upset)
        check_each_ran_once(a, jobs)
        a.sees(b, a)


@pytest.mark.parametrize("kind", ["kubernetes", "nomad"])
def test_the_leader_adopts_the_jobs_of_a_follower_that_dies(request, postgresql, tmp_path, kind):
    engine = engine_named(kind, request)
    with Servers(tmp_path, postgresql.new_database(), *engine.flags, **engine.site(tmp_path.name)) as servers:
        a, b = servers.a, servers.b
        (tmp_path / "third").mkdir()
        third = Server(tmp_path / "third", tmp_path, "c", engine.flags, b.environment | {"NOMAD_NAMESPACE": "other"})
        third.environment["DIBS_HOME"], elsewhere = str(third.home), ["--namespace", "other"] * (kind == "kubernetes")
        assert "(namespace other)" in third.refusal("server", "start", *third.flags, *elsewhere)
        jobs = {name: a.submit(gated(name, then=f"echo {name}; exit 5"), **SMALL) for name in ("one", "two")}
        a.started("one"), a.started("two")
        (theirs,) = [name for name, job in jobs.items() if a.client.job(job)["controller"] == "b"]
        assert [a.node(name)["controlled"] for name in "ab"] == [1, 1]
        b.kill()
        until(lambda: adopted(a, jobs[theirs]), "the adoption")
        assert (a.state(jobs[theirs]), a.node("a")["slots_used"]) == ("running", 2)
        a.release("one"), a.release("two")
        assert (a.output(jobs[theirs]), a.client.job(jobs[theirs])["exit_code"]) == (f"{theirs}\n", 5)
        assert len(a.lines(f"{theirs}.started")) == 1


@pytest.mark.parametrize("kind", ["kubernetes", "nomad"])
def test_a_restore_keeps_the_running_jobs_that_the_backup_knows_and_ends_the_rest(request, postgresql, tmp_path, kind):
    engine = engine_named(kind, request)
    with Servers(tmp_path, postgresql.new_database(), *engine.flags, **engine.site(tmp_path.name)) as servers:
        a, b = servers.a, servers.b
        known = a.submit(gated("known", then="echo out"), **SMALL)
        a.started("known")
        backup = b.json("backup")["path"]
        lock = "import fcntl, time; fcntl.flock(f := open('later', 'w'), fcntl.LOCK_EX); time.sleep(600)"
        a.submit(["python3", "-c", lock], **SMALL)
        until(lambda: is_locked(a.work / "later"), "the later job to start")

        for server in (a, b):
            server.dibs("server", "stop")
            del server.environment["DIBS_DATABASE"]
        for server in (a, b):
            server.dibs("restore", backup)
        a.dibs("database", "move", url := postgresql.new_database())
        b.environment["DIBS_DATABASE"] = url
        assert f"remove {b.home / 'dibs.db'}" in b.refusal("server", "start", *b.flags)
        (b.home / "dibs.db").unlink()
        a.begin(), b.begin().sees(a, b)

        until(lambda: not is_locked(a.work / "later"), "the later job to be ended")
        a.release("known")
        assert (a.output(known), len(a.lines("known.started"))) == ("out\n", 1)


def is_locked(path):
    """Tells whether a process in another namespace is alive."""
    return path.exists() and f":{path.stat().st_ino} " in Path("/proc/locks").read_text()
