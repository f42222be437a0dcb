"""One job's life: how it ends, retries, time limits, its owner's commands, and lost nodes."""

import pytest

from dibs.core.events import AttemptExited, Cancel, NodeLost, NodeSeen, Resume, Retry, Suspend
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Refusal
from dibs.core.text.units import HOUR
from tests.core.cluster import Cluster, job, node

ENDINGS = {
    "status 0 succeeds": ({"exit_code": 0}, "succeeded", "status 0"),
    "any other status fails": ({"exit_code": 3}, "failed", "status 3"),
    "a signal is named": ({"exit_code": 137}, "failed", "signal 9"),
    "no status is never success": ({"exit_code": None, "problem": "the machine restarted"}, "failed", "restarted"),
    "out of memory fails, even with status 0": ({"exit_code": 0, "out_of_memory": True}, "failed", "limit of 2Gi"),
}


@pytest.mark.parametrize(("report", "state", "words"), ENDINGS.values(), ids=ENDINGS)
def test_how_a_job_ends(report, state, words):
    cluster = Cluster(running=[job("x", memory="2Gi")]).wait("1m").send(AttemptExited(JobId(1), 1, ago=5, **report))

    assert (cluster["x"].state, cluster["x"].exit_code, cluster["x"].finished) == (state, report["exit_code"], 55)
    assert words in cluster["x"].reason.message
    assert cluster.state.submissions == {}


ENDINGS_WHILE_STOPPING = {
    "out of time fails, even with status 0": (lambda c: c.wait("1h"), True, "failed"),
    "ending by itself just as time runs out succeeds": (lambda c: c.wait("1h"), False, "succeeded"),
    "a requeued job that exits cleanly when told has not finished": (
        lambda c: c.submit(job("h", priority="high")),
        True,
        "pending",
    ),
    "one that ended before it was told has": (lambda c: c.submit(job("h", priority="high")), False, "succeeded"),
    "a cancelled job is cancelled whatever its status": (lambda c: c.ask(Cancel, "x"), True, "cancelled"),
}


@pytest.mark.parametrize(("stop", "interrupted", "state"), ENDINGS_WHILE_STOPPING.values(), ids=ENDINGS_WHILE_STOPPING)
def test_status_0_from_a_job_that_was_told_to_stop(stop, interrupted, state):
    entry = job("x", time_limit="1h", runs_for="2h", stops_in="1m", preempt="requeue")
    cluster = stop(Cluster(node(cpu=1), running=[entry]))

    assert cluster["x"].state == "stopping"
    assert cluster.send(AttemptExited(JobId(1), 1, 0, interrupted=interrupted))["x"].state == state


def test_a_job_keeps_its_resources_until_its_processes_are_gone():
    entry = job("x", gpu=1, time_limit="1h", runs_for="2h", stops_in="1h")
    cluster = Cluster(node(gpus=["T4"]), running=[entry], grace="30s").submit(job("next", gpu=1)).wait("2h")

    assert [(order.wanted, order.grace) for order in cluster.orders("x")] == [(Wanted.RUN, 0), (Wanted.STOP, 30)]
    assert (cluster["x"].reason.message, cluster["next"].started) == ("It reached its time limit of 1h.", HOUR + 30)


def test_a_limit_of_5000_hours_is_kept_to_the_second():
    cluster = Cluster(running=[job("x", time_limit="5000h", runs_for="6000h")]).wait("7000h")

    assert cluster["x"].finished == 5000 * HOUR


def test_time_that_runs_backwards_is_ignored():
    cluster = Cluster().wait("2h").submit(job("limited", time_limit="1h", runs_for="5h"), job("other")).wait("10m")
    cluster.backend.send(AttemptExited(JobId(2), 1, 0, ago=HOUR), cluster.state.now - HOUR)
    cluster.wait("2h")

    assert cluster["other"].finished >= cluster["other"].started
    assert cluster["limited"].finished - cluster["limited"].started == HOUR


