"""Caps on what a user or a group has in use."""

import pytest

from dibs.core.events import AttemptExited, Cancel, PolicyChanged, Resume, Suspend, UserSeen
from dibs.core.explaining.why import check_starts_now
from dibs.core.jobs.model import JobState
from dibs.core.reasons import Refusal
from dibs.core.text.units import HOUR, MINUTE
from tests.core.cluster import Cluster, job, node, policy


def lab(**quota):
    return {"lab": {"members": ["ada", "bo"], "quota": quota}}


def each_person(**quota):
    return [{"for": "everyone", "quota": quota}]


def charged(cluster):
    return cluster.state.ledger.of_account("group:lab")


CAPS = {
    "cpu": ({"cpu": 2}, {"cpu": 1}),
    "memory": ({"memory": "5Gi"}, {"memory": "2Gi"}),
    "gpu": ({"gpu": 1}, {"gpu": 0.5}),
    "jobs": ({"jobs": 2}, {}),
}


@pytest.mark.parametrize(("quota", "size"), CAPS.values(), ids=CAPS)
def test_a_group_shares_its_quota_and_each_person_has_their_own(quota, size):
    users = {"one": "ada", "two": "ada", "three": "ada", "four": "bo", "five": "cy"}
    by_group, by_rule = (
        Cluster(node(cpu=8, gpus=["T4"] * 4), order="fifo", **sections).submit(
            *(job(name, user=user, **size) for name, user in users.items())
        )
        for sections in ({"groups": lab(**quota)}, {"rules": each_person(**quota)})
    )

    assert by_group.running == ["one", "two", "five"]
    assert by_rule.running == ["one", "two", "four", "five"]


def test_a_job_counts_toward_all_of_its_owners_groups():
    groups = lab(cpu=2) | {"wing": {"members": ["ada", "cy"], "quota": {"cpu": 2}}}
    cluster = Cluster(node(cpu=8), running=[job("first", user="ada", cpu=2)], groups=groups)
    cluster.submit(job("b", user="bo"), job("c", user="cy"))

    assert [cluster.reason(name).details["group"] for name in "bc"] == ["lab", "wing"]


def test_the_reason_says_which_quota_and_who_is_using_it():
    running = [job("a", user="ada", cpu=2, time_limit="1h"), job("b", user="bo", time_limit="2h")]
    cluster = Cluster(node(cpu=8), running=running, groups=lab(cpu=4)).submit(job("waiter", user="bo", cpu=2))

    answer = cluster.why("waiter")
    assert answer.reason.message == "The quota of group lab is 4 CPUs: 3 in use by ada (2) and bo (1), 2 asked."
    figures = {"limit": 4, "in_use": 3, "asked": 2, "used_by": {"ada": 2, "bo": 1}}
    assert answer.reason.details == {"group": "lab", "rule": "group lab", "resource": "cpu", **figures}
    assert (answer.forecast.start, answer.suggestion.flags) == (HOUR, "--cpu 1")
    assert cluster.wait("1d")["waiter"].started == HOUR


def test_a_forecast_names_the_endless_job_that_has_the_quota():
    running = [job("notebook", user="ada"), job("other", user="cy")]
    cluster = Cluster(node(), running=running, rules=each_person(jobs=1)).submit(job("waiter", user="ada"))

    answer = cluster.why("waiter")
    assert answer.reason.message == "The quota of ada is 1 job, by rule 1 (for everyone): 1 in use by job 1, 1 asked."
    assert answer.forecast.message == "Its start cannot be known: job 1 (notebook) has no time limit."


def test_a_rehearsal_knows_the_tallies_the_claims_and_the_outside_groups():
    cluster = Cluster(node(cpu=8), groups={"lab": {"members": ["unix:staff", "bo"], "quota": {"cpu": 2}}})
    cluster.send(UserSeen("ada", frozenset({"unix:staff"}))).submit(
        job("first", user="ada"), job("wide", user="ada", cpu=2)
    )

    with pytest.raises(Refusal, match=r"1 in use by ada \(1\), 1 asked. What is free of it is kept for job 2"):
        check_starts_now(cluster.state, cluster.event_for(job("narrow", user="bo")))


