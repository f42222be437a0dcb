"""Jobs that opted in give way to higher priority at once, and to their equals after a quantum."""

import pytest

from dibs.core.events import Cancel, Resume, Suspend
from dibs.core.jobs.model import Wanted
from dibs.core.text.units import GIB, HOUR
from tests.core.cluster import Cluster, job, node

WHEN_CASES = {
    "to higher priority at once": ("requeue", "high", 60),
    "by freezing, likewise": ("freeze", "high", 60),
    "to equal priority after its quantum": ("requeue", "normal", HOUR),
    "by freezing, after its quantum too": ("freeze", "normal", HOUR),
    "to lower priority only when that is overdue": ("requeue", "low", 60 + 5 * HOUR),
    "never, unless it opted in": ("never", "high", None),
}


@pytest.mark.parametrize(("preempt", "priority", "start"), WHEN_CASES.values(), ids=WHEN_CASES)
def test_when_a_job_gives_way(preempt, priority, start):
    cluster = Cluster(node(cpu=1), running=[job("first", preempt=preempt)], max_wait="5h")
    cluster.wait("1m").submit(job("waiter", priority=priority)).wait("1d")

    assert cluster["waiter"].started == start, cluster.story("first")


def low(name, **keys):
    return job(name, **{"priority": "low", "preempt": "requeue", **keys})


VICTIM_CASES = {
    "one large job rather than two small ones": ([low("large", cpu=2), low("x"), low("y")], {"cpu": 2}, ["large"]),
    "the one that loses least work": ([low("old", cpu=2), low("new", cpu=2)], {"cpu": 2}, ["new"]),
    "one that freezes, since it loses nothing": (
        [low("freezes", cpu=2, preempt="freeze"), low("new", cpu=2)],
        {"cpu": 2},
        ["freezes"],
    ),
    "the cheaper of two pairs": (
        [low("dear", cpu=2), low("x", cpu=1), low("y", cpu=1)],
        {"cpu": 3},
        ["dear", "y"],
    ),
    "two cheap jobs rather than a dear one and a cheap one": (
        [low("dear", cpu=1.6), low("x", cpu=1.2), low("y", cpu=1.2)],
        {"cpu": 2.4},
        ["x", "y"],
    ),
    "the lowest priority, even if that takes more jobs": (
        [low("x"), low("y"), job("normal", cpu=2, preempt="requeue")],
        {"cpu": 2},
        ["x", "y"],
    ),
    "only for what free room does not cover": ([low("x"), low("y"), low("z")], {"cpu": 2}, ["z"]),
    "the one that has what is short": ([low("big", memory="12Gi"), low("small")], {"memory": "8Gi"}, ["big"]),
    "the one that has the GPU": ([low("gpu", gpu=1), low("cpu")], {"gpu": 1}, ["gpu"]),
    "nobody, if all together are not enough": ([low("x"), low("y"), job("stays", cpu=2)], {"cpu": 3}, []),
    "nobody, if freezing would not free the memory": (
        [low("x", memory="12Gi", preempt="freeze")],
        {"memory": "8Gi"},
        [],
    ),
    "nobody, if freezing would not free the GPU": ([low("x", gpu=1, preempt="freeze")], {"gpu": 1}, []),
    "nobody, if there is room": ([low("x")], {"cpu": 3}, []),
}


@pytest.mark.parametrize(("running", "asked", "victims"), VICTIM_CASES.values(), ids=VICTIM_CASES)
def test_the_fewest_and_cheapest_give_way_and_only_if_the_waiter_starts(running, asked, victims):
    cluster = Cluster(node(cpu=4, gpus=["T4"]))
    for entry in running:
        cluster.submit(entry).wait("1m")
    cluster.submit(job("waiter", priority="high", **asked))

    assert cluster.gave_way == victims
    assert not victims or "waiter" in cluster.running


def test_the_node_with_the_cheapest_victims_is_chosen():
    cluster = Cluster(node("a", cpu=2), node("b", cpu=2), running=[low("x"), low("y"), low("single", cpu=2)])

    assert cluster.submit(job("waiter", cpu=2)).gave_way == ["single"]


@pytest.mark.parametrize("restarts", [False, True], ids=["", "after a restart"])
def test_between_equal_victims_the_newest_goes_whichever_started_first(restarts):
    cluster = Cluster(node(cpu=2)).submit(low("x"), low("y", priority="normal")).update("y", priority="low")
    if restarts:
        cluster.restart()

    assert cluster.submit(job("waiter")).gave_way == ["y"]


def test_nobody_gives_way_for_room_that_is_already_on_its_way():
    cluster = Cluster(node(cpu=2), running=[job("leaving", stops_in="5s"), low("spared")])
    cluster.ask(Cancel, "leaving").submit(job("waiter")).wait("5s")

    assert (cluster.running, cluster.gave_way) == (["spared", "waiter"], [])


@pytest.mark.parametrize("restarts", [False, True], ids=["", "across a restart"])
def test_a_victim_does_not_take_its_place_back(restarts):
    running = [low("quick", cpu=2, runs_for="1h"), low("slow", cpu=2, runs_for="1h", stops_in="30s")]
    cluster = Cluster(node(cpu=4), running=running, grace="1m").submit(
        job("high", cpu=4, priority="high", runs_for="1m")
    )
    if restarts:
        cluster.restart()

    assert cluster.wait("29s").running == []
    assert cluster.reason("high").code == "making_room"
    cluster.wait("2h")
    assert cluster["high"].started == 30
    assert [cluster.times(name, "started") for name in ("quick", "slow")] == [[0, 90], [0, 90]]


