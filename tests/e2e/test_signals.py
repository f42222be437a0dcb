"""Signals, starting over, and the ways to wait, with real processes."""

import sys

import pytest

from dibs import DibsError
from tests.site import gated, until

LISTENER = """
import os, signal, subprocess, sys
def note(word):
    with open("heard", "a") as file:
        file.write(f"{word}\\n")
name = sys.argv[2]
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGUSR2])
if name == "command":
    for child, more in ("plain", {}), ("marked", {"MARK": ""}):
        subprocess.Popen([sys.executable, "-c", sys.argv[1], "", child], env=os.environ | more)
note("ready")
while signal.sigwait([signal.SIGUSR1, signal.SIGUSR2]) == signal.SIGUSR1:
    note(name)
note("done")
signal.pause()
"""
WHO_HEARS = {
    "the command": ({}, ["command"]),
    "all processes": ({"all_processes": True}, ["command", "marked", "plain"]),
    "those having a variable": ({"having": "MARK"}, ["marked"]),
}


@pytest.mark.parametrize(("to", "hearers"), WHO_HEARS.values(), ids=WHO_HEARS)
def test_a_signal_reaches_those_it_is_for_and_no_other(site, to, hearers):
    job = site.submit([sys.executable, "-c", LISTENER, LISTENER, "command"])
    until(lambda: site.lines("heard").count("ready") == 3)
    site.client.signal(job, "usr1", **to)
    assert f"Sent signal SIGUSR2 to job {job}" in site.dibs("signal", job, "SIGUSR2", "--all-processes").stderr
    until(lambda: site.lines("heard").count("done") == 3)
    assert sorted(set(site.lines("heard")) - {"ready", "done"}) == hearers


def test_a_signal_to_an_array_ends_each_running_task_however_lately_it_started(site):
    array = site.submit(["sleep", "600"], array="0-2")
    site.client.signal(array, 9)
    site.client.wait(array)
    assert [task["exit_code"] for task in site.client.tasks(array)] == [137] * 3
    assert "is not running" in site.refusal("signal", array, "TERM")


def test_what_is_no_signal_is_refused(site):
    with pytest.raises(DibsError, match="is not a signal"):
        site.client.signal(site.submit(gated("x")), "USR3")


def test_a_job_can_have_itself_started_over_and_then_exit(site):
    script = f"[ $DIBS_ATTEMPT = 2 ] || {{ {sys.executable} -m dibs retry --running $DIBS_JOB_ID; exit 3; }}"
    job = site.client.wait(site.submit(["sh", "-c", script], environment=site.environment))
    assert (job["state"], job["attempts"]) == ("succeeded", 2)
    assert job["started"] < job["attempt_started"]


def test_the_ways_to_wait_outlast_a_restart(fresh):
    site = fresh.start()
    first = site.dibs("submit", "--suspended", "--", "false").stdout.strip()
    tidy = site.client.job(site.dibs("submit", "--after", f"{first}:Ended", "--", "true").stdout)
    late = site.dibs("submit", "--delay", "2h", "--", "true").stdout
    assert tidy["after"] == [f"{first}:ended"]
    site.kill_server()
    site.dibs("resume", first)
    assert site.client.wait(tidy["id"])["state"] == "succeeded"
    assert site.client.job(late)["reason"]["code"] == "delayed"
    assert "Write 12, 12:ended or 12:failed" in site.refusal("submit", "--after", "1:2", "--", "true")
