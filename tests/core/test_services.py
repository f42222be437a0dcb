"""Keeping replicas up, replacing them, and what depends on them."""

import pytest

from dibs.core.admission.requests import NO_CHOICE, Choice
from dibs.core.events import Cancel, Retry
from dibs.core.playback import Script
from dibs.core.policy.model import Listen
from dibs.core.reasons import Refusal
from dibs.core.services.model import Autoscale, TieBreak
from dibs.core.services.replicas import Check
from dibs.core.services.sidecars import terms_with_sidecars
from dibs.core.text.units import GIB, MIB
from tests.core.cluster import Cluster, job
from tests.core.pools import Pool


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_replica_that_keeps_exiting_is_started_again_ever_more_slowly(exit_code):
    pool = Pool(1, Cluster(retry_delay="10s"), script=Script(0, exit_code)).wait("35m")

    assert pool.cluster.times("pool_0", "started") == [0, 10, 30, 70, 150, 310, 630, 1230, 1830]
    assert f"0 running. Replica 1_0 is pending. It exited with status {exit_code}." in pool.status.message


def test_the_back_off_starts_afresh_after_a_steady_run():
    pool = Pool(1, Cluster(retry_delay="10s"), script=Script(60, 1)).wait(220)

    assert pool.cluster.times("pool_0", "started") == [0, 70, 140, 210]


def test_a_replica_is_restarted_after_failing_its_check_so_many_times_in_a_row():
    pool = Pool(1, check=Check(failures=2)).checked(0)

    assert pool.checked(0, problem="500").checked(0).checked(0, problem="500").running == [0]
    assert pool.checked(0, problem="500").running == []
    assert pool[0].reason.message.startswith("Its health check failed 2 times in a row: 500.")
    assert pool.wait("1m")[0].live.number == 2


def test_failed_checks_do_not_count_while_a_replica_has_time_to_start():
    pool = Pool(1, check=Check(failures=1, start_within=60))

    assert (pool.wait(59).checked(0, problem="refused").running, pool.status.code) == ([0], "starting")
    assert pool.wait(1).checked(0, problem="refused").running == []


def test_an_unhealthy_replica_finishes_its_task_before_it_is_restarted():
    pool = Pool(1, check=Check(failures=1)).checked(0).busy(0).checked(0, problem="500")

    assert (pool.running, pool.take_the_next(0), pool.running) == ([0], False, [])


def test_replicas_count_against_the_same_quota_as_jobs():
    cluster = Cluster(running=[job("batch", runs_for="1h")], rules=[{"for": "everyone", "quota": {"cpu": 2}}])
    pool = Pool(2, cluster, user="user")

    assert (pool.running, pool.status.code) == ([0], "quota")
    assert pool.wait("1h").running == [0, 1]


def test_a_change_of_count_or_settings_restarts_nobody():
    pool = Pool(2).change(3, tie_break=TieBreak.OLDEST, idle_timeout=600).wait("1m")

    assert [(pool[task].id.number, pool[task].live.number) for task in pool.running] == [(1, 1)] * 3


def test_a_rollout_takes_idle_replicas_first_and_busy_ones_as_their_tasks_end():
    pool = Pool(3).busy(2).revise(cpu=2)
    assert pool.running == [0, 2, 3]

    assert pool.wait("1h").running == [2, 3, 4]
    assert "1 older replica still to replace, but 1_2 is busy" in pool.status.message
    assert not pool.take_the_next(2)
    assert [pool[task].terms.request.cpu for task in pool.running] == [2000] * 3
    assert list(pool.cluster.state.submissions) == [2]


def test_a_rollout_waits_for_each_new_replica_to_pass_its_check():
    pool = Pool(2).revise(check=Check()).wait("1m")

    assert (pool.running, pool.checked(2).running) == ([0, 2], [2, 3])


BROKEN = {
    "exits at once": {"script": Script(0, 1)},
    "exits soon after it has seemed to work": {"script": Script(4, 1)},
    "never passes its check": {"check": Check()},
    "finds no room": {"cpu": 16},
    "comes with many more replicas": {"replicas": 16, "script": Script(0, 1)},
}


@pytest.mark.parametrize("keys", BROKEN.values(), ids=BROKEN)
def test_a_broken_revision_does_not_take_the_service_down_and_a_good_one_mends_it(keys):
    pool = Pool(4).revise(**keys).wait("1h")
    assert (pool.running[:2], pool.status.code) == ([0, 1], "rolling_out")

    pool.revise(4).wait("1m")

    assert [pool[task].id.number for task in pool.running] == [3] * 4


def test_a_rollout_interrupts_at_its_deadline_even_a_replica_that_is_already_retiring():
    pool = Pool(1).busy(0).revise(deadline=60)
    assert not pool.take(0, "next")

    assert (pool.wait(59).running, pool.wait(1).running) == ([0, 1], [1])


