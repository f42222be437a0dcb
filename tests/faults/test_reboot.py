"""After a reboot, the process ids in a home belong to strangers."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from dibs.backends.contract import Program, Work
from dibs.backends.local.launcher.processes import start_time
from dibs.backends.local.launcher.spool import BOOT_ID, Record
from dibs.core.events import Order
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from tests.backends.harness import SMALL
from tests.site import gated, is_alive, until

JOB, OTHER = JobId(1), JobId(2)
FLAGS = ("--cpu", "3", "--memory", "4Gi")
REBOOTED = "the machine was restarted while it ran"


@pytest.fixture
def stranger():
    """Like a shim, it leads a session and has a child. Neither may be sent any signal at all."""
    with signals_blocked():
        process = subprocess.Popen(["bash", "-c", "cat; :"], stdin=subprocess.PIPE, start_new_session=True)
    with process:
        (child,) = until(psutil.Process(process.pid).children)
        yield process.pid, child.pid
        for pid in process.pid, child.pid:
            status = Path(f"/proc/{pid}/status").read_text()
            assert re.search(r"State:\t[SR]", status)
            assert re.search(r"ShdPnd:\t0+\n", status)


@contextmanager
def signals_blocked():
    """A child inherits that, so whatever it is sent stays pending, where it can be seen."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def forge_claim(record, boot, shim, keeper, started=None):
    record.note("claimed", f"{boot} {shim} {start_time(shim) if started is None else started}")
    record.note("started", keeper)


def cut_the_power(site):
    """All are halted before any is killed, so that none sees another go."""
    server = psutil.Process(site.client.server()["pid"])
    halted = set()
    while running := {server, *server.children(recursive=True)} - halted:
        halted |= running
        signal_all(running, signal.SIGSTOP)
    signal_all(halted, signal.SIGKILL)
    until(lambda: not any(is_alive(each.pid) for each in halted))


def signal_all(processes, number):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)


@pytest.mark.slow
def test_jobs_that_died_with_the_machine_are_lost_and_the_queue_goes_on(fresh, stranger):
    site, (shim, keeper) = fresh.start(*FLAGS, policy="scheduling: {grace: 1h, retry_delay: 0s}"), stranger
    lost, retried = site.submit(gated("lost")), site.submit(gated("retried"), retries=1)
    cancelled = site.submit(["sh", "-c", "trap '' TERM; " + gated("cancelled")[2]])
    waiting = site.submit(gated("waiting"), cpu=3)
    for name in "lost", "retried", "cancelled":
        site.started(name)
    site.client.cancel(cancelled)

    cut_the_power(site)
    (site.home / "server.lock").write_text(f"process {shim} on {os.uname().nodename}\n")
    (site.home / "spool/boot").write_text("another-boot")
    for job in lost, retried, cancelled:
        forge_claim(Record(str(site.home / "spool/jobs" / job), 1), "another-boot", shim, keeper)
    site.release("retried"), site.release("waiting")

    assert "No server is running" in site.dibs("server", "stop").stderr
    assert "Started a personal server" in site.dibs("ls").stderr
    ended = [site.client.wait(job) for job in (lost, retried, cancelled, waiting)]
    assert [job["state"] for job in ended] == ["failed", "succeeded", "cancelled", "succeeded"]
    assert (ended[0]["exit_code"], ended[0]["reason"]["code"]) == (None, "lost")
    assert REBOOTED in ended[0]["reason"]["message"]
    assert [len(site.lines(f"{name}.started")) for name in ("lost", "retried", "cancelled", "waiting")] == [1, 2, 1, 1]


def test_a_pid_from_an_old_claim_is_never_signalled(best, stranger):
    shim, keeper = stranger
    forge_claim(best.record(JOB), "another-boot", shim, keeper)
    forge_claim(best.record(OTHER), BOOT_ID, shim, keeper, started=start_time(shim) - 1)

    best.stop(JOB, grace=0)
    best.stop(OTHER, grace=0)

    assert (best.exit_of(JOB).exit_code, best.exit_of(OTHER).exit_code) == (None, None)


def test_a_session_that_has_taken_the_number_of_a_dead_shim_is_left_alone(best):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", "exec 3<&0; cat <&3 & echo $!"], start_new_session=True, **pipes) as leader:
        daemon = int(leader.stdout.readline())
        leader.wait()
        forge_claim(best.record(JOB), BOOT_ID, leader.pid, daemon, started=1)

        best.stop(JOB, grace=0)

        assert (best.exit_of(JOB).exit_code, is_alive(daemon)) == (None, True)


def test_attempts_from_before_are_never_run_again_whatever_reached_the_disk(best, stranger):
    never_claimed, torn, finished, new = map(JobId, range(2, 6))
    for job in JOB, finished:
        forge_claim(best.record(job), "another-boot", *stranger)
    best.record(finished).note("exited", 3)
    best.record(torn).write("cgroups [1, {\0\0\0\0\nexited 4")  # Of 42.
    best.record(torn).note("peak", 1)
    (best.spool / "boot").write_text("another-boot")
    best.restart()

    program = Program(["sh", "-c", "echo $DIBS_JOB_ID >> ran"], str(best.directory), {})
    for job in JOB, never_claimed, torn:  # A server names all that it knows of before it first catches up.
        best.backend.obey(Order("local", job, 1, Wanted.RUN), Work("test", "ada", program, SMALL))
    for job in finished, new:
        best.run(job, *program.command)

    for lost in JOB, never_claimed, torn:
        assert (best.exit_of(lost).exit_code, best.exit_of(lost).problem) == (None, REBOOTED)
    assert (best.exit_of(finished).exit_code, best.exit_of(new).exit_code, best.text("ran")) == (3, 0, "5\n")
