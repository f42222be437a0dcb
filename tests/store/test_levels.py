"""Use over time, as it is saved and read back."""

from sqlalchemy import select

from dibs.core.state.model import State
from dibs.core.text.units import DAY, HOUR
from dibs.server.overview.history import PERIODS_KEPT, STEPS, History
from dibs.store.commits import Additions
from dibs.store.schema import levels
from tests.core.cluster import Cluster, job


def turn(history, store, cluster, *, is_last=False):
    """Returns how many rows it saved."""
    additions = Additions()
    history.before_commit(cluster.state.now, additions, is_last=is_last)
    store.commit(State(cluster.state.policy), additions)
    history.after_commit(cluster.state, additions)
    return len(additions.levels)


def means(history, step, now, *names):
    return {start: tuple(each[name] for name in names) for start, each in history.means(step, 0, now).items()}


def test_each_job_counts_for_as_long_as_it_lasted_whether_that_is_saved_yet_or_not(store):
    history, cluster = History(store), Cluster()
    cluster.submit(job("short", cpu=4, runs_for="2s"), job("next", cpu=2, runs_for="28s"))
    assert [turn(history, store, cluster.wait_until(moment)) for moment in (0, 2, 30)] == [0, 0, 0]
    expected = {0: (4000, 2200, 200, 0.1), 20: (4000, 1000, 0, 0), 40: (4000, 0, 0, 0)}
    names = "offered_cpu", "held_cpu", "waiting_cpu", "waiting_jobs"
    assert means(history, HOUR, 40, *names) == {0: (4000, 1600, 100, 0.05)}
    assert means(history, 20, 60, *names) == expected

    assert turn(history, store, cluster.wait_until(60)) > 0
    assert means(history, 20, 60, *names) == means(History(store), 20, 60, *names) == expected


def test_time_with_no_server_is_a_gap_and_not_idleness(store):
    cluster = Cluster(running=[job("long", cpu=3)])
    for began, ended in (0, 10), (2.5 * HOUR, 3 * HOUR):
        history = History(store)
        turn(history, store, cluster.wait_until(began))
        turn(history, store, cluster.wait_until(ended), is_last=True)

    assert means(History(store), HOUR, 4 * HOUR, "held_cpu") == {0: (3000,), 2 * HOUR: (3000,)}
    assert means(History(store), 4 * HOUR, 4 * HOUR, "held_cpu") == {0: (3000,)}


def test_the_table_stays_small_and_still_reaches_back_thirty_days(store):
    history, cluster = History(store), Cluster(running=[job("long")])
    for day in 0, 20, 45, 365:
        turn(history, store, cluster.wait_until(day * DAY + 1))

    assert len(store.read(select(levels))) == len(STEPS) * (PERIODS_KEPT + 1)
    month = means(history, STEPS[-1], cluster.state.now, "held_cpu")
    assert (min(month), set(month.values())) == (335 * DAY, {(1000,)})
