"""GPUs in use outside Dibs. The driver is a fake, and the server, the job and the processes are real."""

import getpass
import os
from contextlib import closing

import psutil
import pynvml
import pytest

from dibs.client.unpublished import look_up
from dibs.core.text.units import GIB, MIB
from tests.doctor.nvidia import Driver
from tests.site import Site, gated, until

US, UNSEEN = os.getpid(), 2**22 + 1


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """GPU 0 is a job's, 1 is free, and 2 is not offered."""
    folder = tmp_path_factory.mktemp("gpus")
    driver = Driver(folder)
    with closing(Site(folder)) as site:
        site.dibs("server", "start", env=driver.environment | {"CUDA_VISIBLE_DEVICES": "0,1"})
        job = site.submit(["sh", "-c", 'setsid "$@" & wait', "sh", *gated("job")], gpu=1, name="train")
        pid = site.started("job")
        driver.says({"computing on 0": [[pid, GIB]]})
        until(lambda: [each["level"] for each in about_gpus(site)] == ["ok"], "the job's processes to be known")
        yield site, driver, job, pid


def about_gpus(site):
    return [each for each in look_up(site.client, "/findings") if each["check"] == "gpus"]


CASES = {
    "on a free GPU": (
        {"computing on 1": [[US, GIB]]},
        "problem",
        "1Gi of GPU 1. That is outside Dibs, which counts it",
    ),
    "on a job's GPU": ({"computing on 0": [[US, None]]}, "problem", "is using GPU 0. That is outside Dibs, which has"),
    "on a GPU that is not offered": ({"computing on 2": [[US, GIB]]}, "ok", "Nothing outside"),
    "a desktop": ({"drawing on 1": [[US, 40 * MIB]]}, "ok", "Nothing outside"),
    "heavy drawing": ({"drawing on 1": [[US, 4 * GIB]]}, "warning", "4Gi of GPU 1"),
    "out of sight, on a job's GPU": ({"computing on 0": [[UNSEEN, GIB]]}, "warning", "cannot tell"),
    "out of sight, on a free GPU": ({"computing on 1": [[UNSEEN, GIB]]}, "problem", f"Process {UNSEEN} holds"),
    "a lost GPU": ({"computing on 1": pynvml.NVML_ERROR_GPU_IS_LOST}, "problem", "for GPU 1: GPU is lost"),
    "a broken driver": ({"driver": pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH}, "problem", "version mismatch"),
}


@pytest.mark.parametrize(("answers", "level", "words"), CASES.values(), ids=CASES)
def test_what_the_driver_says(scene, answers, level, words):
    site, driver, _, _ = scene
    driver.says(answers)
    [found] = about_gpus(site)
    assert found["level"] == level
    assert words in found["message"]


def test_the_command_names_the_process_and_fails(scene):
    site, driver, _, pid = scene
    driver.says({"computing on 0": [[pid, GIB]], "computing on 1": [[US, 3 * GIB]]})
    shown = site.dibs("doctor", status=1).stdout
    assert f"Process {US} ({psutil.Process().name()}, {getpass.getuser()}) holds 3Gi of GPU 1" in shown
    assert f"Process {pid} " not in shown


def test_a_job_on_a_gpu_that_it_was_not_given(scene):
    site, driver, job, pid = scene
    driver.says({"computing on 2": [[pid, GIB]]})
    [found] = about_gpus(site)
    assert f"job {job} (train), which was not given that GPU" in found["message"]
    assert found["details"] == {"job": job, "gpu": 2, "pid": pid, "user": getpass.getuser(), "memory": GIB}
