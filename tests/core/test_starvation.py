"""Nobody waits for ever, and the bound in docs/topics/scheduling.md holds."""

import random

import pytest

from dibs.core.events import Resume, Suspend
from dibs.core.text.units import DAY, HOUR, MINUTE
from tests.core.cluster import Cluster, job, node, seconds

QUANTA = pytest.mark.parametrize("quantum", ["1h", "90s"])
USERS = pytest.mark.parametrize("users", ["aaaa", "abcd"], ids=["one user", "four users"])


def three_narrow_and_a_wide(quantum, users, **keys):
    sizes = {"A": 0.1, "B": 0.1, "C": 0.1, "D": 0.2}
    entries = [
        job(name, cpu=cpu, user=user, preempt="requeue", **keys)
        for (name, cpu), user in zip(sizes.items(), users, strict=True)
    ]
    return Cluster(node(cpu=0.2), quantum=quantum).submit(*entries)


def time_running(cluster, name):
    steps = cluster.timeline(name)
    ends = [step.at for step in steps[1:]] + [cluster.state.now]
    return sum(end - step.at for step, end in zip(steps, ends, strict=True) if step.state == "running")


@QUANTA
@USERS
@pytest.mark.parametrize("stops_in", ["0s", "10s"])
def test_three_narrow_jobs_and_a_wide_one_each_get_15_percent_of_a_day(quantum, users, stops_in):
    cluster = three_narrow_and_a_wide(quantum, users, stops_in=stops_in).wait("24h")

    shares = {name: time_running(cluster, name) / DAY for name in "ABCD"}
    assert min(shares.values()) >= 0.15, shares


@QUANTA
@USERS
@pytest.mark.parametrize("arrivals_per_quantum", [1, 2, 7])
@pytest.mark.parametrize("newcomer", ["a", None], ids=["from a known user", "each from a new user"])
def test_the_wide_job_starts_within_three_quanta_while_narrow_jobs_keep_arriving(
    quantum, users, arrivals_per_quantum, newcomer
):
    cluster = three_narrow_and_a_wide(quantum, users)
    for index in range(3 * arrivals_per_quantum):
        cluster.submit(job(f"new{index}", cpu=0.1, user=newcomer or f"user{index}", preempt="requeue"))
        cluster.wait_until(seconds(quantum) * (index + 1) / arrivals_per_quantum)

    assert cluster["D"].started is not None, cluster.story("D")


@pytest.mark.parametrize(("user", "within"), [("bo", 30 * MINUTE), ("ada", 75 * MINUTE)], ids=["own", "another's"])
@pytest.mark.parametrize("limits", [("10m", "1d"), ("10m", None), (None, None)])
def test_a_wide_job_gets_past_a_growing_backlog_of_small_short_ones(user, within, limits):
    cluster = Cluster(node(cpu=8), checked=False)
    for minute in range(120):
        cluster.submit(job(f"small{minute}", user="bo", runs_for="10m", time_limit=limits[0])).wait("1m")
        if minute == 30:
            cluster.submit(job("wide", user=user, cpu=8, runs_for="10m", time_limit=limits[1]))

    assert cluster["wide"].started - cluster["wide"].submitted <= within


def flood(cluster, hours, **keys):
    """High-priority work arrives faster than the node can run it."""
    for index in range(hours * 20):
        cluster.submit(job(f"high{index}", user="bo", priority="high", runs_for="10m", **keys)).wait("3m")
    return cluster


HIGH_JOBS = pytest.mark.parametrize("theirs", ["never", "requeue", "freeze"])


@HIGH_JOBS
@pytest.mark.parametrize("mine", ["never", "requeue", "freeze"])
def test_after_max_wait_a_waiting_job_goes_first_and_gets_its_turn(mine, theirs):
    cluster = Cluster(node(cpu=2), running=[job("busy", priority="high", runs_for="5m")], max_wait="1h", checked=False)
    cluster.submit(job("low", cpu=2, priority="low", preempt=mine, runs_for="30m"))
    flood(cluster, hours=2, preempt=theirs)

    assert HOUR <= cluster["low"].started <= HOUR + 10 * MINUTE
    assert (cluster["low"].state, cluster["low"].preemptions) == ("succeeded", 0)


