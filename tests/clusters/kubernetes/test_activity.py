"""Telling a replica that computes from one that does not, by a counter that is seldom refreshed."""

from time import monotonic

from dibs.backends.kubernetes.attempts.observing import STALE_AFTER, CpuMeter
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from dibs.server.services.monitor import COMPUTING
from tests.clusters.conformance.harness import attempt

BUSY, IDLE = attempt(1, 0), attempt(1, 1)


def test_the_charts_account_can_tell_a_busy_replica_from_an_idle_one(server):
    server.run(BUSY, "while :; do :; done", is_replica=True, amount=Amount(300, 32 * MIB))
    server.run(IDLE, "exec sleep 1000", is_replica=True)

    def rate_of(replica):
        def total():
            return server.observations(replica, lambda seen: seen[-1].cpu_time is not None)[-1].cpu_time

        before, began = total(), monotonic()
        server.until(lambda: monotonic() > began + 0.2)
        return (total() - before) / (monotonic() - began)

    assert rate_of(BUSY) > COMPUTING > rate_of(IDLE)


def test_a_total_grows_between_refreshes_and_is_unknown_without_them():
    meter = CpuMeter()
    meter.sample(used=5, stamp=100, now=0)
    assert meter.read(14) is None

    meter.sample(used=12.5, stamp=115, now=15)
    meter.sample(used=12.5, stamp=115, now=16)
    assert [meter.read(now) for now in (16, 17, 18)] == [1, 1.5, 2]

    meter.sample(used=12.5, stamp=130, now=30)
    assert [meter.read(now) for now in (31, 32, 31 + STALE_AFTER)] == [2, 2, None]
