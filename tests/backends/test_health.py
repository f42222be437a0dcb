"""A health command is run again and again, apart from its replica, and each result is told once."""

import json
from pathlib import Path

import pytest

from dibs.backends.contract import HealthCommand
from dibs.backends.local.launcher.spool import log_segments
from dibs.core.jobs.model import Wanted
from dibs.core.text.units import MIB
from tests.backends.harness import FOR_EVER, Harness, alive
from tests.backends.replicas import JOB, OTHER, health, idle

COUNT = "echo >> runs; run=$(wc -l < runs)"
VERDICTS = {
    "a failure in silence": ("exit 2", "it exited with status 2"),
    "the last line is quoted": ("echo one; echo two >&2; exit 1", "it exited with status 1: two"),
    "a terminal is not steered": (r"printf 'a\033[2Jb'; exit 1", "it exited with status 1: a [2Jb"),
    "a long line is cut": ("printf %0500d 0; exit 1", f"it exited with status 1: {'0' * 120}..."),
}


def test_results_come_in_order_and_once_each(local: Harness) -> None:
    local.replica(JOB, idle("main"), health=health(f"{COUNT}; exit $((run % 3))"))

    results = local.checks(JOB, 2) + local.checks(JOB, 3)

    assert results[:5] == [f"it exited with status {status}" if status else None for status in (1, 2, 0, 1, 2)]
    assert local.exits(JOB) == []


@pytest.mark.parametrize(("script", "verdict"), VERDICTS.values(), ids=VERDICTS)
def test_a_failure_says_what_was_wrong(best: Harness, script: str, verdict: str) -> None:
    best.replica(JOB, idle("main"), health=health(script, interval=FOR_EVER))

    assert best.checks(JOB, 1) == [verdict]
    assert best.log(JOB) == b""


def test_a_missing_program_is_named(best: Harness) -> None:
    best.replica(JOB, idle("main"), health=HealthCommand(["no-such-check"], FOR_EVER, FOR_EVER))

    assert "no-such-check" in best.checks(JOB, 1)[0]


def test_a_run_that_is_late_is_killed_with_all_that_it_started(local: Harness) -> None:
    script = "trap '' TERM; setsid sleep 1000 & echo $! >> children; wait"
    local.replica(JOB, idle("main"), health=health(script, timeout=0.1))
    local.until(lambda: local.text("children"))
    child = Path("/proc", local.text("children").split()[0])

    assert set(local.checks(JOB, 1)) == {"it took longer than 0.1s"}
    local.until(lambda: not child.exists())


def test_a_run_has_a_small_cgroup_and_ends_with_its_replica(local: Harness) -> None:
    local.replica(JOB, idle("main"), health=health(idle("check")))
    main, check = local.process("main"), local.process("check")
    if local.by_cgroup("memory"):
        version, _ = json.loads(local.record(JOB).read()["cgroups"])
        name = {1: "memory.limit_in_bytes", 2: "memory.max"}[version]
        (limit,) = (file for group in local.cgroups() if group.suffix == ".health" for file in group.glob(name))
        assert int(limit.read_text()) == 256 * MIB
        assert str(check.pid) in (limit.parent / "cgroup.procs").read_text().split()

    main.kill()

    assert local.exit_of(JOB).exit_code == 137
    assert not alive(check)


def test_a_talkative_command_does_not_fill_the_disk(best: Harness) -> None:
    script = f"{COUNT}; head -c 3000000 /dev/zero; [ $run -lt 3 ] || {{ {idle('check')}; }}"
    best.replica(JOB, idle("main"), health=health(script))
    best.process("check")
    directory = Path(best.record(JOB).directory)
    used = sum(end - start for start, end in log_segments(str(directory / "health.1")))

    best.stop(JOB)
    best.exit_of(JOB)

    assert 0 < used < 1.5 * MIB
    assert list(directory.glob("health*")) == []


@pytest.mark.parametrize("restarted", ["server", "launcher"])
def test_after_a_restart_no_old_result_is_told_and_checks_go_on(local: Harness, restarted: str) -> None:
    script = f"{COUNT}; case $run in 1) exit 1;; 2) {idle('check')};; esac"
    work = local.replica(JOB, idle("main"), health=health(script))
    cut_short = local.process("check")

    if restarted == "server":
        local.restart()
        local.order(JOB, Wanted.RUN, work)
    else:
        local.kill_launcher()

    assert set(local.checks(JOB, 2)) == {None}
    assert not alive(cut_short)


def test_a_frozen_replica_is_not_checked(best: Harness) -> None:
    work = best.replica(JOB, idle("main"), health=health(f"[ -e go ] || {{ {idle('check')}; }}"))
    check = best.process("check")
    best.order(JOB, Wanted.FREEZE, work)
    best.until(lambda: not alive(check))
    best.go()

    best.replica(OTHER, idle("other"), health=health("echo >> runs"))
    best.until(lambda: len(best.text("runs")) > 3)
    assert best.until(lambda: best.observe().get(JOB)).checks == ()

    best.order(JOB, Wanted.RUN, work)
    assert best.checks(JOB, 1)[0] is None
