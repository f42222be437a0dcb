"""What only some back ends can do."""

from dibs.core.jobs.model import Wanted
from dibs.core.resources import Amount, Feature
from dibs.core.text.units import MIB
from tests.clusters.conformance.features import has
from tests.clusters.conformance.harness import attempt

JOB = attempt(1)


def test_a_frozen_job_stands_still_until_thawed(site, server):
    if has(server, Feature.FREEZE):
        counting = "while :; do echo >>{}; sleep 0.02; done"
        server.run(JOB, counting.format("count"))
        server.run(attempt(2), counting.format("clock"))
        server.until(lambda: site.text("count"))

        def stands_still():
            count, clock = site.text("count"), site.text("clock")
            server.until(lambda: len(site.text("clock")) > len(clock) + 20)
            return site.text("count") == count

        server.order(JOB, Wanted.FREEZE)
        server.until(stands_still)
        frozen_at = site.text("count")
        server.order(JOB, Wanted.RUN)
        server.until(lambda: site.text("count") != frozen_at)


def test_a_job_may_use_more_memory_than_is_reserved_up_to_its_limit(server):
    if has(server, Feature.MEMORY_LIMIT):
        for size in (100, 500):
            command = ["python3", "-c", f"b'x' * ({size} << 20)"]
            server.run(attempt(size), command, amount=Amount(1000, 64 * MIB), memory_limit=256 * MIB)

        assert server.exit_of(attempt(100)).exit_code == 0
        assert server.exit_of(attempt(500)).out_of_memory


def test_a_job_runs_in_the_image_that_it_names(server):
    if has(server, Feature.IMAGE):
        server.run(JOB, "test ! -e /usr/bin/python3", image="localhost/pause:test", pull_policy="Never")

        assert server.exit_of(JOB).exit_code == 0


def test_a_job_is_given_a_share_of_a_gpu(server):
    if has(server, Feature.GPU_SHARE):
        server.run(JOB, "echo $CUDA_VISIBLE_DEVICES", amount=Amount(250, 64 * MIB, (0, 500)))

        assert server.exit_of(JOB).exit_code == 0
        assert server.log(JOB) == b"1\n"
