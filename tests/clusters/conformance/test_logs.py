"""What a job prints."""

from dibs.core.jobs.model import Wanted
from dibs.core.text.units import KIB
from tests.clusters.conformance.harness import AWAIT_GO, attempt

JOB = attempt(1)


def burst(server):
    """containerd drops what is still in a container's pipe when it exits."""
    return "seq 20000; sleep 2" if server.site.engine.name == "kubernetes" else "seq 20000"


def test_output_and_errors_are_one_log_in_order_and_whole_when_the_exit_is_reported(server):
    server.run(JOB, "for n in $(seq 300); do echo out $n; echo err $n >&2; done; printf 'no newline'")
    server.run(attempt(2), burst(server))

    server.exit_of(JOB)
    assert server.log(JOB).decode() == "".join(f"out {n}\nerr {n}\n" for n in range(1, 301)) + "no newline"
    server.exit_of(attempt(2))
    assert server.log(attempt(2)).decode() == "".join(f"{n}\n" for n in range(1, 20_001))

    def read(offset, most):
        return tuple(server.do(server.backend.read_log, JOB, offset, most))

    assert read(6, 5) == (b"err 1", 11, True)
    assert read(-7, 100) == (b"newline", len(server.log(JOB)), False)
    assert server.log(attempt(3)) == b""


def test_a_log_is_followed_live_and_carries_on_across_a_restart_with_no_loss_or_repeat(site, server):
    server.run(JOB, f"seq 1 500; {AWAIT_GO}; seq 501 1000; echo done >printed; until [ -e end ]; do sleep 0.1; done")
    server.printed(JOB, "500\n")
    server.close()
    site.go()
    server.until(lambda: site.text("printed"))

    server = server.restarted()
    server.order(JOB, Wanted.RUN)
    (site.directory / "end").touch()
    server.exit_of(JOB)

    expected = "".join(f"{n}\n" for n in range(1, 1001))
    assert server.log(JOB).decode() == expected
    assert server.restarted().log(JOB).decode() == expected


def test_past_its_cap_a_log_keeps_its_start_and_its_end(site):
    server = site.server(policy=site.policy("logs: {max_size: 64Ki}\n"))
    server.run(JOB, burst(server))
    server.exit_of(JOB)

    chunk = server.do(server.backend.read_log, JOB, 0, 10_000 * KIB)
    assert chunk.data.startswith(b"1\n2\n3\n")
    assert chunk.data.endswith(b"19999\n20000\n")
    assert b"of output was dropped here" in chunk.data
    assert len(chunk.data) < 80 * KIB  # It is dropped an eighth at a time.
    assert chunk.next_offset == sum(len(f"{n}\n") for n in range(1, 20_001))
