"""Stopping, freezing and thawing reach every process of a job, and no others."""

import psutil
import pytest

from dibs.core.jobs.ids import JobId
from tests.backends.harness import AWAIT_GO, Harness, alive

JOB, OTHER = JobId(1), JobId(2)

UNRULY = """
(setsid sh -c 'echo $$ > detached; exec sleep 1000' &)
sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 1000' &
wait
"""


def counting(name: str) -> str:
    return f"while :; do echo >> {name}; sleep 0.01; done"


def let_time_pass(local: Harness) -> None:
    """By the clock of a job that is running."""
    local.shell(OTHER, counting("clock"))
    start = len(local.text("clock"))
    local.until(lambda: len(local.text("clock")) > start + 8)


def test_a_stop_ends_every_descendant_and_spares_other_jobs(local: Harness) -> None:
    local.shell(JOB, UNRULY)
    local.shell(OTHER, "echo $$ > bystander; exec sleep 1000")
    detached, deaf, bystander = map(local.process, ["detached", "deaf", "bystander"])

    local.stop(JOB, grace=0.2)

    report = local.exit_of(JOB)
    assert (report.exit_code, report.interrupted) == (143, True)
    assert [alive(detached), alive(deaf), alive(bystander)] == [False, False, True]


def test_no_exit_is_reported_while_a_descendant_is_using_its_grace(local: Harness) -> None:
    local.shell(JOB, UNRULY)
    detached, deaf = map(local.process, ["detached", "deaf"])

    local.stop(JOB)
    local.until(lambda: not alive(detached))
    let_time_pass(local)
    assert alive(deaf)
    assert local.exits(JOB) == []

    local.stop(JOB, grace=0)
    assert local.exit_of(JOB).interrupted
    assert not alive(deaf)


def test_a_job_is_asked_once_and_may_save_its_work(local: Harness) -> None:
    local.shell(JOB, f"trap 'echo asked >> asked' TERM; echo $$ > pid; {AWAIT_GO}; echo saved")
    local.process("pid")

    local.stop(JOB)
    local.until(lambda: local.text("asked"))
    local.stop(JOB)
    local.restart()
    local.stop(JOB)
    local.go()

    report = local.exit_of(JOB)
    assert (report.exit_code, report.interrupted, local.text("asked")) == (0, True, "asked\n")
    assert local.log(JOB).endswith(b"saved\n")


def test_a_stop_on_the_heels_of_a_launch_needs_no_grace(local: Harness) -> None:
    jobs = [JobId(1, task) for task in range(20)]
    for job in jobs:
        local.run(job, "sleep", "1000")
        local.stop(job)

    assert {local.exit_of(job).exit_code for job in jobs} == {143}


def test_an_attempt_that_is_stopped_before_its_launch_is_never_launched(best: Harness) -> None:
    best.stop(JOB)
    best.restart()
    best.shell(JOB, "echo ran > ran")

    (report,) = best.exits(JOB)
    assert (report.exit_code, report.interrupted, best.text("ran")) == (None, True, "")


def test_an_attempt_that_is_frozen_before_its_launch_starts_when_thawed(best: Harness) -> None:
    best.freeze(JOB)
    assert best.exits(JOB) == []

    best.run(JOB, "true")
    assert best.exit_of(JOB).exit_code == 0


@pytest.mark.parametrize("restart", [False, True], ids=["one server", "across a restart"])
def test_a_frozen_job_stands_still_until_thawed(local: Harness, restart: bool) -> None:
    script = f"(setsid sh -c '{counting('count')}' &); sleep 1000"
    local.shell(JOB, script)
    local.until(lambda: local.text("count"))

    local.freeze(JOB)
    let_time_pass(local)
    count = local.text("count")
    if restart:
        local.restart()
    local.freeze(JOB)
    let_time_pass(local)
    assert local.text("count") == count

    if restart:
        local.restart()
    local.shell(JOB, script)
    local.until(lambda: local.text("count") != count)


def test_a_frozen_job_is_woken_to_hear_the_stop(local: Harness) -> None:
    local.shell(JOB, f"trap 'exit 5' TERM; echo $$ > pid; {AWAIT_GO}")
    local.process("pid")

    local.freeze(JOB)
    local.stop(JOB)

    report = local.exit_of(JOB)
    assert (report.exit_code, report.interrupted) == (5, True)


def test_a_job_that_has_stopped_its_whole_process_group_is_woken_too(local: Harness) -> None:
    local.shell(JOB, "trap 'exit 5' TERM; echo $$ > pid; kill -STOP 0")
    process = local.process("pid")
    local.until(lambda: process.status() == psutil.STATUS_STOPPED)

    local.stop(JOB)

    assert local.exit_of(JOB).exit_code == 5
