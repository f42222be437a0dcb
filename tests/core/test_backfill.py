"""Room is held for blocked work, and others use only what cannot delay it."""

import math
import random

import pytest

from dibs.core.events import Cancel
from tests.core.cluster import Cluster, job, node, seconds

WITH_LIMITS = {
    "a job that ends by the planned start begins now": (job("small", cpu=2, time_limit="60m"), True),
    "a job that would delay the planned start waits": (job("small", cpu=2, time_limit="61m"), False),
    "a job with no time limit cannot borrow held CPUs": (job("small", cpu=2), False),
    "any job may have what the holder will not need": (job("small", cpu=1), True),
    "memory is held as well as CPU": (job("small", cpu=1, memory="9Gi"), False),
    "lower priority backfills by the same rule": (job("small", cpu=2, time_limit="1h", priority="low"), True),
}


@pytest.mark.parametrize(("candidate", "starts"), WITH_LIMITS.values(), ids=WITH_LIMITS)
def test_backfill_never_delays_the_holder(candidate, starts):
    cluster = Cluster(node(cpu=8), running=[job("first", cpu=6, time_limit="1h")])
    cluster.submit(job("wide", cpu=7, memory="8Gi", time_limit="30m")).submit(candidate)

    assert ("small" in cluster.running) == starts, cluster.story("small")
    assert cluster.wait("2h")["wide"].started == seconds("1h")


WITHOUT_LIMITS = {
    "what the holder needs is not lent, even briefly": (job("small", cpu=2, time_limit="1s"), False),
    "nor for good": (job("small", cpu=2), False),
    "what it will not need is free for anyone": (job("small", cpu=1), True),
}


@pytest.mark.parametrize(("candidate", "starts"), WITHOUT_LIMITS.values(), ids=WITHOUT_LIMITS)
def test_a_hold_works_when_nobody_knows_when_running_work_ends(candidate, starts):
    cluster = Cluster(node(cpu=8), running=[job("first", cpu=6, runs_for="1h")])
    cluster.submit(job("wide", cpu=7)).submit(candidate)

    assert ("small" in cluster.running) == starts, cluster.story("small")
    assert cluster.wait("2h")["wide"].started == seconds("1h")


@pytest.mark.parametrize("limit", ["10m", None], ids=["with time limits", "without"])
def test_a_large_job_does_not_starve_behind_a_stream_of_small_ones(limit):
    cluster = Cluster(node(cpu=4))
    for minute in range(20):
        cluster.wait_until(minute * 60)
        if minute in (0, 2, 4, 6) or minute >= 8:
            cluster.submit(job(f"small{minute}", user=f"user{minute}", runs_for="10m", time_limit=limit))
        if minute == 7:
            cluster.submit(job("large", cpu=4, runs_for="10m"))
        if minute == 10:
            cluster.submit(job("brief", time_limit="3m"))
            reason = cluster.reason("small8")

    assert cluster["large"].started == seconds("16m")
    assert cluster["brief"].started == (seconds("10m") if limit else None)
    assert (reason.details["held_for"], "held for job 5 (large)" in reason.message) == ("5", True)


GPU_WAITERS = {
    "when the GPU's return is known": job("training", gpu=1, time_limit="3d"),
    "when it is not": job("training", gpu=1),
    "when the GPU is in a job that can be requeued": job("training", gpu=1, preempt="requeue"),
}


@pytest.mark.parametrize("training", GPU_WAITERS.values(), ids=GPU_WAITERS)
def test_a_waiter_that_lacks_only_a_gpu_does_not_keep_cpu_work_back(training):
    cluster = Cluster(node(cpu=8, gpus=["T4"]), running=[training])
    cluster.submit(job("waiter", gpu=1)).submit(job("cpu", cpu=7))

    assert cluster.running == ["training", "cpu"]
    assert cluster.ask(Cancel, "training").running == ["waiter", "cpu"]


def test_a_gpu_waiter_does_not_keep_a_wide_cpu_job_from_holding_room():
    cluster = Cluster(node(cpu=5, gpus=["T4"]), running=[job("training", gpu=1), job("first", runs_for="1h")])
    cluster.submit(job("waiter", gpu=1)).submit(job("wide", cpu=4)).submit(job("narrow"))

    assert cluster.wait("1h").running == ["training", "wide"]


def test_a_waiter_for_one_gpu_model_leaves_the_other_models_alone():
    cluster = Cluster(node(gpus=["A100", "T4"]), running=[job("training", gpu_model="A100")])
    cluster.submit(job("waiter", gpu_model="A100")).submit(job("modest", gpu=1))

    assert cluster.running == ["training", "modest"]