def test_retries_back_off_by_doubling_up_to_ten_minutes_and_then_the_job_fails():
    cluster = Cluster(retry_delay="3m").submit(job("x", retries=4, runs_for="0s", exit_code=1))
    assert (cluster["x"].state, cluster.reason("x").code) == ("pending", "backing_off")

    cluster.wait("1m").restart().wait("1h")
    assert [moment / 60 for moment in cluster.times("x", "started")] == [0, 3, 9, 19, 29]
    assert (cluster["x"].state, cluster["x"].exit_code) == ("failed", 1)


def test_cpu_time_adds_up_over_attempts_and_repeated_or_late_reports_change_nothing():
    first = AttemptExited(JobId(1), 1, 1, cpu_time=2, peak_memory=900)
    cluster = Cluster(running=[job("x", retries=1)]).send(first).send(first).wait("1m").send(first)
    assert cluster.running == ["x"]

    cluster.send(AttemptExited(JobId(1), 2, 0, cpu_time=3, peak_memory=400)).send(first)
    assert (cluster["x"].state, cluster["x"].cpu_time, cluster["x"].peak_memory) == ("succeeded", 5, 900)


@pytest.mark.parametrize("restarts", [False, True], ids=["", "with a restart half-way"])
@pytest.mark.parametrize(("cancelled", "state"), [(False, "pending"), (True, "cancelled")])
def test_a_job_that_fails_just_as_it_is_stopped_is_charged_nothing_afterwards(cancelled, state, restarts):
    entry = job("A", user="ada", gpu=2, retries=3, preempt="requeue", stops_in="1m")
    cluster = Cluster(node(gpus=["T4"] * 2), running=[entry])
    if cancelled:
        cluster.ask(Cancel, "A")
    cluster.submit(job("B", user="bo", gpu=2, priority="high"))
    if restarts:
        cluster.restart()
    cluster.send(AttemptExited(JobId(1), 1, 1)).wait("1m")

    assert (cluster["A"].state, cluster["A"].queued, cluster.running) == (state, not cancelled, ["B"])
    assert cluster.state.ledger.of_account("ada") == (0, 0, 0, 0)


CANCEL_CASES = {
    "running": lambda cluster: cluster.submit(job("x", retries=3)),
    "waiting": lambda cluster: cluster.submit(job("busy", cpu=4, runs_for="1m"), job("x")),
    "suspended": lambda cluster: cluster.submit(job("x")).ask(Suspend, "x"),
    "backing off": lambda cluster: cluster.submit(job("x", retries=3, runs_for="0s", exit_code=1)),
    "giving way": lambda cluster: cluster.submit(job("x", cpu=4, preempt="requeue", stops_in="5s")).submit(
        job("high", priority="high", runs_for="1m")
    ),
}


@pytest.mark.parametrize("arrange", CANCEL_CASES.values(), ids=CANCEL_CASES)
def test_cancel_ends_a_job_for_good_and_may_be_repeated(arrange):
    cluster = arrange(Cluster())
    starts = cluster.times("x", "started")
    cluster.ask(Cancel, "x").ask(Cancel, "x").wait("1h")

    assert (cluster["x"].state, cluster.times("x", "started")) == ("cancelled", starts)
    assert (cluster["x"].reason.message, len(cluster.times("x", "cancelled"))) == ("ada cancelled it.", 1)


def test_a_suspended_job_lends_its_cpu_and_queues_for_it_when_resumed():
    cluster = Cluster(node(cpu=1), running=[job("x", time_limit="10m")]).submit(job("other", runs_for="1h"))
    cluster.wait("4m").ask(Suspend, "x").wait("30m")
    assert (cluster.running, cluster.reason("x").message) == (
        ["other"],
        "It waits for `dibs resume 1`.",
    )

    assert cluster.ask(Resume, "x")["x"].state == "suspended"
    assert (cluster.wait("1h")["x"].state, cluster["x"].finished) == ("succeeded", 70 * 60)


