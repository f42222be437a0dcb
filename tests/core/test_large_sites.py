"""The short cuts that a large site needs change no decision, and make up no answer."""

import random

import pytest

from dibs.core.events import NodeGone, NodeLost, NodeSeen
from dibs.core.explaining import forecast
from dibs.core.explaining.why import rehearse, why_rehearsed
from dibs.core.scheduling import holds, plans, survey
from dibs.core.scheduling.order import front
from dibs.core.scheduling.sifting import Sieve
from dibs.core.text.units import HOUR
from tests.core.cluster import Cluster, job, node
from tests.core.invariants import facts
from tests.core.random_clusters import ClusterStorm
from tests.core.random_events import Storm, orders_in
from tests.core.random_services import ServiceStorm

SHORT_CUTS = {
    "ruling out nodes before planning": (holds, "MANY_NODES", 0, 10**6),
    "the index of vacancies": (survey, "FEW_NODES", 0, 10**6),
    "sifting the heads": (Sieve, "_has_a_chance", Sieve._has_a_chance, lambda sieve, job: True),
    "planning in one sweep": (plans, "_after_enough_ends", plans._after_enough_ends, plans._first_moment_with_room),
}


@pytest.mark.parametrize(("kind", "seed"), [(Storm, 3), (ClusterStorm, 5)])
@pytest.mark.parametrize("short_cut", SHORT_CUTS)
@pytest.mark.slow
def test_a_short_cut_changes_no_decision(monkeypatch, short_cut, kind, seed):
    (owner, name, *with_and_without), orders = SHORT_CUTS[short_cut], []
    for value in with_and_without:
        monkeypatch.setattr(owner, name, value)
        (storm := kind(seed)).play()
        orders.append(orders_in(storm.decisions))

    assert orders[0] == orders[1]


@pytest.mark.parametrize("seed", range(3))
def test_the_index_finds_the_same_nodes_as_a_look_at_each_and_in_the_same_order(monkeypatch, seed):
    dice = random.Random(seed)
    pick, gpus = dice.choice, [[], ["T4"] * 2, ["A100"] * 4]
    nodes = [node(f"n{number}", pick([4, 8, 16]), pick(["8Gi", "64Gi"]), pick(gpus)) for number in range(150)]
    sizes = [
        {"cpu": pick([0.5, 1, 4]), "memory": pick(["1Gi", "6Gi"]), "gpu": pick([0, 0, 0.3, 1, 2])} for _ in range(600)
    ]
    entries = [job(str(n), runs_for=pick(["1m", "1h"]), time_limit="1h", **size) for n, size in enumerate(sizes)]
    places = []
    for few in 0, 10**6:
        monkeypatch.setattr(survey, "FEW_NODES", few)
        monkeypatch.setattr(holds, "NODES_WEIGHED", len(nodes))
        cluster = Cluster(*nodes, checked=False).submit(*entries[:300]).wait("1m")
        cluster.send(NodeGone("n7")).send(NodeLost("n8")).submit(*entries[300:])
        places.append([(each := cluster[entry.name]).attempt and each.attempt.node for entry in entries])

    assert places[0] == places[1]
    assert 0 < places[0].count(None) < 300


def test_a_hold_moves_to_a_node_that_was_not_weighed_as_soon_as_that_offers_more(monkeypatch):
    monkeypatch.setattr(holds, "NODES_WEIGHED", 1)
    running = [job("long", cpu=3, time_limit="9h"), job("x", cpu=2, time_limit="1h"), job("y", cpu=2, time_limit="2h")]
    cluster = Cluster(node("a"), node("b"), running=running).submit(job("wide", cpu=4))
    assert list(cluster["wide"].holds) == ["a"]

    cluster.submit(job("narrow", cpu=2, array="0-9", time_limit="5h")).wait("3h")
    assert cluster["wide"].started == 2 * HOUR


def test_nobody_plans_an_eviction_that_could_not_free_enough():
    running = [job("big", cpu=3), job("low", priority="low", preempt="requeue")]
    cluster = Cluster(running=running).submit(job("wide", cpu=2))
    state = cluster.state

    assert survey.Survey(state).might_make_room_for(cluster["wide"]) == []
    assert cluster.submit(job("narrow", priority="high")).gave_way == ["low"]


def test_a_job_that_joins_a_line_gets_its_reason_until_something_changes():
    cluster = Cluster(running=[job("a", cpu=2, time_limit="1h"), job("b", cpu=2, time_limit="2h")])
    cluster.submit(job("holder", cpu=4)).submit(job("first", cpu=3)).submit(job("second", cpu=3))
    cluster.wait("1h").submit(job("third", cpu=3))

    shortfalls = [cluster.timeline(name)[1].reason.details["short"]["cpu"] for name in ("first", "second", "third")]
    assert shortfalls == [3, 3, 1]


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
@pytest.mark.slow
def test_each_suggestion_comes_true(seed):
    """In both, a holder that shrank would free room that a job from the lines then takes."""

    class Suggesting(ServiceStorm):
        def check_everything_finishes(self):
            pass

        def check_nothing_was_missed(self):
            for holder in list(self.state.queue.holders.values()):
                self.check_answer_for(holder)

    Suggesting(seed).play()
