import pytest

from dibs.core.events import AttemptExited, Cancel, Resume, Retry, Submit, Suspend
from dibs.core.jobs.ids import Dependency, JobId
from dibs.core.reasons import Refusal
from tests.core.cluster import Cluster, job, node


def test_a_capped_array_runs_that_many_at_once_in_order():
    cluster = Cluster().submit(job("x", array="0-4%2", runs_for="1m"))

    assert cluster.reason("x_2").message == "Array 1 runs at most 2 tasks at once."
    cluster.restart().wait("1h")
    assert [cluster[f"x_{task}"].started for task in range(5)] == [0, 0, 60, 60, 120]


def test_an_array_is_one_step_in_the_timeline_when_it_is_submitted():
    cluster = Cluster(running=[job("busy", cpu=4)]).submit(job("x", array="0-999"))

    assert [step.reason.message for step in cluster.timeline("x")] == [
        "user submitted 1,000 tasks, each with 1 CPU and 512Mi of memory."
    ]
    assert cluster.timeline("x_500") == []


def test_a_task_that_backs_off_lets_the_next_one_in():
    cluster = Cluster().submit(job("x", array="0-2%1", retries=1, runs_for="1m")).send(AttemptExited(JobId(1, 0), 1, 1))

    assert [cluster.running, cluster.wait("1m").running] == [["x_1"], ["x_0"]]


def test_cancel_takes_one_task_or_the_whole_array():
    cluster = Cluster().submit(job("x", array="0-3%2"))

    assert cluster.ask(Cancel, "x_0").running == ["x_1", "x_2"]
    assert (len(cluster.ask(Cancel, "x").named("cancelled")), cluster["x_3"].started) == (4, None)


def test_suspend_and_resume_take_a_whole_array_and_keep_its_cap():
    cluster = Cluster().submit(job("x", array="0-3%2")).ask(Suspend, "x")

    assert len(cluster.named("suspended")) == 4
    assert cluster.ask(Resume, "x").running == ["x_0", "x_1"]


@pytest.mark.parametrize(("only_failed", "again"), [(True, ["x_1"]), (False, ["x_0", "x_1", "x_2"])])
def test_retry_takes_only_the_failed_tasks_if_asked(only_failed, again):
    cluster = Cluster().submit(job("x", array="0-2", runs_for="1m"))
    cluster.send(AttemptExited(JobId(1, 1), 1, 1)).ask(Cancel, "x_2").wait("1m")

    assert cluster.ask(Retry, "x", only_failed=only_failed).running == again


AFTER_CASES = {
    "one job": (["quick"], 60),
    "all of several": (["quick", "array"], 180),
    "a whole array": (["array"], 180),
    "one task of an array": (["array_1"], 120),
    "a job that succeeded long ago": (["done"], 0),
}


@pytest.mark.parametrize(("after", "start"), AFTER_CASES.values(), ids=AFTER_CASES)
def test_a_job_starts_when_what_it_is_after_has_succeeded(after, start):
    cluster = Cluster().submit(job("done", runs_for="0s"), job("quick", runs_for="1m"))
    cluster.submit(job("array", array="0-2%1", runs_for="1m")).submit(job("x", after=after))

    assert cluster.restart().wait("1h")["x"].started == start


def test_a_job_that_waits_for_another_holds_no_room_and_says_what_it_waits_for():
    cluster = Cluster().submit(job("first"), job("second", cpu=4, after="first")).submit(job("other", cpu=3))

    assert (cluster.running, cluster.reason("second").message) == (["first", "other"], "It waits for job 1 to succeed.")


def test_a_dependency_with_retries_left_has_not_failed():
    cluster = Cluster().submit(job("first", retries=1, runs_for="1m"), job("second", after="first"))

    assert cluster.send(AttemptExited(JobId(1), 1, 1)).wait("2m").running == ["second"]


def test_a_failure_cancels_a_chain_of_any_length():
    chain = [job(str(link), after=str(link - 1)) for link in range(1, 1500)]
    cluster = Cluster(checked=False).submit(job("0", runs_for="1s", exit_code=1), *chain).wait("1s")

    assert len(cluster.named("cancelled")) == 1499
    assert cluster["1499"].reason.message.startswith("It depends on job 1499, which did not succeed.")


def test_a_job_after_one_that_has_already_failed_is_cancelled_at_once():
    cluster = Cluster().submit(job("first", runs_for="0s", exit_code=1)).submit(job("second", after="first"))

    assert (cluster["second"].state, cluster["second"].reason.code) == ("cancelled", "dependency_failed")


def test_a_broken_chain_is_retried_from_its_start():
    cluster = Cluster().submit(job("first", runs_for="1m"), job("second", after="first")).ask(Cancel, "first")
    with pytest.raises(Refusal, match="Retry that one first"):
        cluster.ask(Retry, "second")

    assert cluster.ask(Retry, "first").ask(Retry, "second").running == ["first"]
    assert cluster.wait("1m").running == ["second"]


@pytest.mark.parametrize("unknown", [JobId(7), JobId(1, 3), JobId(2)], ids=["job", "task", "itself"])
def test_a_dependency_must_exist(unknown):
    cluster = Cluster(running=[job("first")])

    with pytest.raises(Refusal, match=f"There is no job {unknown}"):
        cluster.send(Submit(2, "ada", cluster["first"].terms, after=(Dependency(unknown),)))


