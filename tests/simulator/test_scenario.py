import pytest

from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB
from dibs.simulator.scenario import read_scenario
from tests.documents.saved import SAVED_AS

TEXT = """\
policy: {}
until: 24h
nodes:
  - {name: a, cpu: 8, memory: 32Gi, gpu: 2, gpu_model: T4, role: hybrid}
jobs:
  - {name: wide, user: ada, at: 7m, runs_for: 10m, cpu: 8, memory: 1Gi, time_limit: 1h}
  - name: 3.10
    runs_for: 1:30:00
    repeat: {every: 5m, times: 3}
"""


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_scenario_reads_the_same_however_it_was_saved(save):
    scenario = read_scenario(save(TEXT), "s.yaml")

    assert scenario == read_scenario(TEXT, "s.yaml")
    assert [(each.name, each.at) for each in scenario.arrivals] == [
        ("3.10", 0),
        ("3.10", 300),
        ("wide", 420),
        ("3.10", 600),
    ]
    assert scenario.arrivals[2].asked == {"name": "wide", "cpu": 8000, "memory": GIB, "time_limit": 3600}


def test_jobs_can_share_keys_through_an_anchor():
    text = "nodes: [{name: a, cpu: 1}]\njobs:\n- &usual {runs_for: 1m, cpu: 1}\n- {<<: *usual, CPU: 2}"

    assert [(each.asked, each.script.runs_for) for each in read_scenario(text, "s").arrivals] == [
        ({"cpu": 1000}, 60),
        ({"cpu": 2000}, 60),
    ]


def test_a_policy_file_replaces_the_whole_policy_and_answers_for_its_own_mistakes():
    text = TEXT.replace("policy: {}", "policy: {scheduling: {quantum: 5m}}")
    scheduling = read_scenario(text, "s.yaml", ("scheduling: {order: fifo}", "p.yaml")).policy.scheduling

    assert (scheduling.order, scheduling.quantum) == ("fifo", 3600)
    with pytest.raises(Refusal, match=r"^p\.yaml:1: "):
        read_scenario(text, "s.yaml", ("order: fifo", "p.yaml"))


NODE = "nodes:\n- {name: a, cpu: 4}\n"
TIMED = NODE + "until: 2h\n"
MISTAKES = {
    "jobs: []": "1: nodes: It is missing",
    "nodes: []\njobs: []": "1: nodes: No node can run jobs. Add one",
    "jobs: []\nnodes:\n  name: a": "2: nodes: This must be a list",
    NODE + "- {name: a, cpu: 2}\njobs: []": "3: nodes[1].name: Two nodes are called a. Rename one.",
    NODE + "- {name: b, cpu: 2, gpu_model: T4}\njobs: []": "3: nodes[1].gpu_model: The node has no GPUs. Add gpu: 1",
    NODE + "jobs:\n- {runs_for: 10}": "4: jobs[0].runs_for: '10' has no unit. Write 10s, 10m, 10h or 10d.",
    NODE + "jobs:\n- {runs_for: 1m, cpu: 1,5}": "4: jobs[0].5: The comma before '5' has split a number.",
    NODE + "jobs:\n- {runs_for: 1m, array: 1,3}": "4: jobs[0].3: The comma before '3' has split a number.",
    NODE + "jobs:\n- runs_for: 1m\n  timelimit: 1h": "5: jobs[0].timelimit: There is no such key. Did you mean",
    NODE + "jobs:\n- {name: x}": "4: jobs[0]: It has no runs_for, so it never ends.",
    NODE + "jobs:\n- {runs_for: 1m, after: x}": "4: jobs[0].after: No job is called x.",
    NODE + "jobs:\n- {name: x, runs_for: 1m, after: x}": "4: jobs[0].after: This makes a cycle: x after x.",
    NODE + "jobs:\n- {name: x, runs_for: 1m, at: 1h}\n- {runs_for: 1m, after: x}": "5: jobs[1].after: x arrives later",
    NODE + "jobs:\n- {runs_for: 1m, repeat: {times: 3}}": "4: jobs[0].repeat.every: It is missing",
    NODE + "jobs:\n- {runs_for: 1m, array: 0-9999, repeat: {every: 1s, times: 999}}": "3: jobs: A scenario may have",
    NODE + "jobs: []\npolicy:\n  scheduling: {quantum: 1}": "5: policy.scheduling.quantum: '1' has no unit.",
    NODE + "services: [{}]": "3: services: A service never ends. Give the scenario an until.",
    TIMED + "services:\n- {name: x}\n- {name: x}": "6: services[1].name: Two services are called x.",
    TIMED + "services:\n- {min_replicas: 2}": "5: services[0]: It has min-replicas, but autoscaling also needs",
    TIMED + "services:\n- {retries: 2}": "5: services[0]: A replica is always started again",
    TIMED + "services:\n- {tasks: [{at: 1m}]}": "5: services[0].tasks[0].runs_for: It is missing",
    TIMED + "services:\n- {at: 1h, scale: [{at: 1m, replicas: 2}]}": "5: services[0].scale[0].at: The service starts",
    NODE + "drains:\n- {node: z, at: 1m}": "4: drains[0].node: No node is called z.",
    NODE + "drains:\n- {node: a, at: 1m, resume_at: 1m}": "4: drains[0].resume_at: It must be later than `at`.",
}


@pytest.mark.parametrize(("text", "expected"), MISTAKES.items(), ids=MISTAKES.values())
def test_a_mistake_gets_its_file_its_line_and_the_fix(text, expected):
    with pytest.raises(Refusal) as refusal:
        read_scenario(text, "s.yaml")

    assert refusal.value.reason.message.startswith(f"s.yaml:{expected}")


def test_a_count_makes_equal_nodes_of_one_type():
    scenario = read_scenario("nodes: [{name: a, cpu: 2, count: 2}]\ndrains: [{node: a-2, at: 1h}]", "s.yaml")
    assert [(node.name, node.type, node.cpu) for node in scenario.nodes] == [("a-1", "a", 2000), ("a-2", "a", 2000)]
