"""A site's history, fetched from its server and replayed."""

import json

import pytest

import dibs.store.jobs.past
from dibs.client.unpublished import site_history
from dibs.core.accounting.metering import TICKS_AN_HOUR, day_of
from dibs.core.events import Cancel, Retry, Update
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.nodes.spec import NodeSpec
from dibs.core.text.units import GIB, HOUR, MINUTE
from dibs.documents.policy.spec import read_policy
from dibs.simulator.findings import findings_of
from dibs.simulator.history.arrivals import NEVER_READY, SUSPENDED
from dibs.simulator.history.reading import workload_from
from dibs.simulator.history.runs import RunTimes
from dibs.simulator.simulation import Simulation
from dibs.simulator.summary import waits_of
from dibs.store.store import Store
from tests.past import Past
from tests.site import Site, gated

POLICY = """
scheduling: {order: fifo}
apps: {solver: {command: [solve], resources: {cpu: 2}}}
"""
NODES = [NodeSpec(name, 4000, 8 * GIB) for name in ("a", "b")]


class Lived:
    """Two days on two nodes, with one of everything."""

    def __init__(self, site):
        past = Past(site, POLICY, NODES)
        self.early = past.submit("ada", "early", "1h")
        self.long = past.submit("ada", "long", "5h", cpu=3)
        past.submit("dee", "late", "10m", delay="9h")
        past.until("2h")
        self.backlog = past.submit("bo", "backlog", "1h", cpu=4, nodes=2)
        past.until("4h")
        self.array = past.submit("bo", "array", "1m", array="0-119%7", after=[str(self.early)])
        self.on_a_task = past.submit("cy", "on a task", "10m", after=[f"{self.array}_3"], app="solver")
        self.on_them_all = past.submit("cy", "on them all", "10m", after=[str(self.array), str(self.backlog)])
        past.until("10h")
        self.flaky = past.submit("ada", "flaky", "10m", failures=2, retries=2, cpu=4)
        self.broken = past.submit("ada", "broken", "20m", failures=1, cpu=4)
        self.doomed = past.submit("ada", "doomed", "1m", after=[str(self.broken)])
        self.given_up = past.submit("bo", "given up", "1h", cpu=4, nodes=2)
        self.changed = past.submit("cy", "changed", "1h", cpu=4)
        past.send(Update(self.changed, "cy", {"cpu": 2000}))
        past.until("10h5m")
        past.send(Cancel(self.given_up, "bo"))
        past.until("10h50m")
        past.send(Cancel(self.changed, "cy"))
        past.until("12h")
        past.send(Retry(self.broken, "ada"))
        past.until("13h")
        restarted = past.submit("dee", "restarted", "30m")
        past.submit("dee", "clear up", "5m", after=[f"{restarted}:failed"])
        past.until("13h20m")
        past.send(Retry(restarted, "dee", running_too=True))
        past.until("13h45m")
        past.send(Cancel(restarted, "dee"))
        past.until("14h")
        self.jobs, self.began = past.close(), past.began
        self.site = site.start("--cpu", "4", "--memory", "8Gi", policy=POLICY)

    def replay(self, history, policy=POLICY):
        workload = workload_from(history, read_policy(policy, "policy"), NODES)
        return workload, Simulation(workload.scenario).run()


@pytest.fixture(scope="module")
def lived(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("lived"))
    yield Lived(site)
    site.close()


def times_of(job):
    return job.started, job.finished


@pytest.mark.parametrize("since", ["3d", "45h"], ids=["all of it", "from amid a job and a queue"])
def test_under_the_same_policy_a_replay_is_what_happened(lived, since):
    workload, replay = lived.replay(history := site_history(lived.site.client, since))

    odd = {lived.doomed, lived.broken, *([lived.early, lived.long] if since == "45h" else [])}
    expected = {job.id: times_of(job) for job in lived.jobs.values() if job.id not in odd}
    assert len(expected) > 125
    for job_id, times in expected.items():
        assert times_of(replay.lives[job_id].job) == pytest.approx(times, abs=0.01), job_id
    assert replay.lives[lived.long].job.finished == pytest.approx(lived.began + 5 * HOUR, abs=0.01)
    assert replay.lives[lived.flaky].job.failures == 2
    assert workload.skipped == {NEVER_READY: 1}
    assert "hunter2" not in json.dumps(history)


def test_a_job_that_was_given_up_counts_with_the_time_that_it_waited(lived):
    _, replay = lived.replay(site_history(lived.site.client))

    given_up = [life for life in replay.lives.values() if life.job.terms.name == "given up"]
    assert waits_of(given_up, replay.state.now)["max_wait"] == pytest.approx(5 * MINUTE)
    assert findings_of(replay)["overall"]["never_started"] == 1