def test_a_blocked_job_holds_no_node_and_has_no_outsider_give_way():
    running = [job("own", user="ada", cpu=2), job("outsider", user="cy", priority="low", preempt="requeue")]
    cluster = Cluster(node(), running=running, groups=lab(cpu=2))
    cluster.submit(job("blocked", user="bo", cpu=2, priority="high")).submit(job("later", user="cy")).wait("3d")

    assert (cluster.running, cluster.gave_way, cluster["blocked"].holds) == (["own", "outsider", "later"], [], None)


def test_freed_quota_starts_a_waiter_on_another_node():
    nodes = node("a", cpu=1), node("b", gpus=["T4"])
    cluster = Cluster(*nodes, running=[job("first", user="ada", time_limit="1m")], groups=lab(jobs=1))
    cluster.submit(job("waiter", user="bo", gpu=1)).wait("1h")

    assert (cluster["first"].attempt.node, cluster["waiter"].attempt.node, cluster["waiter"].started) == ("a", "b", 60)


def test_narrow_jobs_do_not_starve_a_wide_one_even_across_a_restart():
    cluster = Cluster(node(cpu=16), groups=lab(cpu=4))
    for minute in range(30):
        cluster.submit(job(f"narrow{minute}", user="ada", runs_for="3m"))
        if minute == 5:
            cluster.submit(job("wide", user="bo", cpu=4, runs_for="1m"))
        if minute == 6:
            assert cluster.restart().reason("narrow6").details["held_for"] == str(cluster["wide"].id)
        cluster.wait("1m")

    assert cluster["wide"].started == 8 * MINUTE


def test_a_holder_keeps_the_quota_that_it_will_need():
    nodes = node("a", cpu=4), node("b", cpu=1)
    cluster = Cluster(*nodes, running=[job("other", user="cy", cpu=4, time_limit="1h")], groups=lab(cpu=4))
    cluster.submit(job("wide", user="ada", cpu=4, runs_for="1m")).submit(job("narrow", user="bo")).wait("2h")

    assert (cluster["wide"].started, cluster["narrow"].started) == (HOUR, HOUR + MINUTE)


def test_someone_at_their_own_cap_keeps_nothing_of_the_groups_quota():
    cluster = Cluster(node(), running=[job("first", user="ada")], groups=lab(cpu=2), rules=each_person(jobs=1))
    cluster.submit(job("capped", user="ada", cpu=2)).submit(job("other", user="bo"))

    assert cluster.running == ["first", "other"]


def test_members_share_a_quota_fairly():
    cluster = Cluster(node(cpu=16), groups=lab(jobs=1))
    cluster.submit(job("many", user="ada", array="0-49", runs_for="10m")).wait("1m")
    cluster.submit(job("one", user="bo")).wait("1h")

    assert cluster["one"].started == 20 * MINUTE


def test_a_frozen_job_keeps_its_gpu_charged_and_carries_on_past_a_claim():
    first = job("first", user="ada", gpu=1, runs_for="10m")
    cluster = Cluster(node(gpus=["T4", "T4"]), running=[first], groups=lab(cpu=2, gpu=1), max_wait="1m")
    cluster.ask(Suspend, "first").submit(job("brief", user="bo", runs_for="2m"), job("wide", user="bo", cpu=2, gpu=1))
    assert (charged(cluster).cpu, charged(cluster).gpu, cluster.reason("wide").code) == (1000, 1000, "quota")

    cluster.wait("5m").ask(Resume, "first").wait("1h")
    assert cluster["wide"].started == 15 * MINUTE


