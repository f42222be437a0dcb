"""The kernel really does hold a job to its limits. The other tests would settle for polling; these do not."""

import json
import os
from pathlib import Path

import psutil

from dibs.backends.contract import Program, Work
from dibs.backends.local.launcher.files import read_counters
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.backends.harness import AWAIT_GO, PYTHON, alive
from tests.backends.replicas import JOB, burn, idle
from tests.backends.test_limits import HOG, OTHER, TIGHT


def cgroup_of(local, job=JOB):
    version, paths = json.loads(local.until(lambda: local.record(job).read().get("cgroups")))
    assert (version, sorted(paths)) == (2, ["cpu", "freezer", "memory"])
    return Path(paths["memory"])


def test_a_login_gets_a_delegated_scope_which_goes_with_its_last_job(best):
    best.shell(JOB, idle("pid"))
    process, scope = best.process("pid"), cgroup_of(best).parent

    assert "/session-" in Path("/proc/self/cgroup").read_text()
    assert scope.match("run-*.scope")
    assert ("user@1000.service" in scope.parts) == (os.geteuid() != 0)
    assert (scope / "pids.max").read_text() == "max\n"
    assert best.backend.facts("any").enforcement["processes"] == "cgroup v2"

    best.restart()
    assert alive(process)
    best.stop(JOB)
    best.exit_of(JOB)
    best.until(lambda: not scope.exists())


def test_a_busy_job_is_throttled_and_its_cpu_time_is_counted(best):
    best.shell(JOB, f"{burn(0.2)}; {idle('pid')}", Amount(100, 64 * MIB))
    best.process("pid")

    counted = read_counters(f"{cgroup_of(best)}/cpu.stat", "nr_throttled", "usage_usec")
    assert counted["nr_throttled"] >= 10
    (use,) = best.until(lambda: best.loop.run_until_complete(best.backend.measure())).values()
    assert 0.2 <= counted["usage_usec"] / 1e6 <= use.cpu_time


def test_with_swap_to_spare_and_no_server_the_kernel_kills_the_whole_job_and_the_cause_is_kept(best):
    assert psutil.swap_memory().free > 128 * MIB
    best.shell(JOB, f"setsid sleep 1000 & echo $! > child; {AWAIT_GO}; {HOG}; sleep 1000", TIGHT)
    child, cgroup = best.process("child"), cgroup_of(best)
    best.close()

    best.go()
    best.until(lambda: not cgroup.exists())
    best.open()
    best.stop(JOB)

    assert (best.exit_of(JOB).exit_code, best.exit_of(JOB).out_of_memory, alive(child)) == (137, True, False)


def test_a_job_that_is_killed_below_its_own_limit_is_not_told_that_it_went_over(best):
    best.shell(JOB, f"echo $$ > pid; {AWAIT_GO}; {HOG}")
    best.process("pid")
    (cgroup_of(best).parent / "memory.max").write_text("64M")

    best.go()

    report = best.exit_of(JOB)
    assert (report.exit_code, report.out_of_memory, report.trouble.code) == (137, False, "node_out_of_memory")


def test_a_busy_cpu_is_shared_in_proportion_to_reservations(best):
    program = Program(["taskset", "-c", "0", "sh", "-c", "while :; do :; done"], str(best.directory), {})
    for job, reserved in {JOB: 250, OTHER: 750}.items():
        best.order(job, Wanted.RUN, Work("busy", "ada", program, Amount(reserved, 64 * MIB), 1000))

    def used():
        return [read_counters(f"{cgroup_of(best, job)}/cpu.stat", "usage_usec")["usage_usec"] for job in (JOB, OTHER)]

    best.until(lambda: min(used()) > 20_000)
    before = used()
    best.until(lambda: sum(used()) > sum(before) + 500_000)

    less, more = (now - then for now, then in zip(used(), before, strict=True))
    assert 2 < more / less < 4.5


def test_a_job_that_forks_without_pause_is_frozen_and_needs_no_grace_to_stop(best):
    best.run(
        JOB, PYTHON, "-uc", "import os, time\nwhile True: os.fork() or (print(), time.sleep(1000)); time.sleep(0.01)"
    )
    best.until(lambda: len(best.log(JOB)) > 3)
    cgroup = cgroup_of(best)

    best.freeze(JOB)
    best.until(lambda: "frozen 1" in (cgroup / "cgroup.events").read_text())
    best.stop(JOB)

    assert (best.exit_of(JOB).exit_code, cgroup.exists()) == (143, False)
