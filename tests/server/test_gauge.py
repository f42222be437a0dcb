"""From measurements to what counts as held but idle."""

import pytest

from dibs.backends.contract import Measurement
from dibs.core.events import Resume, Suspend
from dibs.core.services.replicas import Lease, Replica
from dibs.core.text.units import GIB
from dibs.server.overview.gauge import Gauge, next_reading
from dibs.server.overview.idleness import idleness
from tests.core.cluster import Cluster, job, node

ALL, CPU, GPUS = (2000, GIB, 1000), (2000, 0, 0), (0, 0, 1000)

# The job's GPUs; then for each five seconds, the CPUs that it used and whether its GPUs were active.
CASES = {
    "a job that does nothing": (0, [(0, None)] * 2, ("quiet", (2000, GIB, 0))),
    "a short lull": (0, [(0, None), (1, None), (0, None)], None),
    "a little work is work": (0, [(0.06, None)] * 3, None),
    "one that has woken up": (0, [(0, None), (0, None), (1, None)], None),
    "idle GPUs beside a busy CPU": (1, [(2, False)] * 2, ("quiet_gpus", GPUS)),
    "busy GPUs keep its memory in use": (1, [(0, True)] * 2, ("quiet_cpu", CPU)),
    "GPUs that are not measured are not idle": (1, [(0, None)] * 2, ("quiet_cpu", CPU)),
    "neither is used": (1, [(0, False)] * 2, ("quiet", ALL)),
}


class Watched:
    def __init__(self, gpu):
        self.cluster = Cluster(node(gpus=["T4"]), running=[job("x", cpu=2, memory="1Gi", gpu=gpu)])
        self.job, self.gauge, self.cpu_time = self.cluster["x"], Gauge(None, None, None, None), 0
        self.measure(None)

    def measure(self, gpu_active):
        measured, last = Measurement(self.cpu_time, 1, 1, gpu_active), self.gauge.readings.get(self.job.id)
        self.gauge.readings[self.job.id] = next_reading(self.job, last, measured, self.cluster.state.now)

    def go_through(self, stretches):
        for cpus, gpu_active in stretches:
            self.cluster.wait(5)
            self.cpu_time += 5 * cpus
            self.measure(gpu_active)
        idle = idleness(self.gauge, self.job)
        return idle and (idle.code, idle.amount.total[:3])


@pytest.mark.parametrize(("gpu", "stretches", "idle"), CASES.values(), ids=CASES)
def test_what_is_idle(gpu, stretches, idle):
    assert Watched(gpu).go_through(stretches) == idle


def test_the_time_for_which_a_job_was_frozen_does_not_make_it_quiet_afterwards():
    watched, nothing = Watched(gpu=1), (0, False)
    watched.go_through([nothing] * 2)
    watched.cluster.ask(Suspend, "x")
    assert watched.go_through([nothing] * 3) == ("frozen", (0, GIB, 1000))

    watched.cluster.wait(1).ask(Resume, "x")
    assert [watched.go_through(each) for each in ([], [nothing] * 2, [nothing])] == [None, None, ("quiet", ALL)]


def test_a_replica_is_idle_only_when_its_service_finds_it_so():
    watched = Watched(gpu=0)
    watched.go_through([(0, None)] * 3)
    replica = watched.job.replica = Replica(service=1)
    assert watched.go_through([]) is None

    replica.quiet_for = 60
    assert idleness(watched.gauge, watched.job).reason.message == "It has had no task, visitor or work for 1m."
    replica.leases["task"] = Lease(30, 90)
    assert watched.go_through([]) is None
