"""What a replica has been doing can be seen, and asking never holds the server up."""

import os
import threading
from types import SimpleNamespace

import pynvml
import pytest

from dibs.backends.local.gpu_activity import GpuActivity, Holder
from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.backends.harness import AWAIT_GO, FOR_EVER, PATIENCE, Harness
from tests.backends.replicas import JOB, OTHER, burn, health, idle, sidecar

US, PARENT, NOBODY = os.getpid(), os.getppid(), 2**22 + 1  # No process has that last pid.
HALVES = [Holder((500,), frozenset({US})), Holder((500,), frozenset({PARENT}))]
WHOLES = [Holder((1000,), frozenset()), Holder((0, 1000), frozenset())]
ACTIVITY = {
    "no samples are no work": (HALVES, [], [False, False]),
    "holding a device is not using it": (HALVES, [(US, 0)], [False, False]),
    "work on a shared device is its process's": (HALVES, [(US, 40)], [True, False]),
    "work by a process that cannot be found may be anyone's": (HALVES, [(NOBODY, 40)], [True, True]),
    "any work on a whole device is its holder's": (WHOLES, [(US, 40)], [True, False]),
}


class Driver:
    def __init__(self) -> None:
        self.samples: dict[int, list[SimpleNamespace]] = {0: [], 1: []}
        self.error: int | None = None
        self.awake = threading.Event()
        self.awake.set()

    def sample(self, device: int, pid: int, use: int) -> None:
        stamp = len(self.samples[device]) + 1
        sample = SimpleNamespace(pid=pid, timeStamp=stamp, smUtil=use, memUtil=0, encUtil=0, decUtil=0)
        self.samples[device].append(sample)

    def by_process(self, device: int, since: int) -> list[SimpleNamespace]:
        self.awake.wait(PATIENCE)
        if self.error or not self.samples[device][since:]:
            raise pynvml.NVMLError(self.error or pynvml.NVML_ERROR_NOT_FOUND)
        return self.samples[device][since:]

    def in_all(self, device: int) -> SimpleNamespace:
        if self.error == pynvml.NVML_ERROR_GPU_IS_LOST:
            raise pynvml.NVMLError(self.error)
        return SimpleNamespace(gpu=sum(sample.smUtil for sample in self.samples[device]))


@pytest.fixture
def driver(best: Harness, monkeypatch: pytest.MonkeyPatch) -> Driver:
    """Put in place once the back end has looked for real devices, and gone before it looks again."""
    return fake_driver(monkeypatch)


def fake_driver(monkeypatch: pytest.MonkeyPatch) -> Driver:
    driver = Driver()
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: index)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetProcessUtilization", driver.by_process)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", driver.in_all)
    return driver


def cpu_time(local: Harness) -> float:
    return local.until(lambda: local.observe().get(JOB)).cpu_time


def test_cpu_time_is_that_of_the_main_process_tree_and_outlives_a_restart(local: Harness) -> None:
    main = f"until [ -e a -a -e check ]; do sleep 0.1; done; {AWAIT_GO}; {burn(0.25)}; {idle('main')}"
    others = {
        "sidecars": [sidecar("a", f"{burn(0.2)}; {idle('a')}", cpu=1000)],
        "health": health(f"{burn(0.2)}; {idle('check')}"),
    }
    work = local.replica(JOB, main, Amount(2000, 256 * MIB), **others)
    local.process("a"), local.process("check")
    assert cpu_time(local) < 0.18

    local.go()
    local.process("main")
    assert cpu_time(local) > 0.2

    local.restart()
    local.order(JOB, Wanted.RUN, work)
    assert cpu_time(local) > 0.2


def test_only_replicas_that_are_running_are_observed(best: Harness) -> None:
    best.shell(OTHER, idle("job"))
    best.replica(JOB, idle("main"))
    best.process("job"), best.process("main")
    assert list(best.until(best.observe)) == [JOB]

    best.stop(JOB)
    best.exit_of(JOB)

    assert best.observe() == {}


def test_a_launcher_that_is_stuck_or_dead_is_not_waited_for(best: Harness) -> None:
    best.replica(JOB, idle("main"), health=health("true", interval=FOR_EVER))
    best.checks(JOB, 1)
    launcher = best.launcher()

    launcher.suspend()
    try:
        assert best.observe() == {}
    finally:
        launcher.kill()

    assert list(best.until(best.observe)) == [JOB]


@pytest.mark.parametrize(("holders", "samples", "active"), ACTIVITY.values(), ids=ACTIVITY)
def test_gpu_work_is_pinned_on_who_did_it_and_told_once(monkeypatch, holders, samples, active) -> None:
    driver, gpus = fake_driver(monkeypatch), GpuActivity()
    for pid, use in samples:
        driver.sample(0, pid, use)

    assert [gpus.look(holders), gpus.look(holders)] == [active, [False, False]]


@pytest.mark.parametrize(
    ("error", "active"),
    [(pynvml.NVML_ERROR_NOT_SUPPORTED, True), (pynvml.NVML_ERROR_GPU_IS_LOST, False)],
    ids=["for the device as a whole", "not at all"],
)
def test_a_driver_may_answer(monkeypatch, error: int, active: bool) -> None:
    driver = fake_driver(monkeypatch)
    driver.error = error
    driver.sample(0, US, 40)

    assert GpuActivity().look(HALVES) == [active, active]


def test_replicas_that_share_a_gpu_are_told_apart_and_a_stuck_driver_is_not_waited_for(best, driver) -> None:
    for job in (JOB, OTHER):
        best.replica(job, idle(str(job)), Amount(1000, 64 * MIB, (0, 500)))
    pid, _ = best.process(str(JOB)).pid, best.process(str(OTHER))
    best.until(lambda: len(best.observe()) == 2)
    driver.awake.clear()
    driver.sample(1, pid, 40)

    assert not any(seen.gpu_active for seen in best.until(best.observe).values())
    driver.awake.set()

    assert best.until(lambda: [job for job, seen in best.observe().items() if seen.gpu_active]) == [JOB]
    assert not best.until(best.observe)[JOB].gpu_active