def test_stopping_a_service_withdraws_the_deadline_of_its_rollout():
    assert Pool(1).busy(0).revise(deadline=60).stop().wait("1h").running == [0]


def test_a_service_that_is_started_while_it_stops_replaces_its_last_worker_after_the_task():
    pool = Pool(2).busy(0).stop().revise(2).wait("1m")

    assert (pool.running, pool.end(0).running) == ([0, 2], [2, 3])


@pytest.mark.parametrize(("listen", "attempts"), [(None, 3), (Listen.SOCKET, 1)])
def test_at_its_time_limit_a_worker_starts_again_but_a_notebook_stops(listen, attempts):
    pool = Pool(1, time_limit="1h", listen=listen).wait("2h")

    assert (pool[0].attempt.number, bool(pool.running)) == (attempts, listen is None)


def test_work_after_a_service_starts_once_a_replica_is_healthy():
    pool = Pool(2, check=Check())

    assert "client" not in pool.cluster.submit(job("client", after="pool")).wait("1m").running
    assert "client" in pool.checked(1).cluster.running


def test_work_after_a_revision_that_never_came_up_goes_on_when_a_later_one_does():
    pool = Pool(1, script=Script(0, 1))
    cluster = pool.cluster.submit(job("client", after="pool"))

    pool.revise()

    assert "client" in cluster.restart().wait(3).running


def test_work_after_a_service_that_waits_at_zero_for_demand_goes_on():
    assert Pool(None, autoscale=Autoscale(0, 3)).cluster.submit(job("producer", after="pool")).running == ["producer"]


def test_work_after_a_service_that_stops_first_is_cancelled():
    pool = Pool(1, check=Check())
    pool.cluster.submit(job("client", after="pool"))

    assert pool.stop().cluster["client"].reason.code == "dependency_failed"


def test_a_service_waits_for_the_job_that_it_comes_after():
    pool = Pool(1, Cluster(running=[job("train", runs_for="1h")]), after=["train"])

    assert (pool.status.code, pool.wait("1h").running) == ("dependency", [0])


@pytest.mark.parametrize("replicas", [0, 2])
def test_a_service_stops_when_its_dependency_fails_and_so_does_what_comes_after(replicas):
    cluster = Cluster(running=[job("train")])
    Pool(replicas, cluster, after=["train"])

    cluster.submit(job("client", after="pool")).ask(Cancel, "train")

    assert (cluster["client"].state, cluster.state.services, cluster.state.submissions) == ("cancelled", {}, {})
    assert cluster.timeline("pool")[-1].reason.code == "dependency_failed"


@pytest.mark.parametrize("way_on", ["retry", "revise"])
def test_a_running_service_stays_up_when_the_dependency_of_a_new_revision_fails(way_on):
    pool = Pool(1, Cluster(running=[job("train", runs_for="1h")])).revise(after=["train"])
    pool.cluster.ask(Cancel, "train").restart()
    assert pool.running == [0]
    assert pool.status.message.endswith("but waits for job 1 to succeed.")

    if way_on == "retry":
        pool.cluster.ask(Retry, "train")
    else:
        pool.revise()

    assert pool.wait("1h").running == [1]


def test_a_service_after_a_job_that_has_failed_is_refused():
    pool = Pool(1, Cluster(running=[job("train")]).ask(Cancel, "train"))

    assert pool.refusal_of(lambda pool: pool.revise(after=["train"])).code == "dependency_failed"


def test_a_revision_cannot_wait_for_work_that_waits_for_the_service():
    pool = Pool(1, check=Check())
    pool.cluster.submit(job("client", after="pool"))

    assert pool.refusal_of(lambda pool: pool.revise(after=["client"])).code == "dependency_cycle"


def with_sidecars(asked, choice, **sidecars):
    rules = [{"for": "everyone", "max": {"memory": "4Gi"}}]
    state = Cluster(rules=rules, profiles={"small": {"resources": {"cpu": 1, "memory": "1Gi"}}}).state
    return terms_with_sidecars(state, state.person("ada"), "app", asked, choice, sidecars)


def test_side_cars_are_added_to_the_request_and_to_its_limit():
    terms = with_sidecars({"cpu": 1000, "memory": GIB, "memory_limit": 2 * GIB}, NO_CHOICE, a={}, b={"cpu": 500})

    assert (*terms.request[:2], terms.memory_limit) == (1600, GIB + 256 * MIB, 2 * GIB + 256 * MIB)


def test_a_profile_holds_its_side_cars():
    assert with_sidecars({}, Choice(profile="small"), a={}).request[:2] == (1000, GIB)
    with pytest.raises(Refusal, match="leaves too little of profile small"):
        with_sidecars({}, Choice(profile="small"), a={"memory": GIB})


def test_side_cars_are_no_way_round_a_limit():
    with pytest.raises(Refusal, match=r"4Gi.* That includes 0.1 CPUs and 128Mi of memory for side-cars"):
        with_sidecars({"memory": 4 * GIB}, NO_CHOICE, a={})
