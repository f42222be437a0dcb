"""A replica's processes have their own shares and logs, and end with the main one."""

import json
from pathlib import Path

import psutil
import pytest

from dibs.backends.contract import Program, Sidecar, Work
from dibs.backends.local.launcher.spool import Record
from dibs.core.events import Order
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.backends.harness import AWAIT_GO, FOR_EVER, PYTHON, SMALL, Harness, alive
from tests.backends.replicas import JOB, health, idle, sidecar

ENDINGS = {
    "exit 3": "Its side-car a exited with status 3.",
    "exit 0": "Its side-car a exited with status 0.",
    f"exec {PYTHON} -c 'import time; held = b\"x\" * (64 << 20); time.sleep(1000)'": (
        "Its side-car a went over its memory limit."
    ),
}
REFUSED = {
    "a path for a name": (sidecar("../../a", "touch ran"), "cannot be the name of a side-car"),
    "a name that is too long": (sidecar("a" * 41, "touch ran"), "cannot be the name of a side-car"),
    "no name": (sidecar("", "touch ran"), "cannot be the name of a side-car"),
    "no command": (Sidecar("a", [], 250, 48 * MIB), "its side-car a has no command"),
    "no memory of its own": (sidecar("a", "touch ran", memory=0), "need some CPU and memory"),
    "all of the CPU": (sidecar("a", "touch ran", cpu=SMALL.cpu), "need some CPU and memory"),
}


def start_trio(local: Harness, **scripts: str) -> tuple[Work, list[psutil.Process]]:
    """Each runs its script once told to go, or else idles."""
    full = {name: idle(name) for name in ("main", "a", "b")}
    full |= {name: f"echo $$ > {name}; {AWAIT_GO}; {script}" for name, script in scripts.items()}
    work = local.replica(JOB, full["main"], sidecars=[sidecar("a", full["a"]), sidecar("b", full["b"])])
    return work, [local.process(name) for name in full]


def test_each_process_has_its_own_share_and_log(local: Harness) -> None:
    script = 'echo "$DIBS_CPU $((DIBS_MEMORY >> 20)) [$CUDA_VISIBLE_DEVICES]"; exec sleep 1000'
    local.replica(JOB, script, Amount(1000, 256 * MIB, (0, 1000)), sidecars=[sidecar("log-1", script)])

    assert local.until(lambda: local.log(JOB)) == b"0.75 208 [1]\n"
    assert local.until(lambda: local.log(JOB, "log-1")) == b"0.25 48 []\n"
    assert [local.log(JOB, name) for name in ("unknown", "log-1/..")] == [b"", b""]
    if local.by_cgroup("cpu"):
        records = [local.record(JOB), Record(f"{local.record(JOB).directory}/sidecar.log-1", 1)]
        groups = [json.loads(record.read()["cgroups"]) for record in records]
        quotas = [Path(paths["cpu"], {1: "cpu.cfs_quota_us", 2: "cpu.max"}[version]) for version, paths in groups]
        assert [quota.read_text().split()[0] for quota in quotas] == ["75000", "25000"]


def how_it_is_broken(local: Harness) -> str:
    def look() -> str | None:
        return next((each.broken for each in local.loop.run_until_complete(local.backend.observe()).values()), None)

    return local.until(look)


@pytest.mark.parametrize("status", [0, 7])
def test_when_the_main_process_ends_all_do_and_it_is_reported_once(local: Harness, status: int) -> None:
    _, processes = start_trio(local, main=f"exit {status}")

    local.go()

    report = local.exit_of(JOB)
    assert not any(map(alive, processes))
    assert (report.exit_code, report.problem, report.interrupted, report.out_of_memory) == (status, None, False, False)
    local.loop.run_until_complete(local.backend.catch_up())
    assert local.exits(JOB) == [report]


@pytest.mark.parametrize(("script", "told"), ENDINGS.items(), ids=ENDINGS.values())
def test_the_end_of_a_side_car_is_told_and_harms_no_other_process(local: Harness, script: str, told: str) -> None:
    _, (main, _, b) = start_trio(local, a=script)

    local.go()

    assert how_it_is_broken(local) == told
    assert (alive(main), alive(b), local.exits(JOB)) == (True, True, [])


