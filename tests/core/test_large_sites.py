"""The short cuts that a large site needs change no decision, and make up no answer."""

import pytest

from dibs.core import forecast
from dibs.core.events import NodeSeen
from dibs.core.scheduling import holds
from dibs.core.scheduling.order import front
from dibs.core.units import HOUR
from dibs.core.why import rehearse, why_rehearsed
from tests.core.cluster import Cluster, job, node
from tests.core.invariants import facts
from tests.core.random_clusters import ClusterStorm
from tests.core.random_events import Storm
from tests.core.random_services import ServiceStorm


@pytest.mark.parametrize(("kind", "seed"), [(Storm, 3), (ClusterStorm, 5)])
def test_ruling_out_nodes_before_planning_changes_nothing(monkeypatch, kind, seed):
    timelines = []
    for many in 0, 10**6:
        monkeypatch.setattr(holds, "MANY_NODES", many)
        (storm := kind(seed)).play()
        timelines.append(storm.timeline())

    assert timelines[0] == timelines[1]


def test_of_many_nodes_the_one_that_is_free_soonest_is_held():
    nodes = [node(f"n{number}") for number in range(40)]
    running = [job(f"r{number}", cpu=4, time_limit=f"{1 + abs(number - 23)}h") for number in range(40)]
    cluster = Cluster(*nodes, running=running, checked=False).submit(job("x", cpu=4), job("y", cpu=4))

    assert (list(cluster["x"].holds), cluster["y"].holds) == ([cluster["r23"].live.node], None)


def test_a_node_that_grows_is_searched_again():
    cluster = Cluster(node("a"), node("b", cpu=1), running=[job("busy", cpu=4)]).submit(job("x", cpu=4))
    cluster.largest["b"] = node("b")

    assert cluster.send(NodeSeen(node("b"))).running == ["busy", "x"]


def test_the_front_of_the_queue_is_in_the_order_of_the_starts_and_names_an_array_once():
    cluster = Cluster(running=[job("busy", cpu=4, time_limit="1h")], order="fifo")
    hour = {"cpu": 4, "time_limit": "1h"}
    cluster.submit(job("tasks", array="0-49", **hour), job("low", priority="low", **hour), job("plain", **hour))
    cluster.wait(1).submit(job("other", user="bo", **hour), job("high", priority="high", **hour))

    listed = front(cluster.state, 4)
    assert [(each.job.terms.name, each.tasks) for each in listed] == [
        ("high", 1),
        ("tasks", 50),
        ("plain", 1),
        ("other", 1),
    ]
    starts = forecast.forecasts(cluster.state, [each.job for each in listed])
    cluster.checked = False
    cluster.wait_until(54 * HOUR)
    assert [each.start for each in starts.values()] == [cluster.rows.jobs[n][task].started for n, task in starts]


def test_where_nothing_can_be_played_only_a_job_with_room_held_gets_a_start(monkeypatch):
    monkeypatch.setattr(forecast, "MOST_EFFORT", 0)
    cluster = Cluster(running=[job("busy", cpu=4, time_limit="2h")]).submit(job("x", cpu=4), job("y", cpu=4))

    assert (cluster.why("x").forecast.start, cluster.why("y").forecast) == (2 * HOUR, forecast.TOO_FAR)
    assert cluster.wait("3h")["x"].started == 2 * HOUR


@pytest.mark.parametrize(("bound", "most"), [("MOST_JOBS", 20), ("MOST_EFFORT", 0)])
def test_a_dry_run_on_the_front_of_a_long_queue_counts_all_of_it_and_guesses_no_start(monkeypatch, bound, most):
    monkeypatch.setattr(forecast, bound, most)
    cluster = Cluster().submit(job("frozen", array="0-1", priority="low", preempt="freeze"))
    cluster.submit(job("tasks", array="0-99", time_limit="1h")).wait(1)
    before = facts(cluster.state)

    trial, (new,) = rehearse(cluster.state, cluster.event_for(job("x", time_limit="1h", priority="low")))
    answer = why_rehearsed(trial, new)

    assert (answer.ahead, answer.forecast) == (98, forecast.TOO_FAR)
    assert facts(cluster.state) == before


@pytest.mark.parametrize("seed", [1, 4])
def test_each_suggestion_comes_true(seed):
    """In both, a holder that shrank would free room that a job from the lines then takes."""

    class Suggesting(ServiceStorm):
        def check_everything_finishes(self):
            pass

        def check_nothing_was_missed(self):
            for holder in list(self.state.queue.holders.values()):
                self.check_answer_for(holder)

    Suggesting(seed).play()
