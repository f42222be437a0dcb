"""Where GPU work goes, so that what is left is of use to the jobs to come."""

from collections import Counter

import pytest

from dibs.core.resources import Amount, Request
from dibs.core.scheduling.packing import WasteGauge
from dibs.core.text.units import GIB
from tests.core.cluster import Cluster, job, node

HALF_A_GPU = 1000, GIB, 500


@pytest.mark.parametrize(
    ("need", "free", "added"),
    [
        (Request(1000, GIB, 300), Amount(64000, 64 * GIB, (1000,)), 0),
        (Request(1000, GIB, 300), Amount(64000, 64 * GIB, (700, 1000)), 400),
        (Request(1000, GIB, 300), Amount(64000, 64 * GIB, (400, 1000)), -300),
        (Request(1000, GIB), Amount(2000, 64 * GIB, (1000,)), 200),
        (Request(1000, GIB), Amount(1000, 64 * GIB, (500,)), 700),
    ],
    ids=["enough is left", "a crumb is left", "a crumb is used", "CPU for half of it", "no CPU for any of it"],
)
def test_the_waste_that_a_job_adds_where_all_others_take_half_a_gpu(need, free, added):
    assert WasteGauge(Counter([HALF_A_GPU])).waste_added(need, free) == added


def with_others_running(**size):
    """Node a has 0.7 of a GPU free, b a whole one, and the jobs that show what the site runs have filled c."""
    nodes = [node(name, cpu=32, gpus=["T4"] * count) for name, count in (("a", 1), ("b", 1), ("c", 4))]
    others = job("others", node_type="c", array=f"1-{int(4 / size['gpu'])}", **size)
    return Cluster(*nodes).submit(job("first", gpu=0.3, node_type="a"), others)


@pytest.mark.parametrize(("usual", "goes_to"), [(0.5, "b"), (1, "a")])
def test_the_same_job_goes_where_it_leaves_what_this_site_can_use(usual, goes_to):
    assert with_others_running(gpu=usual).submit(job("x", gpu=0.3))["x"].live.node == goes_to


def test_work_without_a_gpu_leaves_the_cpu_that_a_free_gpu_needs():
    nodes = node("tight", cpu=4, gpus=["T4"]), node("roomy", cpu=16, gpus=["T4"] * 2), node("c", gpus=["T4"])
    cluster = Cluster(*nodes, running=[job("trainer", cpu=4, gpu=1, node_type="c")])

    assert cluster.submit(job("x", cpu=2))["x"].live.node == "roomy"


def test_a_job_may_name_several_models():
    cluster = Cluster(node("a", gpus=["T4"]), node("b", gpus=["V100M32"]), node("c", gpus=["NVIDIA A10"]))
    cluster.submit(job("x", gpu_model="a10|V100M32", array="0-2"))

    assert [cluster[name].live.node for name in cluster.running] == ["b", "c"]
