"""Work outlives the server and the launcher, and no attempt is launched twice."""

import json

import pytest

from dibs.backends.contract import Program, Work
from dibs.backends.local.launcher.spool import BOOT_ID, uptime
from dibs.core.events import NodeLost, NodeSeen, Order
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from tests.backends.harness import AWAIT_GO, SMALL, Harness, alive

JOB, OTHER = JobId(1), JobId(2)


def test_repeated_orders_launch_nothing_twice_and_results_are_kept(local: Harness) -> None:
    endings = {JobId(1): "exit 0", JobId(2): "exit 1", JobId(3): f"{AWAIT_GO}; exit 3"}

    def order_all() -> None:
        for job, ending in endings.items():
            local.shell(job, f"echo started >> {job}; {ending}")

    order_all()
    before = [local.exit_of(JobId(1)), local.exit_of(JobId(2))]
    order_all()
    local.kill_launcher()
    order_all()
    local.restart()
    order_all()
    after = local.exits(JobId(1)) + local.exits(JobId(2))
    local.go()

    assert [(report.exit_code, report.cpu_time) for report in after] == [
        (0, before[0].cpu_time),
        (1, before[1].cpu_time),
    ]
    assert local.exit_of(JobId(3)).exit_code == 3
    assert [local.text(str(job)) for job in endings] == ["started\n"] * 3


def test_orders_that_arrive_together_are_carried_out_in_order(best: Harness) -> None:
    program = Program(
        ["sh", "-c", "echo $DIBS_JOB_ID >> ran; [ $DIBS_JOB_ID = 1 ] || sleep 1000"], str(best.directory), {}
    )
    launcher = best.launcher()
    launcher.suspend()
    for job in JOB, JOB, OTHER:
        best.backend.obey(Order("local", job, 1, Wanted.RUN), Work("test", "ada", program, SMALL))
    best.backend.obey(Order("local", OTHER, 1, Wanted.STOP), None)
    launcher.resume()

    assert best.exit_of(JOB).exit_code == 0
    assert best.text("ran").split().count("1") == 1
    assert (best.exit_of(OTHER).interrupted, best.exit_of(OTHER).problem) == (True, None)


def test_a_killed_launcher_is_replaced_and_the_true_status_is_kept(local: Harness) -> None:
    local.shell(JOB, f"echo before; {AWAIT_GO}; echo after; exit 9")
    local.until(lambda: local.log(JOB))

    local.kill_launcher()
    assert [type(report) for report in local.reports] == [NodeSeen, NodeLost, NodeSeen]
    local.go()

    assert local.exit_of(JOB).exit_code == 9
    assert local.log(JOB) == b"before\nafter\n"


def test_orders_given_while_the_launcher_is_dead_are_carried_out(best: Harness) -> None:
    best.launcher().kill()
    best.run(JOB, "true")

    assert best.exit_of(JOB).exit_code == 0


def test_a_job_that_ends_with_no_server_is_cleared_up_and_reported_as_it_was(local: Harness) -> None:
    busy = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    local.shell(JOB, f"setsid sleep 1000 & echo $! > daemon; {AWAIT_GO}; {busy}; echo bye; exit 4")
    daemon, shim = local.process("daemon"), local.shim(JOB)
    local.close()
    before = uptime()
    local.go()
    local.until(lambda: not alive(shim))
    assert not alive(daemon)

    local.open()
    local.stop(JOB)

    (report,) = local.exits(JOB)
    assert (report.exit_code, report.interrupted, local.log(JOB)) == (4, False, b"bye\n")
    assert 0 < report.ago < uptime() - before
    assert report.cpu_time > 0


