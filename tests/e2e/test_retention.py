"""The policy's `retention`, on a real server whose clock and files have been aged."""

import os
import sqlite3
import time
from contextlib import closing

from dibs.core.text.units import DAY
from tests.site import POLICY, until

PROJECT = "name: study\nsteps: {only: {command: [echo, step]}}"


def let_days_pass(site, days):
    site.dibs("server", "stop")
    with closing(sqlite3.connect(site.home / "dibs.db")) as database, database:
        database.execute("UPDATE clock_offsets SET seconds = seconds + ?", [days * DAY])
    for path in (site.home / "spool" / "jobs").rglob("*"):
        os.utime(path, (time.time(), path.stat().st_mtime - days * DAY))
    site.start("--cpu", "4", "--memory", "8Gi", policy=None)


def test_logs_and_then_jobs_go_while_a_service_runs_on(fresh):
    site, client = fresh.start("--cpu", "4", "--memory", "8Gi"), fresh.client
    logs = site.home / "spool" / "jobs"
    old = site.submit(["echo", "old"])
    client.apply_project(PROJECT)
    (step,) = client.run_project("study", directory=site.work)["jobs"]
    client.start_service("pool", ["sh", "-c", "echo up; exec sleep 600"], replicas=4, cpu=0.1, directory=site.work)
    replicas = [each["id"] for each in client.service("pool")["replicas"]]
    until(lambda: all(map(client.output, replicas)), "the replicas")
    client.scale_service("pool", 1, force=True)
    until(lambda: len(client.service("pool")["replicas"]) == 1, "three replicas to end")
    (live,) = (each["id"] for each in client.service("pool")["replicas"])
    client.wait(old), client.wait(step["id"])
    let_days_pass(site, 3)
    newer = site.submit(["echo", "newer"], after=[old])
    client.wait(newer)

    client.apply_policy(f"{POLICY}\nretention: {{logs: 2d}}")
    until(lambda: {path.name for path in logs.iterdir()} == {live, newer}, "the old logs to go")
    assert "has been removed" in site.output(old)
    assert (client.output(live), client.output(newer)) == ("up\n", "newer\n")

    jobs_run = client.usage()["rows"][0]["jobs"]
    client.apply_policy(f"{POLICY}\nretention: {{jobs: 2d}}")
    revision = live.partition("_")[0]
    until(lambda: [job["id"] for job in client.jobs(all=True)] == [revision, newer], "the old jobs to go")
    assert len(client.tasks(revision)) == 2  # The last to have been retired stays.
    assert "retention.jobs" in site.refusal("show", old)
    assert client.project("study")["run"]["steps"] == {}
    assert client.usage()["rows"][0]["jobs"] == jobs_run

    assert f"dibs update {newer} --after none" in site.refusal("retry", newer)
    site.dibs("update", newer, "--after", "none")
    client.retry(newer)
    assert site.output(newer) == "newer\nnewer\n"
    assert len(client.scale_service("pool", 2)["replicas"]) == 2
