"""The leader is a real process, which commits and renews as fast as it can."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from dibs.store.store import Store
from dibs.store.tables import policies
from tests.clusters.postgresql.servers import let_the_lease_pass, sql
from tests.site import until
from tests.store.writing import note, notes, write


class Leader(subprocess.Popen):
    def tell(self, line, answer):
        print(line, file=self.stdin, flush=True)
        self.expect(answer)

    def expect(self, answer):
        assert self.stdout.readline().strip() == answer

    def pause(self):
        self.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED)


@pytest.fixture
def leader(url):
    command, root = [sys.executable, "-m", "tests.clusters.postgresql.leader", url], Path(__file__).parents[3]
    with Leader(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.kill()


@pytest.fixture
def heir(leader, url, join, closed_later):
    return join("heir"), closed_later(Store(url))


def take_over(election, store, epoch):
    """Returns all that is there, having written the row that the last leader was writing."""
    assert until(lambda: (found := election.beat(may_lead=True)).is_ours and found).epoch == epoch
    inherited = notes(store)
    store.lead(epoch)
    write(store, policies.reading("contested", epoch), note("heir"))
    return [*inherited, "heir"]


def stall_in_a_commit(leader, url):
    leader.tell("stalling", "leading")
    leader.expect("stalled")
    until(lambda: sql(url, "SELECT FROM pg_locks WHERE relation = 'audit'::regclass AND mode = 'RowExclusiveLock'"))


def test_a_leader_renews_during_a_commit_and_when_paused_in_it_loses_both(url, leader, heir):
    election, store = heir
    stall_in_a_commit(leader, url)
    expiry = sql(url, "SELECT expires FROM leadership")
    until(lambda: sql(url, "SELECT expires FROM leadership") > expiry)
    assert not election.beat(may_lead=True).is_ours

    leader.pause()
    with psycopg.connect(url) as bystander:
        bystander.execute("SELECT * FROM leadership, audit")
        assert take_over(election, store, epoch=2) == ["heir"]
        assert bystander.execute("SELECT 1").fetchone() == (1,)
    leader.send_signal(signal.SIGCONT)
    leader.tell("go on", "deposed")
    assert notes(store) == ["heir"]


def test_a_killed_leader_is_replaced(url, leader, heir):
    election, store = heir
    leader.tell("freely", "leading")
    until(lambda: notes(store))
    leader.kill()
    leader.wait()
    let_the_lease_pass(url)

    assert take_over(election, store, epoch=2) == notes(store)
    assert notes(store).count("1") % 10 == 0


@pytest.mark.parametrize("is_paused", [True, False])
def test_nothing_of_an_old_epoch_lands_after_a_take_over_at_any_point(url, leader, heir, is_paused):
    election, store = heir
    for epoch in range(1, 21, 2):
        leader.tell("freely", "leading")
        until(lambda epoch=epoch: policies.last_read_by(store, "contested") == epoch)
        if is_paused:
            leader.pause()
        sql(url, "UPDATE leadership SET leader = 'heir', process = ''")  # Saves waiting for the lease to pass.
        expected = take_over(election, store, epoch + 1)
        leader.send_signal(signal.SIGCONT)
        leader.expect("deposed")

        assert notes(store) == expected
        election.resign()
