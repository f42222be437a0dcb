"""Hours in a period. Time 0 is Thursday 1970-01-01."""

from datetime import date, timedelta

import pytest

from dibs.core.accounting.periods import format_day, period_around
from dibs.core.events import AttemptExited, PolicyChanged, Resume, Suspend
from dibs.core.policy.model import Period
from dibs.core.scheduling.budgets import balances
from dibs.core.text.units import DAY, HOUR
from tests.core.cluster import Cluster, job, node, policy


def lab(**budget):
    return {"lab": {"members": ["ada", "bo"], "budget": budget}}


def spent(cluster):
    return [balance.hours_spent for balance in balances(cluster.state, "ada")]


def test_the_calendar_agrees_with_pythons():
    for day in [*range(0, 200_000, 97), *range(10_950, 11_050), *range(47_480, 47_580)]:
        true = date(1970, 1, 1) + timedelta(day)
        month, week = period_around(day, Period.MONTH), period_around(day, Period.WEEK)
        assert format_day(day) == true.isoformat()
        assert (day - month.start, day - week.start) == (true.day - 1, true.weekday())
        assert (true + timedelta(month.stop - day)).day == 1


@pytest.mark.parametrize(
    ("per", "days", "renewed"), [("day", 1, "01-02"), ("week", 4, "01-05"), ("month", 31, "02-01")]
)
def test_new_starts_wait_for_the_next_period_and_running_work_goes_on(per, days, renewed):
    cluster = Cluster(
        node(), running=[job("first", user="ada", cpu=2, runs_for="3h")], groups=lab(cpu_hours=4, per=per)
    )
    cluster.wait("119m").submit(job("in-time", user="bo", runs_for="1m")).wait("1m").submit(job("late", user="bo"))

    answer = cluster.why("late")
    assert answer.reason.message.endswith(f"it is spent. New starts wait until 1970-{renewed} 00:00 UTC.")
    assert answer.reason.details["until"] == answer.forecast.start == days * DAY
    cluster.restart().wait("40d")
    assert (cluster.named("succeeded"), cluster["late"].started) == (["first", "in-time"], days * DAY)


def test_a_gpu_budget_is_each_persons_own_and_keeps_no_cpu_work_back():
    rules = [{"for": "everyone", "budget": {"gpu_hours": 1}}]
    cluster = Cluster(node(gpus=["T4"] * 3), running=[job("first", user="ada", gpu=0.5)], rules=rules).wait("2h")
    cluster.submit(job("gpu", user="ada", gpu=1), job("cpu", user="ada"), job("other", user="bo", gpu=1))

    assert cluster.running == ["first", "cpu", "other"]


def test_a_holder_lets_go_at_the_moment_that_the_budget_runs_out():
    cluster = Cluster(node(), running=[job("first", user="ada", cpu=2)], groups=lab(cpu_hours=4))
    cluster.submit(job("wide", user="bo", cpu=4)).submit(job("outsider", user="cy")).wait("1d")

    assert cluster["outsider"].started == 2 * HOUR


def test_a_frozen_job_spends_only_gpu_hours_and_may_carry_on():
    first = job("first", user="ada", gpu=1)
    cluster = Cluster(node(gpus=["T4"]), running=[first], groups=lab(cpu_hours=1, gpu_hours=1))
    cluster.wait("2h").ask(Suspend, "first").wait("1h")

    assert (spent(cluster), cluster.ask(Resume, "first").running) == ([2, 3], ["first"])


def test_only_the_part_of_a_run_within_the_period_counts():
    cluster = Cluster(node(), running=[job("first", user="ada", cpu=2)], groups=lab(cpu_hours=100, per="day"))
    assert spent(cluster.wait("27h")) == [6]

    cluster.send(AttemptExited(cluster["first"].id, 1, exit_code=0, ago=HOUR))
    assert spent(cluster) == spent(cluster.restart()) == [4]


def test_a_new_budget_counts_what_was_used_before_it():
    cluster = Cluster(node(), running=[job("first", user="bo", runs_for="5h")]).wait("2d")

    assert spent(cluster.send(PolicyChanged(policy(groups=lab(cpu_hours=9))))) == [5]


def test_a_budget_of_nothing_waits_for_an_administrator():
    cluster = Cluster(node(), groups=lab(cpu_hours=0)).submit(job("waiter", user="ada")).wait("3d")

    assert cluster.why("waiter").forecast.message == "It cannot start until the budget is raised."
    assert cluster.send(PolicyChanged(policy(groups=lab(cpu_hours=1)))).running == ["waiter"]
