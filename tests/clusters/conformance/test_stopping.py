"""An exit is reported only when none of the attempt's processes is left."""

import secrets

import pytest

from dibs.core.jobs.model import Wanted
from tests.clusters.conformance.harness import AWAIT_GO, FOR_EVER, attempt, processes_with

JOB = attempt(1)


@pytest.fixture
def token():
    return secrets.token_hex(8)


def stubborn_child(token):
    """It leaves its session and its parent, and ignores the request to stop."""
    child = f"setsid sh -c 'trap \"\" TERM; echo up >{token}; while :; do sleep 1; done' {token}"
    return f"({child} &); until [ -s {token} ]; do sleep 0.1; done"


def test_a_job_that_is_asked_to_stop_has_its_grace_period_to_tidy_up(site, server):
    tidy = f"echo asked >>asked; {AWAIT_GO}; echo tidy; exit 7"
    server.run(JOB, f"trap '{tidy}' TERM; echo up; while :; do sleep 0.1; done 2>/dev/null")
    server.run(attempt(2), "echo up; exec sleep 1000")
    for which in (JOB, attempt(2)):
        server.printed(which, "up")
        server.stop(which)

    server.until(lambda: site.text("asked"))
    plain = server.exit_of(attempt(2))
    assert (plain.exit_code, plain.interrupted, plain.trouble) == (143, True, None)
    assert server.exits(JOB) == []

    site.go()
    tidied = server.exit_of(JOB)
    assert (tidied.exit_code, tidied.interrupted, tidied.trouble) == (7, True, None)
    assert server.log(JOB).endswith(b"tidy\n")


def test_what_ignores_a_stop_is_killed_with_all_its_descendants(server, token):
    server.run(JOB, f"{stubborn_child(token)}; trap '' TERM; echo up; while :; do sleep 1; done")
    server.printed(JOB, "up")
    assert processes_with(token)

    server.stop(JOB, grace=1)

    ending = server.exit_of(JOB)
    assert processes_with(token) == []
    assert (ending.exit_code, ending.interrupted, ending.out_of_memory) == (137, True, False)


def test_a_later_order_can_cut_the_grace_period_short_even_after_a_restart(site, server):
    server.run(JOB, "trap 'echo asked >asked' TERM; echo up; while :; do sleep 0.1; done")
    server.printed(JOB, "up")
    server.stop(JOB, grace=3 if site.engine.name == "kubernetes" else FOR_EVER)  # A kubelet sits out the first.
    server.until(lambda: site.text("asked"))

    server = server.restarted()
    server.order(JOB, Wanted.STOP, grace=0)

    ending = server.exit_of(JOB)
    assert (ending.exit_code, ending.interrupted) == (137, True)


def test_what_a_job_leaves_behind_ends_with_it(server, token):
    server.run(JOB, stubborn_child(token))

    assert server.exit_of(JOB).exit_code == 0
    assert processes_with(token) == []


def test_a_stop_that_races_the_launch_leaves_nothing_running(server, token):
    for number in range(3):
        server.run(attempt(number), ["sh", "-c", "while :; do sleep 1; done", token])
    server.stop(attempt(0), grace=0)
    server.call(server.backend.catch_up())
    server.stop(attempt(1), grace=0)
    server.until(lambda: processes_with(token))
    server.stop(attempt(2), grace=0)

    assert all(server.exit_of(attempt(number)).interrupted for number in range(3))
    assert processes_with(token) == []