@HIGH_JOBS
@pytest.mark.parametrize("mine", ["requeue", "freeze"])
def test_after_max_wait_a_job_that_gave_way_goes_first(mine, theirs):
    cluster = Cluster(
        node(cpu=2), running=[job("low", cpu=2, priority="low", preempt=mine)], max_wait="1h", checked=False
    )
    flood(cluster, hours=2, preempt=theirs)

    assert HOUR <= cluster.times("low", "started", "thawed")[1] <= HOUR + 10 * MINUTE


def test_after_max_wait_a_job_that_its_owner_resumed_goes_first():
    cluster = Cluster(node(cpu=2), running=[job("low", cpu=2, priority="low")], max_wait="1h", checked=False)
    cluster.ask(Suspend, "low").submit(job("busy", priority="high", runs_for="5m")).ask(Resume, "low")

    assert HOUR <= flood(cluster, hours=2).times("low", "thawed")[0] <= HOUR + 10 * MINUTE


@pytest.mark.parametrize("preempt", ["requeue", "freeze"])
def test_behind_endless_jobs_that_give_way_the_bound_counts_their_quantum(preempt):
    cluster = Cluster(node(cpu=2), max_wait="1h", quantum="25m", grace="10s")
    cluster.submit(job("first", cpu=2, priority="high", runs_for="59m"), job("low", cpu=2, priority="low"))
    cluster.wait("30m").submit(job("endless", array="0-5", priority="high", preempt=preempt, stops_in="1h")).wait("2h")

    assert HOUR <= cluster["low"].started <= HOUR + 10 + (25 * MINUTE + 10)


def test_a_job_that_is_cut_short_again_and_again_still_reaches_max_wait():
    cluster = Cluster(node(cpu=1), running=[job("low", preempt="requeue", runs_for="30m")], max_wait="1h")
    for index in range(10):
        cluster.submit(job(f"high{index}", priority="high", runs_for="15m")).wait("20m")

    assert cluster["low"].state == "succeeded"


def test_an_overdue_job_does_not_wait_a_second_max_wait_for_a_frozen_job_to_leave():
    cluster = Cluster(node(cpu=4), max_wait="1h", checked=False)
    cluster.submit(job("frozen", cpu=4, memory="10Gi", priority="low", preempt="freeze", runs_for="1h"))
    cluster.submit(job("hungry", memory="10Gi", priority="low")).wait("55m")

    assert flood(cluster, hours=2, memory="64Mi")["hungry"].started <= HOUR + 2 * 10 * MINUTE


@pytest.mark.parametrize("seed", range(6))
def test_no_wait_is_longer_than_the_documented_bound(seed):
    dice, max_wait, longest, grace = random.Random(seed), 300, 60, 5
    nodes = [node(name, cpu=4, memory="8Gi", gpus=["T4"] * 2) for name in "ab"[: dice.choice([1, 2])]]
    cluster = Cluster(*nodes, max_wait=f"{max_wait}s", quantum="20s", grace=f"{grace}s", checked=False)
    preempts, deadlines = dice.sample(["never", "requeue", "freeze"], dice.choice([1, 2, 3])), {}
    for second in range(700):
        if second % 4 == 0:
            rare = second < 200 and dice.random() < 0.15
            entry = job(
                str(second),
                user=dice.choice("xyz"),
                priority=dice.choice(["low", "normal"]) if rare else "high",
                cpu=dice.choice([2, 3, 4] if rare else [0.5, 1]),
                memory=dice.choice(["1Gi", "6Gi"] if rare else ["256Mi", "1Gi"]),
                gpu=dice.choice([0, 1, 2] if rare else [0, 0, 0.5]),
                preempt=dice.choice(preempts),
                runs_for=f"{dice.randint(5, longest)}s",
                time_limit=dice.choice([None, f"{longest}s"]),
                stops_in="1m",
            )
            cluster.submit(entry)
        now, queued = cluster.wait(1).state.now, [each for each in cluster.state.jobs() if each.queued]
        overdue = sorted((each.waiting_since, each.id) for each in queued if each.waiting_since + max_wait <= now)
        freezable = sum(each.terms.preempt == "freeze" for each in cluster.state.jobs() if each.live)
        for ahead, wait in enumerate(overdue):
            bound = max_wait + grace + (ahead + freezable + 1) * (longest + grace)
            deadline = deadlines.setdefault(wait, wait[0] + bound)
            assert now <= deadline, cluster.story(cluster.state.job(wait[1]).terms.name)

    assert deadlines, "no job became overdue, so nothing was tested"
