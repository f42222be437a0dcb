"""Interactive jobs and `dibs doctor`, for ordinary users of a server that has given up root."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from dibs.client.unpublished import look_up
from dibs.core.text.units import GIB
from dibs.integrations.terminal import in_job
from tests.doctor.nvidia import Driver
from tests.shared.lab import FLAGS
from tests.site import DIBS, gated, until


@pytest.fixture(scope="module")
def driver(lab):
    return Driver(lab.folder)


@pytest.fixture(scope="module")
def installed_for_all(lab, driver):
    """Python and Dibs may be where only root can reach them. This environment has `dibs` name copies that all can."""
    python, shown = lab.folder / "python", lab.folder / "shown"
    python.mkdir(), shown.mkdir()
    interpreter = python / Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve())
    (shown / "sitecustomize.py").write_text(
        "import sys\nfrom dibs.integrations.terminal import in_job\n"
        f"sys.executable, in_job.__file__ = {str(interpreter)!r}, {shutil.copy(in_job.__file__, shown)!r}"
    )
    lab.site.dibs("server", "stop")
    steps = ("mount", "--bind", sys.base_prefix, str(python)), (DIBS, "server", "start", *FLAGS)
    script = " && ".join(map(shlex.join, steps))
    subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], env=lab.site.environment | driver.environment, check=True
    )
    return {"PYTHONPATH": str(shown), "LD_LIBRARY_PATH": str(python / "lib")}


@pytest.mark.parametrize("by_root", [False, True], ids=["by the user", "by root, as the user"])
def test_the_job_and_its_terminal_are_the_users(lab, installed_for_all, terminal, by_root):
    ada = lab.as_user(lab.ada)
    spawn, flags = (lab.site.spawn, ["--as", lab.ada]) if by_root else (ada.spawn, [])
    script = "echo $(id -un) $(stat -c %U $(tty)) > /dev/tty"
    terminal.start(spawn, "run", "--tty", *flags, "--", "sh", "-c", script, env=installed_for_all, cwd=ada.work)
    assert terminal.status() == 0, terminal.shown
    assert terminal.shown.split() == [lab.ada, lab.ada]


def test_each_end_turns_away_another_user(lab, installed_for_all, terminal):
    ada = lab.as_user(lab.ada)
    terminal.start(ada.spawn, "run", "--tty", "--suspended", "--", "true", env=installed_for_all).expect("suspended")
    [job] = ada.client.jobs()
    address = next(word for word in job["command"] if word.startswith("dibs-"))
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.settimeout(60)
        stranger.connect(f"\0{address}")
        assert stranger.recv(1) == b""
    ada.client.resume(job["id"])
    assert terminal.status() == 0

    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.bind(f"\0{address}")
        stranger.listen()
        ada.client.retry(job["id"])
        with stranger.accept()[0] as link:
            assert link.recv(1) == b""
    assert ada.client.wait(job["id"])["exit_code"] == 126


def test_users_learn_who_is_on_a_gpu_but_not_what_they_run(lab, installed_for_all, driver):
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    job = ada.submit(gated("job"), gpu=1)
    [gpu] = ada.reaches(job, "running")["gpus"]
    driver.says({f"computing on {gpu}": [[ada.started("job"), GIB], [os.getpid(), GIB]]})

    def amiss(member):
        found = member.json("doctor", status=1)
        assert ("policy" in [each["check"] for each in found]) == (member is lab.site)
        return [each["message"] for each in found if each["level"] != "ok" and each["check"] != "capacity"]

    until(lambda: [each["check"] for each in look_up(bo.client, "/findings")].count("gpus") == 1, "the job to be seen")
    rest = f"root) holds 1Gi of GPU {gpu}. That is outside Dibs, which has given it to job {job}."
    assert f"Process {os.getpid()} ({rest}" in amiss(bo)
    assert f"Process {os.getpid()} ({psutil.Process().name()}, {rest}" in amiss(lab.site)