@pytest.mark.parametrize(("after", "cycle"), [("x", "2 after 2"), ("z", "2 after 4 after 3 after 2")])
def test_a_cycle_is_refused_and_spelled_out(after, cycle):
    cluster = Cluster(node(cpu=1)).submit(job("busy"), job("x"), job("y", after="x"), job("z", after="y"))

    with pytest.raises(Refusal, match=f"a cycle: {cycle}\\."):
        cluster.update("x", after=[after])


def test_update_replaces_dependencies():
    cluster = Cluster().submit(job("endless"), job("quick", runs_for="1m"), job("x", after="endless"))

    assert cluster.update("x", after=["quick"]).wait("1h")["x"].started == 60


@pytest.mark.parametrize("has_ended", [False, True])
@pytest.mark.parametrize(
    ("exit_code", "ran"), [(0, ["a", "on success", "either way"]), (1, ["on failure", "either way"])]
)
def test_a_job_may_wait_for_success_failure_or_either(exit_code, ran, has_ended):
    cluster = Cluster().submit(job("a", runs_for="1m", exit_code=exit_code)).wait("2m" if has_ended else 0)
    waits = {"on success": "a", "on failure": "a:failed", "either way": "a:ended", "never": ["a", "a:failed"]}
    cluster.submit(*(job(name, after=after, runs_for="1m") for name, after in waits.items()))

    assert cluster.restart().wait("1h").named("succeeded") == ran
    assert len(cluster.named("cancelled")) == 2


def test_an_array_has_failed_only_once_all_its_tasks_have_ended():
    cluster = Cluster().submit(job("a", array="0-1", runs_for="1m"), job("b"))
    cluster.submit(job("tidy", after=["a:failed", "b:ended"])).ask(Cancel, "a_0")
    assert cluster.reason("tidy").message == "It waits for job 1 to fail, and job 2 to end."

    assert cluster.ask(Cancel, "b").wait("1h")["tidy"].started == 60


def test_a_job_that_waited_for_a_failure_in_vain_says_so():
    cluster = Cluster().submit(job("a", runs_for="1m"), job("rescue", after="a:failed")).wait("1h")

    assert cluster["rescue"].reason.message == "It was to run only if job 1 failed, and that succeeded."
    with pytest.raises(Refusal, match="runs only if job 1 fails"):
        cluster.ask(Retry, "rescue")


def test_a_delayed_array_joins_the_queue_on_time_even_after_a_restart():
    cluster = Cluster().submit(job("x", array="0-2%2", runs_for="1m"), delay=600)
    assert cluster.reason("x_0").message == "It joins the queue in 10m, as was asked."

    cluster.restart().wait("1h")
    assert [cluster[f"x_{task}"].started for task in range(3)] == [600, 600, 660]


DELAYS = {
    "a delay is cut short": (600, 0, [0, 100, 160]),
    "a delay counts from the update": (600, 50, [0, 150, 210]),
    "tasks that are in the queue leave it": (0, 500, [0, 600, 660]),
}


@pytest.mark.parametrize(("first", "then", "starts"), DELAYS.values(), ids=DELAYS)
def test_a_delay_can_be_changed_until_the_start(first, then, starts):
    cluster = Cluster(node(cpu=1)).submit(job("busy", runs_for="100s"))
    cluster.submit(job("x", array="0-1%1", runs_for="1m"), delay=first).wait("99s")

    cluster.update("x", delay=then and then + 1).restart().wait("1h")
    assert [cluster[name].started for name in ("busy", "x_0", "x_1")] == starts
    with pytest.raises(Refusal, match="too late to change its delay"):
        cluster.update("x", delay=5)


def test_a_retry_of_the_failed_tasks_never_restarts_healthy_ones():
    cluster = Cluster().submit(job("x", array="0-1"))
    with pytest.raises(Refusal, match="Give one"):
        cluster.ask(Retry, "x", only_failed=True, running_too=True)
    assert cluster.running == ["x_0", "x_1"]


def test_a_job_submitted_suspended_waits_to_be_resumed():
    cluster = Cluster().submit(job("x", array="0-2%2"), suspended=True).wait("1h")
    assert cluster.named("suspended") == ["x_0", "x_1", "x_2"]
    assert cluster.reason("x_0").message == "It waits for `dibs resume 1_0`, or `dibs resume 1` for all tasks."
    assert cluster.ask(Resume, "x").running == ["x_0", "x_1"]


def test_a_running_job_that_is_retried_starts_over_behind_those_that_wait():
    cluster = Cluster(node(cpu=1), order="fifo").submit(job("first", runs_for="1m"), job("x", stops_in="1m")).wait("2m")
    cluster.submit(job("newer", runs_for="1m")).wait("1s").ask(Retry, "x", running_too=True)

    cluster.send(AttemptExited(cluster.id_of("x"), 1, 255))  # By itself, before the order reached it.
    assert cluster.running == ["newer"]
    assert (cluster.wait("1m").running, cluster["x"].attempt.number, cluster["x"].failures) == (["x"], 2, 0)


def test_a_retry_does_not_undo_a_cancellation():
    cluster = Cluster().submit(job("x", stops_in="1m")).ask(Cancel, "x")
    with pytest.raises(Refusal, match="nothing to retry"):
        cluster.ask(Retry, "x", running_too=True)