def test_a_retry_by_hand_arrives_when_it_was_asked_for(lived):
    _, replay = lived.replay(site_history(lived.site.client))

    runs = [life for life in replay.lives.values() if life.job.terms.name == "broken"]
    assert [round(life.job.submitted - lived.began) for life in runs] == [10 * HOUR, 12 * HOUR]
    assert [round(life.ran_for) for life in runs] == [20 * MINUTE] * 2


def test_only_what_people_left_open_follows_another_policy(lived):
    other = "rules: [{for: everyone, default: {cpu: 0.5}}]\napps: {solver: {command: [solve], resources: {cpu: 3}}}"

    _, replay = lived.replay(site_history(lived.site.client), other)

    jobs = lived.early, lived.on_a_task, lived.flaky, lived.changed
    assert [replay.lives[job].job.terms.request.cpu for job in jobs] == [500, 3000, 4000, 2000]


def test_budgets_begin_with_what_had_been_spent(lived):
    history = site_history(lived.site.client, "45h")

    spent = workload_from(history).scenario.spent["ada"]

    hours = sum(each["cpu"] for each in spent.values()) / 1000 / TICKS_AN_HOUR
    assert hours == pytest.approx(1 + 3 * (history["since"] - lived.began) / HOUR, abs=0.001)
    assert max(spent) == day_of(history["since"])


def test_nodes_that_have_gone_are_named(lived):
    assumed = workload_from(site_history(lived.site.client)).assumed

    assert "Jobs ran on nodes that the replay does not have: a and b." in assumed


def test_too_many_jobs_shorten_the_period_and_the_rest_are_counted(lived):
    store = Store(lived.site.home / "dibs.db")
    past = dibs.store.jobs.past.Past(store, lived.began - 1, lived.began + 24 * HOUR, most=40)
    read = [(record["number"], job["task"]) for page in past.pages() for record in page for job in record["jobs"]]
    store.close()

    assert (past.is_shortened, round(past.since - lived.began)) == (True, 4 * HOUR)
    assert lived.early not in read
    assert {lived.long, lived.changed} <= set(read)
    assert past.unread > 0
    assert len(set(read)) + past.unread == len(lived.jobs) - 1


def test_live_work_is_in_it_without_its_secrets(fresh):
    site = fresh.start("--cpu", "4", "--memory", "8Gi")
    side = {"side": {"command": ["sh", "-c", "exec sleep 600", "hunter2"], "cpu": 0.5}}
    recipe = {"command": ["sleep", "600"], "cpu": 1, "env": {"KEY": "hunter2"}, "sidecars": side}
    replica = site.client.apply_service(json.dumps(recipe), file_name="held", directory="/")["replicas"][0]["id"]
    running, waiting, paused = (site.submit(gated("job"), cpu=2, name="live") for _ in range(3))
    site.client.suspend(paused)
    site.submit(["true"], after=paused)

    history = site_history(site.client, "1m")
    workload = workload_from(history)
    lives = Simulation(workload.scenario).run().lives

    assert "hunter2" not in json.dumps(history)
    assert lives[JobId.parse(replica)].job.terms.request.cpu == 1500
    states = [lives[JobId.parse(job)].job.state for job in (replica, running, waiting)]
    assert states == [JobState.RUNNING, JobState.RUNNING, JobState.PENDING]
    assert workload.skipped[SUSPENDED] == 2


GUESSES = {
    "as its namesakes": (("ada", "fit", None, 0), 20),
    "as its owner's others": (("ada", "new", None, 0), 25),
    "within its limit": (("ada", "fit", 15, 0), 15),
    "half done once it has outlasted them": (("ada", "fit", None, 100), 200),
    "its limit, for a newcomer": (("bo", "fit", 500, 0), 500),
    "an hour, with nothing to go by": (("bo", "fit", None, 0), HOUR),
}


@pytest.mark.parametrize(("job", "expected"), GUESSES.values(), ids=GUESSES)
def test_a_run_time_that_is_not_known_is_guessed(job, expected):
    runs = ("fit", 10, "succeeded"), ("fit", 20, "succeeded"), ("fit", 30, "succeeded"), ("plot", 99, "succeeded")
    runs += (("fit", 1, "failed"),)
    jobs = [{"name": name, "state": state, "attempts": [{"ran_for": ran_for}]} for name, ran_for, state in runs]

    assert RunTimes([{"user": "ada", "jobs": jobs}]).guess(*job) == expected
