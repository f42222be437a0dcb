"""Orders are repeated, and servers restart."""

from dibs.core.jobs.model import Wanted
from tests.clusters.conformance.harness import AWAIT_GO, attempt

JOB = attempt(1)


def test_an_attempt_runs_once_however_often_it_is_ordered_and_its_end_is_reported_again(site, server):
    server.run(JOB, f"echo ran >>runs; {AWAIT_GO}; exit 4")
    server.send(JOB, Wanted.RUN)
    server.order(JOB, Wanted.RUN)
    server.until(lambda: site.text("runs"))
    server = server.restarted()
    server.order(JOB, Wanted.RUN)
    assert server.exits(JOB) == []

    site.go()
    assert server.exit_of(JOB).exit_code == 4
    for wanted in (Wanted.RUN, Wanted.STOP):
        reported = len(server.exits(JOB))
        server.order(JOB, wanted)
        assert len(server.exits(JOB)) > reported
    server = server.restarted()
    server.order(JOB, Wanted.RUN)
    assert {(each.exit_code, each.interrupted) for each in server.exits(JOB)} == {(4, False)}
    assert site.text("runs") == "ran\n"

    server.send(attempt(1, which=2), Wanted.RUN, site.works[JOB])
    assert server.exit_of(attempt(1, which=2)).exit_code == 4
    assert site.text("runs") == "ran\nran\n"


def test_work_outlives_its_server_and_the_next_one_learns_how_it_ended(site, server):
    server.run(JOB, f"echo ran >>runs; {AWAIT_GO}; echo last words; echo done >ended; exit 5")
    server.until(lambda: site.text("runs"))
    server.close()
    site.go()
    server.until(lambda: site.text("ended"))

    server = server.restarted()
    server.order(JOB, Wanted.RUN)

    assert server.exit_of(JOB).exit_code == 5
    assert (server.log(JOB), site.text("runs")) == (b"last words\n", "ran\n")


def test_an_attempt_that_is_stopped_before_its_launch_is_never_launched(site, server):
    server.order(JOB, Wanted.STOP, server.work("echo ran >>runs"))
    (first,) = server.exits(JOB)
    server = server.restarted()
    server.order(JOB, Wanted.RUN)

    (again,) = server.exits(JOB)
    assert (first.exit_code, first.interrupted) == (again.exit_code, again.interrupted) == (None, True)
    assert site.text("runs") == ""