def test_a_waiting_job_that_is_suspended_holds_nothing_and_does_not_age():
    cluster = Cluster(running=[job("busy", cpu=2)], max_wait="1h").submit(job("wide", cpu=4)).submit(job("small"))
    cluster.wait("10m").ask(Suspend, "wide").wait("5h").ask(Resume, "wide")

    assert (cluster.running, cluster.state.now - cluster["wide"].waiting_since) == (["busy", "small"], 600)


def test_retry_runs_a_finished_job_again_with_its_retries_restored():
    cluster = Cluster().submit(job("x", retries=1, runs_for="1s", exit_code=1)).wait("1m").ask(Retry, "x")
    assert (cluster.running, cluster["x"].exit_code, cluster["x"].finished) == (["x"], None, None)

    assert (cluster.wait("1m")["x"].state, cluster["x"].attempt.number) == ("failed", 4)


REFUSED = {
    "suspending a finished job": (Suspend(JobId(1), "ada"), "has finished, so it cannot be suspended"),
    "resuming a finished job": (Resume(JobId(1), "ada"), "`dibs retry 1` runs it again"),
    "retrying a running job": (Retry(JobId(2), "ada"), "nothing to retry"),
    "retrying failures where there are none": (Retry(JobId(1), "ada", only_failed=True), "Job 1 has not failed"),
    "an unknown job": (Cancel(JobId(9), "ada"), "There is no job 9."),
    "a task of a job that is no array": (Cancel(JobId(2, 0), "ada"), "There is no job 2_0."),
}


@pytest.mark.parametrize(("event", "words"), REFUSED.values(), ids=REFUSED)
def test_a_command_that_makes_no_sense_is_refused(event, words):
    cluster = Cluster(running=[job("done", runs_for="1s"), job("running")]).wait("1s")

    with pytest.raises(Refusal, match=words):
        cluster.send(event)


def test_work_on_a_lost_node_is_unknown_keeps_its_capacity_and_is_not_started_again():
    cluster = (
        Cluster(node(cpu=2), running=[job("x", retries=3)]).send(NodeLost("a")).submit(job("y"), job("z")).wait("1d")
    )
    assert (cluster["x"].state, cluster.reason("y").code, cluster.running) == ("unknown", "node_lost", [])

    cluster.send(NodeSeen(node(cpu=2)))
    assert (cluster.running, cluster["x"].attempt.number) == (["x", "y"], 1)


def test_a_cancel_on_a_lost_node_takes_effect_when_the_exit_is_reported():
    cluster = Cluster(running=[job("x", stops_in="5s")]).send(NodeLost("a")).ask(Cancel, "x")

    assert (cluster["x"].state, cluster.reason("x").code) == ("unknown", "node_lost")
    assert cluster.wait("5s")["x"].state == "cancelled"


def test_a_hold_moves_off_a_lost_node():
    running = [job("x", cpu=3, time_limit="1h"), job("y", cpu=3, time_limit="2h")]
    cluster = Cluster(node("a"), node("b"), running=running).submit(job("wide", cpu=4)).send(NodeLost("a"))

    assert list(cluster["wide"].holds) == ["b"]


def test_the_timeline_gives_a_reason_when_it_changes_and_not_on_every_pass():
    cluster = Cluster(node(cpu=2), running=[job("busy", time_limit="1h")]).submit(job("wide", cpu=2, runs_for="1m"))
    cluster.submit(job("chatter", array="0-49", time_limit="1m")).wait("2h")

    steps = [(step.kind, step.reason.code) for step in cluster.timeline("wide")]
    assert steps == [
        ("submitted", "submitted"),
        ("waiting", "holding"),
        ("started", "running"),
        ("succeeded", "succeeded"),
    ]
