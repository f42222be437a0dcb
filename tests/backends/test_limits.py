"""Limits are enforced where the machine allows, admitted to where it does not, and use is measured."""

import json
from pathlib import Path

from dibs.backends.contract import Program, Work
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from dibs.core.policy.model import Listen
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.backends.harness import AWAIT_GO, PYTHON, Harness, alive

JOB, OTHER = JobId(1), JobId(2)
TIGHT = Amount(1000, 48 * MIB)
HOG = f"{PYTHON} -c 'import time; held = b\"x\" * (96 << 20); time.sleep(1000)'"


def test_the_whole_job_is_killed_when_any_part_goes_over_its_memory(local: Harness) -> None:
    local.shell(JOB, f"{HOG}; sleep 1000", TIGHT)
    local.shell(OTHER, "kill -KILL $$", TIGHT)

    assert (local.exit_of(JOB).exit_code, local.exit_of(JOB).out_of_memory) == (137, True)
    assert (local.exit_of(OTHER).exit_code, local.exit_of(OTHER).out_of_memory) == (137, False)


def test_a_replica_that_listens_loses_only_the_process_that_went_over(local: Harness) -> None:
    local.replica(JOB, f"{HOG}; echo $? > status; {AWAIT_GO}; exit 3", TIGHT, listen=Listen.SOCKET)
    assert local.until(lambda: local.text("status")) == "137\n"
    local.until(lambda: "oom" in local.record(JOB).read())

    local.go()

    assert (local.exit_of(JOB).exit_code, local.exit_of(JOB).out_of_memory) == (3, False)


def test_the_memory_limit_holds_after_a_restart(local: Harness) -> None:
    script = f"echo $$ > pid; {AWAIT_GO}; exec {HOG}"
    local.shell(JOB, script, TIGHT)
    process = local.process("pid")
    local.restart()
    local.shell(JOB, script, TIGHT)
    local.go()

    assert local.exit_of(JOB).out_of_memory
    assert not alive(process)


def test_pages_that_workers_share_count_once(local: Harness) -> None:
    workers = "import os, time; held = b'x' * (20 << 20); os.fork(); os.fork(); print(flush=True); time.sleep(1000)"
    local.run(JOB, PYTHON, "-c", workers, amount=TIGHT)
    local.until(lambda: local.log(JOB) == b"\n" * 4 and int(local.record(JOB).read().get("peak", 0)) > 20 * MIB)

    local.stop(JOB)

    assert (local.exit_of(JOB).exit_code, local.exit_of(JOB).out_of_memory) == (143, False)


def test_cpu_time_and_peak_memory_are_measured(local: Harness) -> None:
    work = "import time\nheld = b'x' * (64 << 20)\ndel held\nwhile time.process_time() < 0.2: pass"
    local.run(JOB, PYTHON, "-c", work)

    report = local.exit_of(JOB)
    assert report.cpu_time >= 0.2
    assert 64 * MIB <= report.peak_memory < 96 * MIB


def test_peak_memory_leaves_out_page_cache_and_the_launcher(local: Harness) -> None:
    with (local.directory / "sparse").open("wb") as file:
        file.truncate(32 * MIB)
    local.shell(JOB, "cat sparse > /dev/null")

    assert (local.exit_of(JOB).peak_memory or 0) < 6 * MIB


def test_cpu_is_limited_or_said_not_to_be(local: Harness) -> None:
    local.shell(JOB, "echo $$ > pid; exec sleep 1000", Amount(250, 64 * MIB))
    pid = local.process("pid").pid
    admitted = any("CPU limits are not enforced" in gap for gap in local.backend.facts("any").not_enforced)

    assert admitted != local.by_cgroup("cpu")
    if not admitted:
        version, paths = json.loads(local.record(JOB).read()["cgroups"])
        cgroup = Path(paths["cpu"])
        assert (cgroup / {1: "cpu.cfs_quota_us", 2: "cpu.max"}[version]).read_text().split()[0] == "25000"
        assert (cgroup / "cgroup.procs").read_text().split() == [str(pid)]


def test_a_job_may_pass_its_reservation_but_not_its_limit(local: Harness) -> None:
    script = f"{PYTHON} -c 'held = b\"x\" * (48 << 20)'; echo $$ > pid; {AWAIT_GO}; exec {HOG}"
    program = Program(["sh", "-c", script], str(local.directory), {})
    local.order(JOB, Wanted.RUN, Work("burst", "ada", program, Amount(250, 16 * MIB), 2000, 80 * MIB))
    local.process("pid")
    version, paths = json.loads(local.record(JOB).read()["cgroups"])
    expected = {
        1: {"cpu.cfs_quota_us": 200_000, "cpu.shares": 256},  # Recent kernels ignore the soft limit.
        2: {"cpu.max": 200_000, "cpu.weight": 25, "memory.low": 16 * MIB},
    }
    for name, value in expected.get(version, {}).items():
        if directory := paths.get(name.partition(".")[0]):
            assert int(Path(directory, name).read_text().split()[0]) == value
    assert "oom" not in local.record(JOB).read()

    local.go()

    assert local.exit_of(JOB).out_of_memory


def test_the_least_and_the_most_that_can_be_asked_for_can_be_set(best: Harness) -> None:
    best.shell(JOB, "exec sleep 1000", Amount(1, 4 * MIB))
    best.run(OTHER, "true", amount=Amount(1_000_000_000, 2**50))

    assert best.exit_of(OTHER).exit_code == 0
    assert best.exits(JOB) == []


def test_without_cgroups_the_node_says_what_is_not_enforced(local: Harness) -> None:
    gaps = " ".join(local.backend.facts("any").not_enforced)

    assert ("Memory is only checked" in gaps) != local.by_cgroup("memory")
    assert ("SIGSTOP" in gaps) != local.by_cgroup("processes")
    assert local.use_cgroups or not any(map(local.by_cgroup, ["cpu", "memory", "processes"]))


def test_cgroups_that_a_job_makes_inside_its_own_are_removed_with_it(best: Harness) -> None:
    best.shell(JOB, "echo $$ > pid; exec sleep 1000")
    process = best.process("pid")
    _, paths = json.loads(best.record(JOB).read()["cgroups"])
    for path in set(paths.values()):
        Path(path, "inner").mkdir()
        Path(path, "inner/cgroup.procs").write_text(str(process.pid))

    best.stop(JOB)

    assert best.exit_of(JOB).exit_code == 143
    assert [path for path in paths.values() if Path(path).exists()] == []
