"""Unmodified submitit and dask-jobqueue, which find Dibs under Slurm's bare names."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.site import PATIENCE, until

PROGRAMS = Path(__file__).with_name("slurm_programs.py")


@pytest.fixture
def run(site):
    site.dibs("slurm", "link", site.work / "bin")
    environment = site.environment | {"PATH": f"{site.work / 'bin'}:{site.environment['PATH']}"}

    def run(name):
        command, pipes = [sys.executable, PROGRAMS, name], {"capture_output": True, "text": True}
        done = subprocess.run(command, cwd=site.work, env=environment, timeout=2 * PATIENCE, **pipes)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_submitit_maps_over_an_array_runs_several_tasks_and_returns_a_traceback(run):
    found = run("with_submitit")
    assert (found["cluster"], found["powers"]) == ("slurm", [1024, 27, 16])
    assert found["ranks"] == [[0, 2, "0"], [1, 2, "1"]]
    assert "ValueError: invalid literal for int()" in found["failure"]
    assert "Job completed successfully" in found["log"]


def test_submitit_checkpoints_at_its_warning_and_requeues_itself(site, run):
    found = run("with_a_checkpoint")
    assert found["result"] == [2, "1"]
    assert "Requeued job" in found["log"]
    job = site.client.wait(site.client.jobs(all=True, limit=1)[0]["id"])
    assert (job["state"], job["attempts"]) == ("succeeded", 2)


def test_dask_computes_on_two_jobs_and_ends_them(site, run):
    found = run("with_dask")
    assert found["total"] == 285
    workers = site.client.jobs(found["jobs"])
    assert [(job["name"], job["resources"]["memory"]) for job in workers] == [("dask-worker", 954 * 2**20)] * 2
    until(lambda: not site.client.jobs(), "the workers to end")
