"""However servers are started on one home, one serves it."""

import re
import signal

import pytest

from tests.site import gated, is_alive

FLAGS = ("--cpu", "1", "--memory", "2Gi")


@pytest.mark.slow
def test_racing_first_commands_share_one_server(fresh):
    count = 20
    racers = [fresh.spawn("submit", "--", "sh", "-c", "echo $DIBS_JOB_ID >> ran") for _ in range(count)]
    ids, notices = zip(*(racer.communicate() for racer in racers), strict=True)

    assert [racer.returncode for racer in racers] == [0] * count, notices
    assert "".join(notices).count("Started a personal server") == 1
    for job in ids:
        fresh.client.wait(job.strip())
    assert sorted(map(int, ids)) == sorted(map(int, fresh.lines("ran"))) == list(range(1, count + 1))
    assert "already using" not in (fresh.home / "server.log").read_text()


@pytest.mark.slow
def test_of_two_servers_one_is_refused_and_the_other_is_not_harmed(fresh):
    both = [fresh.spawn("server", "run", *FLAGS) for _ in range(2)]
    (serving, winner), (refusal, loser) = sorted((server.stderr.readline(), server) for server in both)
    assert f"as process {winner.pid}" in serving
    assert re.search(rf"already using .* \((process {winner.pid} on .*|it is starting)\)", refusal)
    assert (loser.communicate()[1], loser.returncode) == ("", 1)

    job = fresh.submit(gated("job"))
    pid = fresh.started("job")
    assert "other flags" in fresh.refusal("server", "start", "--cpu", "9")
    (fresh.home / "server.lock").unlink()  # As people do, who take it for stale.
    assert "its lock file has been removed" in fresh.refusal("server", "run")

    assert is_alive(pid)
    fresh.release("job")
    assert fresh.client.wait(job)["state"] == "succeeded"
    winner.send_signal(signal.SIGTERM)
    assert ("Traceback" in winner.communicate()[1], winner.returncode) == (False, 0)
    fresh.is_left_idle = True