def test_a_stop_gives_every_process_its_grace(local: Harness) -> None:
    slow = f"trap '{AWAIT_GO}; echo saved; exit' TERM; echo $$ > a; while :; do sleep 0.02; done 2> /dev/null"
    work = local.replica(JOB, idle("main"), sidecars=[sidecar("a", slow)])
    main, _ = local.process("main"), local.process("a")

    local.order(JOB, Wanted.STOP, work, grace=FOR_EVER)
    local.until(lambda: not alive(main))
    assert local.exits(JOB) == []
    local.go()

    report = local.exit_of(JOB)
    assert (report.exit_code, report.interrupted, report.problem, local.log(JOB, "a")) == (143, True, None, b"saved\n")


def test_side_cars_are_frozen_and_thawed_with_the_main_process(local: Harness) -> None:
    work, processes = start_trio(local)

    def frozen(process: psutil.Process) -> bool:
        for directory in local.cgroups():
            if str(process.pid) in (directory / "cgroup.procs").read_text().split():
                for state in (*directory.glob("freezer.state"), *directory.glob("cgroup.freeze")):
                    return state.read_text().strip() in ("FROZEN", "1")
        return process.status() == psutil.STATUS_STOPPED

    local.order(JOB, Wanted.FREEZE, work)
    local.until(lambda: all(map(frozen, processes)))
    local.order(JOB, Wanted.RUN, work)

    assert not any(map(frozen, processes))


@pytest.mark.parametrize(("bad", "why"), REFUSED.values(), ids=REFUSED)
def test_nothing_runs_if_a_side_car_cannot(best: Harness, bad: Sidecar, why: str) -> None:
    best.replica(JOB, "touch ran", sidecars=[bad])

    assert why in best.exit_of(JOB).problem
    assert not (best.directory / "ran").exists()


def test_a_replica_that_is_stopped_first_is_never_launched(best: Harness) -> None:
    program = Program(["touch", "ran"], str(best.directory), {})
    work = Work("test", "ada", program, SMALL, is_replica=True, sidecars=[sidecar("a", "touch ran")])

    best.order(JOB, Wanted.STOP, work)
    best.order(JOB, Wanted.RUN, work)

    assert [report.problem for report in best.exits(JOB)] == ["it was stopped before it had started"] * 2
    assert not (best.directory / "ran").exists()


def test_a_side_car_that_ends_with_no_server_is_told_to_each_that_follows(local: Harness) -> None:
    work, (main, a, b) = start_trio(local, a="exit 3")
    local.kill_launcher()
    local.close()
    local.go()
    local.until(lambda: not alive(a))
    assert alive(main)

    for _ in range(2):
        local.open()
        local.order(JOB, Wanted.RUN, work)
        assert how_it_is_broken(local) == "Its side-car a exited with status 3."
        assert (alive(main), alive(b)) == (True, True)
        local.close()
    local.open()
    local.order(JOB, Wanted.STOP, work, grace=FOR_EVER)
    assert local.exit_of(JOB).exit_code == 143


def test_a_launcher_killed_in_the_midst_of_launching_starts_each_process_once(local: Harness) -> None:
    def script(name: str) -> str:
        return f"echo $DIBS_JOB_ID {name} >> ran; exec sleep 1000"

    jobs = [JobId(number) for number in range(1, 9)]
    program = Program(["sh", "-c", script("main")], str(local.directory), {})
    work = Work("test", "ada", program, SMALL, is_replica=True, sidecars=[sidecar(name, script(name)) for name in "ab"])
    try:
        for job in jobs:
            local.backend.obey(Order("local", job, 1, Wanted.RUN), work)
        for started in (1, 8):
            local.until(lambda started=started: len(local.text("ran").splitlines()) >= started)
            local.kill_launcher()
        local.until(lambda: len(local.text("ran").splitlines()) >= 24)
    finally:
        for job in jobs:
            local.order(job, Wanted.STOP, work, grace=FOR_EVER)

    assert [local.exit_of(job).exit_code for job in jobs] == [143] * 8
    assert sorted(local.text("ran").splitlines()) == [f"{job} {name}" for job in jobs for name in ("a", "b", "main")]


def test_secrets_reach_every_process_and_no_command_line(best: Harness) -> None:
    secrets = {"DIBS_REPLICA_TOKEN": "swordfish-1", "DIBS_SECRET": "swordfish-2"}
    parts = {"sidecars": [sidecar("a", idle("a"))], "health": health(idle("check"))}
    best.replica(JOB, idle("main"), environment=secrets, **parts)
    processes = [best.process(name) for name in ("main", "a", "check")]
    best.until(lambda: all(process.cmdline() == ["sleep", "1000"] for process in processes))

    assert all(secrets.items() <= process.environ().items() for process in processes)
    assert "swordfish" not in str([each.cmdline() for each in (best.launcher(), *best.launcher().children(True))])