@pytest.mark.parametrize("preempt", ["requeue", "freeze"])
@pytest.mark.parametrize(("priority", "start"), [("high", 0), ("normal", HOUR)])
def test_jobs_give_way_under_a_quota_as_they_do_on_a_node(preempt, priority, start):
    running = [job("own", user="ada", cpu=2, preempt=preempt), job("outsider", user="cy", preempt="requeue")]
    cluster = Cluster(node(cpu=8), running=running, groups=lab(cpu=2))
    cluster.submit(job("waiter", user="bo", cpu=2, priority=priority)).wait("90m")

    assert (cluster["waiter"].started, cluster.gave_way) == (start, ["own"])


def test_nobody_gives_way_under_a_quota_for_a_job_that_has_no_node():
    running = [job("own", user="ada", preempt="requeue"), job("outsider", user="cy", gpu=1)]
    cluster = Cluster(node(gpus=["T4"]), running=running, groups=lab(jobs=1))

    assert cluster.submit(job("waiter", user="bo", gpu=1, priority="high")).wait("1d").gave_way == []


def test_tightening_kills_nothing_and_a_job_that_no_longer_fits_blocks_nobody():
    cluster = Cluster(node(cpu=8), running=[job("first", user="ada", cpu=3, runs_for="1h")], groups=lab(cpu=4))
    cluster.submit(job("wide", user="ada", cpu=4)).submit(job("narrow", user="bo"))
    cluster.send(PolicyChanged(policy(groups=lab(cpu=2)))).wait("2h")

    assert (cluster["first"].state, cluster["narrow"].started) == (JobState.SUCCEEDED, HOUR)
    answer = cluster.why("wide")
    assert (answer.reason.code, answer.forecast.start) == ("over_quota", None)
    assert answer.reason.message.startswith("The quota of group lab is 2 CPUs, and it asks for 4.")
    assert cluster.send(PolicyChanged(policy(groups=lab(cpu=5)))).running == ["wide", "narrow"]


def test_a_job_that_a_tighter_quota_would_never_let_back_does_not_give_way_under_it():
    cluster = Cluster(node(), running=[job("first", user="ada", cpu=3, preempt="requeue")])
    cluster.send(PolicyChanged(policy(groups=lab(cpu=2)))).submit(job("waiter", user="bo", priority="high"))

    assert cluster.wait("1d").running == ["first"]


def test_running_work_follows_its_owner_into_and_out_of_a_group():
    cluster = Cluster(node(), groups={"lab": {"members": ["bo", "unix:staff"], "quota": {"jobs": 1}}})
    cluster.submit(job("first", user="ada")).send(UserSeen("ada", frozenset({"unix:staff"}))).submit(
        job("b", user="bo")
    )
    assert cluster.running == ["first"]

    assert cluster.send(UserSeen("ada", frozenset())).running == ["first", "b"]


@pytest.mark.parametrize("restart", [False, True], ids=["", "with a restart during the stop"])
@pytest.mark.parametrize("how", ["evicted", "cancelled"])
def test_a_job_that_is_stopped_as_it_begins_a_retry_leaves_no_quota_behind(how, restart):
    """After kubernetes-sigs/kueue#14811."""
    first = job("a", user="ada", gpu=2, preempt="requeue", retries=1, stops_in="5s", runs_for="1h")
    cluster = Cluster(node(gpus=["T4"] * 4), running=[first], groups=lab(gpu=2), retry_delay="0s")
    cluster.wait("1m").send(AttemptExited(cluster["a"].id, 1, exit_code=1))
    cluster.submit(job("b", user="bo", gpu=2, runs_for="1m"))
    if how == "evicted":
        cluster.submit(job("urgent", user="cy", gpu=4, priority="high", runs_for="1m"))
    else:
        cluster.ask(Cancel, "a")
    assert (cluster["a"].state, cluster["a"].attempt.number, charged(cluster).gpu) == (JobState.STOPPING, 2, 2000)

    (cluster.restart() if restart else cluster).wait("5s")
    left = (JobState.PENDING, 0) if how == "evicted" else (JobState.CANCELLED, 2000)
    assert (cluster["a"].state, charged(cluster).gpu) == left
    assert (cluster.wait("1d")["b"].state, charged(cluster)) == (JobState.SUCCEEDED, (0, 0, 0, 0))
    assert cluster["a"].finished is not None
