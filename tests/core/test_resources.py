"""Fitting work onto nodes: exact fractions, GPUs, and what can never fit."""

import random

import pytest

from dibs.core.events import Cancel, NodeSeen
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, MIB
from tests.core.cluster import Cluster, job, node


def test_tenths_of_a_cpu_add_up_exactly_even_after_churn():
    cluster = Cluster(node(cpu=1), checked=False).submit(job("tenth", cpu=0.1, array="0-10", runs_for="1m"))
    assert (len(cluster.running), cluster.named("pending")) == (10, ["tenth_10"])

    dice = random.Random(0)
    for index in range(1000):
        cluster.submit(job(str(index), cpu=dice.choice([0.1, 0.2, 0.7]), runs_for=f"{dice.randint(1, 9)}s")).wait(3)

    assert cluster.wait("1h").state.ledger.on_node("a").total[:3] == (0, 0, 0)
    assert cluster.submit(job("whole", cpu=1)).running == ["whole"]


def test_four_cpus_run_five_jobs_of_seven_tenths():
    cluster = Cluster(node(cpu=4)).submit(job("x", cpu=0.7, array="0-5"))

    assert len(cluster.running) == 5
    assert "0.7 CPUs asked, 0.5 CPUs free" in cluster.reason("x_5").message


GPU_CASES = {
    "whole GPUs are never shared": ([{"gpu": 2}, {"gpu": 1}, {"gpu": 1}], [[0, 1], [2], None]),
    "fractions fill one device before the next": ([{"gpu": 0.5}, {"gpu": 0.5}, {"gpu": 0.5}], [[0], [0], [1]]),
    "a fraction is never split between devices": ([{"gpu": 0.6}] * 4, [[0], [1], [2], None]),
    "a whole GPU needs a device with nobody on it": ([{"gpu": 0.1}, {"gpu": 3}], [[0], None]),
    "a model is matched by whole words, in any case": ([{"gpu_model": "a100"}, {"gpu_model": "A100"}], [[2], None]),
    "a job that asks for none gets none": ([{}], [[]]),
}


@pytest.mark.parametrize(("asked", "devices"), GPU_CASES.values(), ids=GPU_CASES)
def test_which_devices_jobs_get(asked, devices):
    cluster = Cluster(node(cpu=8, gpus=["Tesla T4", "Tesla T4", "NVIDIA A100-SXM4-40GB"]))
    for index, keys in enumerate(asked):
        cluster.submit(job(str(index), **keys))

    attempts = [cluster[str(index)].live for index in range(len(asked))]
    assert [attempt and attempt.amount.device_indexes for attempt in attempts] == devices


def test_a_change_and_a_restart_do_not_give_a_busy_gpu_to_another_job():
    cluster = Cluster(node(gpus=["T4", "T4"]), running=[job("gone", gpu=1), job("A", gpu=1)]).ask(Cancel, "gone")
    cluster.update("A", priority="high").restart().submit(job("B", gpu=1), job("C", gpu=1))

    assert {name: cluster[name].live.amount.device_indexes for name in cluster.running} == {"A": [1], "B": [0]}


def test_cpu_work_goes_to_the_fullest_node_and_leaves_gpu_nodes_for_last():
    cluster = Cluster(node("gpu", cpu=2, gpus=["T4"]), node("large", cpu=3), node("small", cpu=2))
    cluster.submit(job("x", array="0-5"))

    assert [cluster[f"x_{task}"].live.node for task in range(6)] == ["small"] * 2 + ["large"] * 3 + ["gpu"]


TOO_LARGE = {
    "CPUs": ({"cpu": 9}, "fits wide has 8 CPUs and 16Gi of memory."),
    "memory": ({"memory": "65Gi"}, "fits deep has 4 CPUs, 64Gi of memory"),
    "each part fits some node, but not the same one": ({"cpu": 8, "memory": "20Gi"}, "fits wide has 8 CPUs and 16Gi"),
    "GPUs": ({"gpu": 3}, "fits deep has 4 CPUs, 64Gi of memory and 2 GPUs."),
    "a model that is not here": ({"gpu_model": "T40"}, "no such GPU. The GPU models here are T4."),
}


@pytest.mark.parametrize(("asked", "words"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_job_that_can_never_fit_is_refused_with_the_largest_that_could(asked, words):
    cluster = Cluster(node("wide", cpu=8), node("deep", memory="64Gi", gpus=["T4", "T4"]))

    with pytest.raises(Refusal) as refusal:
        cluster.submit(job("huge", **asked))

    assert words in refusal.value.reason.message
    assert (refusal.value.reason.code, cluster.state.submissions) == ("too_large", {})
    assert cluster.submit(job("largest", **refusal.value.reason.details["largest"])).running == ["largest"]


@pytest.mark.parametrize(
    ("spec", "expected"), [(node(), (1000, 512 * MIB)), (node(cpu=0.2, memory="0.25Gi"), (200, GIB // 4))]
)
def test_defaults_are_cut_down_to_the_node(spec, expected):
    assert Cluster(spec, running=[job("plain")])["plain"].terms.request[:2] == expected


def test_defaults_fit_a_node_that_has_the_rest_of_what_was_asked():
    nodes = node("cpu", cpu=0.5, memory="8Gi"), node("gpu", cpu=2, memory="256Mi", gpus=["T4"])

    assert Cluster(*nodes).submit(job("plain"), job("gpu", gpu=1)).running == ["plain", "gpu"]


def test_a_node_that_shrinks_keeps_its_work_and_a_job_that_no_longer_fits_blocks_nobody():
    cluster = Cluster(node(cpu=4), running=[job("busy", cpu=3, runs_for="1h")])
    cluster.submit(job("wide", cpu=4)).submit(job("small", cpu=2, runs_for="1m")).send(NodeSeen(node(cpu=2)))

    assert (cluster.running, cluster.reason("wide").code) == (["busy"], "too_large")
    assert cluster.wait("2h").named("succeeded") == ["busy", "small"]
    assert cluster.send(NodeSeen(node(cpu=4))).running == ["wide"]
