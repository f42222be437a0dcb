"""What any running job uses can be measured, and that takes nothing from what is observed of replicas."""

import pynvml

from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from tests.backends.harness import PYTHON
from tests.backends.replicas import JOB, OTHER, burn, idle
from tests.backends.test_observing import fake_driver

SWELLS_AND_FORKS = """
import os, time
kept, passing = b"x" * (30 << 20), b"x" * (60 << 20)
while not os.path.exists("go"): time.sleep(0.02)
del passing
os.fork(); time.sleep(1000)
"""


def measure(local):
    return {each.job: use for each, use in local.loop.run_until_complete(local.backend.measure()).items()}


def test_cpu_time_and_memory_now_and_at_its_peak(local):
    local.shell(JOB, f"{burn(0.1)}; exec {PYTHON} -c '{SWELLS_AND_FORKS}'")
    local.until(lambda: (use := measure(local).get(JOB)) and use.memory > 90 * MIB)
    local.go()
    use = local.until(lambda: (use := measure(local).get(JOB)) and use.memory < 60 * MIB and use)

    assert (use.cpu_time >= 0.08, use.memory > 30 * MIB, use.peak_memory > 90 * MIB) == (True, True, True)
    assert use.gpu_active is None


def test_gpu_work_is_pinned_on_who_did_it_and_a_silent_driver_is_not_taken_for_idleness(best, monkeypatch):
    driver, half = fake_driver(monkeypatch), Amount(1000, 64 * MIB, (0, 500))
    best.replica(JOB, idle("replica"), half)
    best.shell(OTHER, idle("job"), half)
    best.until(lambda: len(measure(best)) == 2)

    driver.sample(1, best.process("replica").pid, 40)
    assert {job: use.gpu_active for job, use in measure(best).items()} == {JOB: True, OTHER: False}
    assert best.until(lambda: best.observe().get(JOB)).gpu_active

    driver.error = pynvml.NVML_ERROR_GPU_IS_LOST
    assert [use.gpu_active for use in measure(best).values()] == [None, None]


def test_a_launcher_that_is_stuck_is_not_waited_for(best):
    best.shell(JOB, idle("job"))
    best.until(lambda: measure(best))
    launcher = best.launcher()

    launcher.suspend()
    try:
        assert measure(best) == {}
    finally:
        launcher.resume()

    assert list(best.until(lambda: measure(best))) == [JOB]
