import pytest

from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.text.units import GIB, MIB
from dibs.simulator.traces.alibaba import Pod, nodes_in, pods_in
from dibs.simulator.traces.source import Source
from tests.simulator.traces.files import jobs, read, refusal, replay, skipped, starts

NODES = "sn,cpu_milli,memory_mib,gpu,model\nplain,8000,4096,0,\nsmall,8000,4096,1,T4\nlarge,8000,4096,2,V100M32\n"
HEAD = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time\n"
PODS = HEAD + "a,500,1024,1,460,T4,LS,Running,10,130,30\nb,2000,0,2,1000,,BE,Failed,20,70,20\n"


def test_the_lists_give_nodes_and_pods_whatever_their_times(tmp_path):
    (tmp_path / "nodes.csv").write_text(NODES)
    (tmp_path / "pods.csv").write_text("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,500,1024,1,460\nb,0,0,0,0\n")

    assert nodes_in(Source.at(tmp_path / "nodes.csv"))[:2] == [
        NodeSpec("plain", 8000, 4 * GIB),
        NodeSpec("small", 8000, 4 * GIB, (Gpu(0, "T4"),)),
    ]
    assert pods_in(Source.at(tmp_path / "pods.csv")) == [Pod("a", 500, GIB, 460, None), Pod("b", 1, 4 * MIB, 0, None)]


SAVED = {
    "as published": PODS,
    "with semicolons and capitals": PODS.replace(",", ";").replace("name;cpu_milli", "Name;CPU_milli"),
    "with headings as words": PODS.replace("cpu_milli", "CPU Milli").replace("num_gpu", "Num GPU"),
    "with mixed line ends": PODS.replace("\n", "\r", 1),
    "by pandas": "," + HEAD + "0,a,500,1024,1,460,T4,LS,,10,130,30.0\n1,b,2000,0,2,1000,nan,BE,,20,70,20.0\n",
    "by R": PODS.replace("b,2000", '"b",2e+03'),
    "under a title, with a total": f"Pods\n\n{PODS},,,\nTotal,2500,1024,3,1460,,,,30,200,50\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_pod_arrives_when_created_and_runs_as_long_as_it_was_on_a_node(text):
    workload = read(text, nodes=NODES)

    assert not workload.skipped
    assert jobs(workload) == [
        (10, "LS", 100, {"cpu": 500, "memory": GIB, "gpu": 460, "gpu_model": "T4"}),
        (20, "BE", 50, {"cpu": 2000, "memory": 4 * MIB, "gpu": 2000, "gpu_model": None}),
    ]


def test_pods_share_a_gpu_until_it_is_full():
    assert starts(read(HEAD + "p,1,64,1,460,T4,LS,,0,60,0\n" * 3, nodes=NODES)) == [0, 0, 60]


def test_any_of_the_models_in_a_spec_will_do():
    lives = replay(read(HEAD + "p,1,64,1,1000,V100M16|V100M32,LS,,0,60,0\n", nodes=NODES)).simulation.lives.values()
    assert [(life.refusal, life.job.attempt and life.job.attempt.node) for life in lives] == [(None, "large")]


def test_pods_that_cannot_be_replayed_are_counted():
    rows = "c,1,64,0,0,,BE,Pending,5,9,\nd,1,64,2,500,,,,0,9,0\ne,12.000,64,0,0,,,,0,9,0\nf,1,64,0,0,,,,0,3,4\n"
    assert skipped(read(PODS + rows, nodes=NODES)) == {
        "never scheduled, so no run time": (1, 4),
        "neither whole GPUs nor a share of one": (1, 5),
        "a cpu_milli that is not a plain whole number": (1, 6),
        "deleted before it was scheduled": (1, 7),
    }


REFUSED = {
    "Give the list of nodes with --nodes": (PODS, None),
    "This is a list of nodes. Give the list of pods as FILE": (NODES, PODS),
    "nodes: This is a list of pods, which goes as FILE": (PODS, PODS),
    "nodes, line 5: Two nodes are called plain": (PODS, NODES + "plain,1,4,0,\n"),
    "nodes, line 5: This node has a gpu that is not": (PODS, NODES + "odd,1,4,two,\n"),
    "line 1: It has no column called scheduled_time": (PODS.replace("scheduled_time", "x"), NODES),
    "nodes:2: nodes[1].name: Two nodes are called a-2": (
        PODS,
        "nodes: [{name: a, cpu: 1, count: 2},\n {name: a-2, cpu: 1}]",
    ),
    "A scenario lists its own nodes": ("nodes: [{name: a, cpu: 1}]", NODES),
}


@pytest.mark.parametrize(("message", "files"), REFUSED.items(), ids=REFUSED)
def test_a_wrong_list_is_told_so(message, files):
    assert message in refusal(files[0], nodes=files[1])