@pytest.mark.parametrize("watched", [True, False], ids=["with the server up", "with it down"])
def test_a_job_whose_shim_is_killed_is_ended_and_never_taken_for_a_success(local: Harness, watched: bool) -> None:
    local.shell(JOB, "setsid sleep 1000 & echo $! > child; wait")
    child, shim = local.process("child"), local.shim(JOB)

    if watched:
        shim.kill()
    else:
        local.close()
        shim.kill()
        local.until(lambda: not alive(shim))
        local.open()
        local.freeze(JOB)

    report = local.exit_of(JOB)
    assert (report.exit_code, report.problem) == (None, "the shell that watched over it was killed")
    assert not alive(child)


def test_cgroups_made_for_an_attempt_that_was_never_forked_are_removed(best: Harness) -> None:
    leftover = best.directory / "cgroup"
    leftover.mkdir()
    best.record(JOB).note("cgroups", json.dumps([1, {"cpu": str(leftover)}]))

    best.stop(JOB)

    assert not leftover.exists()


def test_the_cgroups_of_an_attempt_that_nobody_asks_after_are_removed(best: Harness) -> None:
    for job in JOB, OTHER:
        best.shell(job, f"echo $$ > {job}; exec sleep 1000")
    forgotten, shim, spared = best.process(str(JOB)), best.shim(JOB), best.process(str(OTHER))
    best.close()
    shim.kill()
    forgotten.kill()
    best.until(lambda: not alive(forgotten))
    others = {path for path in best.cgroups() if path.name.endswith(f"-{OTHER}.1")}

    best.open()
    best.freeze(OTHER)
    assert (others <= set(best.cgroups()), alive(spared)) == (True, True)

    best.stop(OTHER, grace=0)  # Under systemd they are in the earlier launcher's scope, which goes with its last job.
    best.until(lambda: best.cgroups() == [])


def test_a_shim_with_no_launcher_removes_its_own_cgroups(best: Harness) -> None:
    best.shell(JOB, AWAIT_GO)
    shim = best.shim(JOB)
    best.close()
    best.go()
    best.until(lambda: not alive(shim))

    assert best.cgroups() == []


@pytest.mark.parametrize("line", ["claimed BOOT", "claimed BOOT 1 1\nexited x", "result {", "cgroups 7\nclaimed old"])
def test_a_damaged_record_costs_only_its_own_attempt(best: Harness, line: str) -> None:
    best.record(JOB).write(line.replace("BOOT", BOOT_ID) + "\n")

    for job in JOB, OTHER:
        best.shell(job, "echo $DIBS_JOB_ID >> ran")

    assert best.exit_of(JOB).problem == "its record in the spool, jobs/1/attempt.1, is damaged"
    assert (best.exit_of(OTHER).exit_code, best.text("ran")) == (0, "2\n")


def test_a_renamed_machine_keeps_its_node(best: Harness) -> None:
    (best.spool / "node").write_text("old-name")
    best.restart()

    assert [report.node.name for report in best.reports] == ["old-name"]


def test_a_launcher_with_nothing_to_watch_sleeps_without_a_timer(best: Harness) -> None:
    best.run(JOB, "true")
    best.exit_of(JOB)
    launcher = best.launcher()

    def sleeps_through_a_patrol() -> bool:
        wakings, start = launcher.num_ctx_switches(), uptime()
        best.until(lambda: uptime() > start + 0.6)
        return launcher.num_ctx_switches() == wakings

    best.until(sleeps_through_a_patrol)


def test_a_launcher_killed_in_the_midst_of_launching_starts_each_attempt_once(local: Harness) -> None:
    jobs = [JobId(1, task) for task in range(40)]
    program = Program(["sh", "-c", "echo $DIBS_TASK_ID >> ran; exit $DIBS_TASK_ID"], str(local.directory), {})
    for job in jobs:
        local.backend.obey(Order("local", job, 1, Wanted.RUN), Work("test", "ada", program, SMALL))

    for started in (1, 10, 20):
        local.until(lambda started=started: len(local.text("ran").split()) >= started)
        local.kill_launcher()

    assert [local.exit_of(job).exit_code for job in jobs] == list(range(40))
    assert sorted(map(int, local.text("ran").split())) == list(range(40))
