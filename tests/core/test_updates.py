import pytest

from dibs.core.events import Retry
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB
from tests.core.cluster import Cluster, job, node


def test_a_waiting_job_starts_once_it_asks_for_less():
    cluster = Cluster(running=[job("busy", cpu=2)]).submit(job("x", cpu=4)).update("x", cpu=2)

    assert cluster.running == ["busy", "x"]
    assert "ada changed its cpu." in cluster.story("x")


def test_a_waiting_job_keeps_its_age_and_moves_with_its_priority():
    cluster = Cluster(node(cpu=1), running=[job("busy", runs_for="1h")]).submit(job("x"), job("y"))
    cluster.wait("10m").update("y", priority="high")

    assert (cluster["y"].waiting_since, cluster.wait("1h").running) == (0, ["y"])


@pytest.mark.parametrize(("limit", "ends"), [("2h", 7200), ("30m", 1800), ("1m", 600), ("none", 18000)])
def test_a_running_jobs_time_limit_can_move(limit, ends):
    cluster = Cluster(running=[job("x", time_limit="1h", runs_for="5h")]).wait("10m").update("x", time_limit=limit)

    assert cluster.wait("1d")["x"].finished == ends


def test_a_running_job_can_opt_in_to_giving_way():
    cluster = Cluster(node(cpu=1), running=[job("x")]).submit(job("high", priority="high"))

    assert cluster.update("x", preempt="requeue").running == ["high"]


def test_a_failed_job_can_be_given_more_and_retried():
    cluster = Cluster().submit(job("x", runs_for="1m", exit_code=1)).wait("1m").update("x", memory="8Gi")

    assert cluster.ask(Retry, "x")["x"].live.amount.memory == 8 * GIB


def test_resizing_an_array_leaves_its_running_tasks_alone():
    cluster = Cluster().submit(job("x", array="0-2%1")).update("x", cpu=2)

    assert [cluster[f"x_{task}"].terms.request.cpu for task in range(3)] == [1000, 2000, 2000]


def test_a_task_that_asks_for_something_else_keeps_its_place_under_the_cap():
    cluster = Cluster(node(gpus=["T4", "A100"])).submit(job("x", gpu_model="T4", array="0-4%2"))

    assert cluster.update("x_1", gpu_model="any").running == ["x_0", "x_1"]


REFUSED = {
    "resizing a running job": ("busy", {"memory": "2Gi"}, "Cancel it, update it, then retry it"),
    "no change at all": ("wide", {}, "nothing to change"),
    "growing past every node": ("wide", {"cpu": 5}, "No node can ever hold 5 CPUs"),
    "a model with no GPUs": ("wide", {"gpu": 0, "gpu_model": "T4"}, "but no GPUs"),
    "a dependency for a running job": ("busy", {"after": ["wide"]}, "too late"),
    "a dependency for one task": ("array_1", {"after": ["busy"]}, "Update job 4 instead"),
    "a backfilled job outstaying its gap": ("filler", {"time_limit": "2h"}, r"job 2 \(wide\), which a limit over 1h"),
    "a backfilled job dropping its limit": ("filler", {"time_limit": "none"}, "Room is being held"),
}


@pytest.mark.parametrize(("name", "changes", "words"), REFUSED.values(), ids=REFUSED)
def test_an_update_that_cannot_be_kept_is_refused(name, changes, words):
    cluster = Cluster(running=[job("busy", cpu=2, time_limit="1h")]).submit(job("wide", cpu=4))
    cluster.submit(job("filler", time_limit="10m"), job("array", array="0-1"))

    with pytest.raises(Refusal, match=words):
        cluster.update(name, **changes)


def test_a_job_on_another_resource_than_the_holder_needs_may_run_longer():
    cluster = Cluster(
        node(cpu=8, gpus=["T4"]), running=[job("training", gpu=1, time_limit="3h"), job("x", time_limit="1h")]
    )
    cluster.submit(job("waiter", gpu=1)).update("x", time_limit="9h")

    assert cluster["x"].deadline == 9 * 3600