def test_a_holder_that_may_be_stuck_for_ever_does_not_keep_the_next_job_from_holding_what_it_spares():
    running = [job("notebook", memory="10Gi"), job("first", runs_for="5m")]
    cluster = Cluster(node(cpu=4), running=running).submit(job("stuck", memory="10Gi")).submit(job("wide", cpu=3))
    cluster.submit(job("stream", user="bo", array="0-99", runs_for="7m"))

    assert cluster.wait("1h")["wide"].started == seconds("5m")


HOLD_CASES = {
    "a lighter user of equal priority does not take it": (job("rival", user="bo", cpu=4, runs_for="1h"), "wide"),
    "higher priority does": (job("rival", cpu=4, runs_for="1h", priority="high"), "rival"),
}


@pytest.mark.parametrize(("rival", "first"), HOLD_CASES.values(), ids=HOLD_CASES)
def test_a_hold_stays_with_its_job(rival, first):
    cluster = Cluster(node(cpu=4), running=[job("busy", user="ada", cpu=2, runs_for="1h")])
    cluster.submit(job("wide", user="ada", cpu=4, runs_for="1h")).wait("30m").submit(rival)

    assert cluster.wait("30m").running == [first]


def test_what_was_held_is_free_once_the_holder_is_cancelled():
    cluster = Cluster(node(cpu=4), running=[job("busy", cpu=2)]).submit(job("wide", cpu=4)).submit(job("small"))

    assert cluster.running == ["busy"]
    assert cluster.ask(Cancel, "wide").running == ["busy", "small"]


def test_a_hold_takes_the_node_that_frees_first_and_leaves_the_others_open():
    running = [job("long", cpu=3, time_limit="5h"), job("short", cpu=3, time_limit="1h")]
    cluster = (
        Cluster(node("a"), node("b"), running=running).submit(job("wide", cpu=4)).submit(job("small", array="0-1"))
    )

    assert cluster.running == ["long", "short", "small_0"]
    assert (cluster["small_0"].attempt.node, cluster.wait("1h")["wide"].attempt.node) == ("a", "b")


def test_a_holder_takes_any_node_that_frees_sooner_than_planned():
    running = [job("early", cpu=3, time_limit="5h", runs_for="1m"), job("short", cpu=3, time_limit="1h")]
    cluster = Cluster(node("a"), node("b"), running=running).submit(job("wide", cpu=4)).submit(job("small", cpu=2))

    assert cluster.wait("1m").running == ["short", "wide"]


def test_an_overdue_job_whose_start_is_unknown_holds_every_node_that_it_fits():
    running = [job("endless"), job("x", runs_for="5m"), job("y", runs_for="5m"), job("z", runs_for="8m")]
    cluster = Cluster(node("a", cpu=2), node("b", cpu=2), running=running, max_wait="1h").submit(job("wide", cpu=2))
    assert list(cluster["wide"].holds) == ["a"]
    cluster.wait("1m").submit(job("stream", array="0-99", runs_for="10m"))

    assert cluster.wait("69m")["wide"].attempt.node == "b"


def easy_backfill(cpus, arrivals):
    """The textbook algorithm, written out apart from ours. Takes (at, cpu, limit, runs_for); returns the starts."""
    starts, now = {}, 0
    while len(starts) < len(arrivals):
        running = [
            (starts[i] + job[2], job[1]) for i, job in enumerate(arrivals) if starts.get(i, -math.inf) + job[3] > now
        ]
        free, shadow, extra = cpus - sum(cpu for _, cpu in running), None, 0
        for index, (at, cpu, limit, _) in enumerate(arrivals):
            if index in starts or at > now:
                continue
            if cpu <= free and (shadow is None or now + limit <= shadow or cpu <= extra):
                starts[index], free = now, free - cpu
                running.append((now + limit, cpu))
                extra -= cpu if shadow is not None and now + limit > shadow else 0
            elif shadow is None:
                free_at = {end: free + sum(held for other, held in running if other <= end) for end, _ in running}
                shadow = min(end for end in free_at if free_at[end] >= cpu)
                extra = free_at[shadow] - cpu
        now += 1
    return [starts[index] for index in range(len(arrivals))]


@pytest.mark.parametrize("seed", range(12))
def test_fifo_starts_every_job_exactly_when_easy_backfill_would(seed):
    dice = random.Random(seed)
    arrivals = [
        (at, dice.choice([1, 1, 2, 3, 5, 8]), limit, dice.randint(1, limit))
        for at in sorted(dice.sample(range(150), 40))
        for limit in [dice.choice([5, 20, 60])]
    ]
    cluster = Cluster(node(cpu=8), order="fifo", checked=False)
    for index, (at, cpu, limit, runs_for) in enumerate(arrivals):
        entry = job(str(index), user=dice.choice("xyz"), cpu=cpu, time_limit=f"{limit}s", runs_for=f"{runs_for}s")
        cluster.wait_until(at).submit(entry)
    cluster.wait("1d")

    assert [cluster[str(index)].started for index in range(40)] == easy_backfill(8, arrivals)