def test_room_made_for_a_job_is_not_taken_even_by_higher_priority():
    cluster = Cluster(node(cpu=2), running=[low("quick"), low("slow", stops_in="5s")])
    cluster.submit(job("normal", cpu=2)).submit(job("high", priority="high")).wait("5s")

    assert cluster.running == ["normal"]


def test_a_requeued_job_is_pending_and_starts_over_without_using_a_retry():
    cluster = Cluster(node(cpu=1), running=[low("victim", runs_for="10m")])
    cluster.wait("6m").submit(job("high", runs_for="1m"))

    assert (cluster["victim"].state, cluster["victim"].exit_code) == ("pending", None)
    victim = cluster.wait("1h")["victim"]
    assert (victim.state, victim.finished, victim.attempt.number, victim.failures) == ("succeeded", 17 * 60, 2, 0)


def test_a_frozen_job_keeps_its_memory_and_gpu_and_carries_on_with_its_time_limit_stopped():
    entry = low("victim", memory="4Gi", gpu=1, preempt="freeze", time_limit="10m")
    cluster = Cluster(node(cpu=1, gpus=["T4"]), running=[entry]).wait("6m").submit(job("high", runs_for="1h"))

    assert cluster["victim"].state == "suspended"
    assert cluster.state.ledger.on_node("a").total[:3] == (1000, 4.5 * GIB, 1000)
    victim = cluster.wait("2h")["victim"]
    assert (victim.state, victim.finished, victim.attempt.number) == ("succeeded", 70 * 60, 1)
    assert [order.wanted for order in cluster.orders("victim")] == [Wanted.RUN, Wanted.FREEZE, Wanted.RUN]


def test_a_frozen_job_earns_a_hold_like_any_waiter():
    cluster = Cluster(node(cpu=4), running=[job("wide", cpu=4, preempt="freeze")])
    cluster.submit(job("x", priority="high", runs_for="10m"), job("y", priority="high", runs_for="20m"))
    cluster.submit(job("narrow", user="bo")).wait("20m")

    assert cluster.running == ["wide"]


def test_a_frozen_job_and_a_waiter_for_its_memory_do_not_wait_for_each_other():
    cluster = Cluster(node(cpu=2), running=[low("frozen", cpu=2, memory="12Gi", preempt="freeze", runs_for="1h")])
    cluster.submit(job("brief", runs_for="1m")).submit(job("hungry", cpu=2, memory="12Gi", priority="high"))

    assert cluster.wait("2h")["hungry"].started == HOUR + 60


def test_each_requeue_for_an_equal_doubles_the_quantum_so_that_both_finish():
    cluster = Cluster(node(cpu=1)).submit(*(job(name, preempt="requeue", runs_for="5h") for name in "xy")).wait("2d")

    assert [moment / HOUR for moment in cluster.times("x", "started")] == [0, 2, 6, 14]
    assert [moment / HOUR for moment in cluster.times("y", "started")] == [1, 4, 10, 19]
    assert cluster.named("succeeded") == ["x", "y"]


def test_a_quantum_too_small_for_the_clock_to_show_still_lets_a_pass_end():
    cluster = (
        Cluster(node(cpu=1), quantum="1s").wait(1e20).submit(job("x", preempt="freeze"), job("y", preempt="freeze"))
    )

    assert (cluster.running, cluster.gave_way) == (["x"], [])


def test_freezing_does_not_double_the_quantum():
    cluster = Cluster(node(cpu=1)).submit(*(job(name, preempt="freeze") for name in "xy")).wait("6h")

    assert [moment / HOUR for moment in cluster.times("x", "started", "thawed")] == [0, 2, 4, 6]


def test_giving_way_to_higher_priority_keeps_a_jobs_quantum_and_age():
    cluster = Cluster(node(cpu=1), running=[job("busy", runs_for="30m")]).submit(job("x", preempt="requeue"))
    cluster.wait("40m").submit(job("high", priority="high"))

    assert (cluster["x"].doublings, cluster.state.now - cluster["x"].waiting_since) == (0, 30 * 60)


def test_a_job_that_its_owner_suspends_while_it_gives_way_stays_out_until_resumed():
    cluster = Cluster(node(cpu=1), running=[low("victim", stops_in="5s")]).submit(job("high", runs_for="1m"))
    cluster.ask(Suspend, "victim").wait("1h")

    assert cluster["victim"].state == "suspended"
    assert cluster.ask(Resume, "victim").running == ["victim"]


def test_a_job_takes_the_gpu_that_was_freed_for_it_and_not_one_held_for_another():
    running = [low("victim", gpu=1, gpu_model="T4", stops_in="5s"), job("first", gpu_model="A100", time_limit="1h")]
    cluster = Cluster(node(gpus=["A100", "A100", "T4"]), running=running)
    cluster.submit(job("pair", gpu=2, gpu_model="A100"), job("any", gpu=1))
    assert cluster.reason("any").code == "making_room"

    cluster.wait("2h")
    assert (cluster["any"].started, cluster["any"].attempt.amount.device_indexes) == (5, [2])
    assert cluster["pair"].started == HOUR


def test_a_resumed_job_gives_up_its_gpu_to_a_waiter_that_holds_another_node():
    running = [job("endless", gpu_model="A100"), low("paused", gpu=1)]
    cluster = Cluster(node("a", gpus=["A100"]), node("b", gpus=["T4"]), running=running).ask(Suspend, "paused")
    cluster.submit(job("waiter", gpu=1, priority="high"))

    assert cluster.ask(Resume, "paused").running == ["endless", "waiter"]
