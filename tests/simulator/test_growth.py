import json
import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dibs.core.events import Cancel, NodeLost, NodeSeen
from dibs.core.explaining.why import why
from dibs.core.growth.model import RaiseFailed, ReleaseFailed, is_given_back
from dibs.core.jobs.ids import JobId
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, HOUR, MINUTE
from dibs.documents.policy.spec import read_policy
from dibs.simulator.results import results_of
from dibs.simulator.scenario import read_scenario
from dibs.simulator.simulation import Simulation
from tests.core import invariants

TYPES = {
    "large": {"cpu": 16, "memory": "64Gi", "price": 0.8, "max": 2},
    "small": {"cpu": 4, "memory": "16Gi", "price": 0.2, "max": 3},
    "gpu": {"cpu": 8, "memory": "32Gi", "gpu": 1, "gpu_model": "T4", "price": 1, "max": 1},
}


def cloud(*jobs, pool=None, nodes=({"name": "lab", "cpu": 2},), **policy):
    pools = {"cloud": {"node_types": TYPES, **(pool or {})}, **policy.pop("pools", {})}
    scenario = {
        "policy": {"pools": pools, **policy},
        "nodes": nodes,
        "jobs": [{"runs_for": "1h", **job} for job in jobs],
    }
    return Simulation(read_scenario(json.dumps(scenario), "s.json"))


def play(simulation, until):
    while (now := simulation.next_moment) <= until:
        simulation.step(now)
    simulation.state.advance(until)
    return simulation


def raised(simulation):
    return sorted(each.node_type for each in simulation.state.comings.raises.values())


def reason(simulation, number=1):
    return why(simulation.state, simulation.state.job(JobId(number))).reason


def off_line(simulation):
    """Nodes then come and go only as the test says."""
    simulation.cloud = SimpleNamespace(next_moment=float("inf"), reports=tuple)
    return simulation


def arrive(simulation, node_type, name, **changes):
    prospect = next(spec for spec in simulation.state.prospects if spec.type == node_type)
    simulation.send(NodeSeen(replace(prospect, name=name, **changes)))
    simulation.step(simulation.state.now)


WHAT_IS_RAISED = {
    "nothing, for work that fits": ([{"cpu": 2}], {}, []),
    "the cheapest type that fits": ([{"cpu": 3}], {}, ["small"]),
    "a dearer type where the cheapest is too small": ([{"cpu": 5}], {}, ["large"]),
    "the type with the GPU": ([{"gpu_model": "T4"}], {}, ["gpu"]),
    "the type that is named, though a node is free": ([{"node_type": "large"}], {}, ["large"]),
    "one node for jobs that can share it": ([{"cpu": 1, "array": "1-6"}], {}, ["small"]),
    "the next cheapest past a maximum": ([{"cpu": 4, "array": "1-5"}], {}, ["large", "small", "small", "small"]),
    "no more than the maximum": ([{"gpu": 1, "array": "1-5"}], {}, ["gpu"]),
    "all of a gang's nodes": ([{"cpu": 3, "nodes": 3}], {}, ["small"] * 3),
    "only what a quota lets start": ([{"cpu": 4, "array": "1-5"}], {"rules": [{"quota": {"jobs": 2}}]}, ["small"] * 2),
    "only what an array's limit lets start": ([{"cpu": 4, "array": "1-5%1"}], {}, ["small"]),
    "only what the pool's cap lets start": ([{"cpu": 4, "array": "1-5"}], {"pool": {"max_jobs": 1}}, ["small"]),
    "only what can be controlled": (
        [{"cpu": 4, "array": "1-5"}],
        {"nodes": [{"name": "head", "cpu": 1, "role": "control"}], "control": {"slots_per_cpu": 2}},
        ["small"] * 2,
    ),
    "nothing, for work that keeps to another pool": ([{"cpu": 2, "pool": "default", "array": "1-3"}], {}, []),
    "a type of the pool that is preferred, though it is dearer": (
        [{"cpu": 3, "pool": "near,cloud"}],
        {"pools": {"near": {"node_types": {"close": {**TYPES["small"], "price": 9}}}}},
        ["close"],
    ),
}


@pytest.mark.parametrize(("jobs", "site", "types"), WHAT_IS_RAISED.values(), ids=WHAT_IS_RAISED)
def test_what_is_raised(jobs, site, types):
    simulation = play(cloud(*jobs, **site), MINUTE)
    assert raised(simulation) == types
    assert {job["state"] for job in results_of(simulation.run())["jobs"]} == {"succeeded"}


REFUSED = {
    "larger than every type": ({"cpu": 17}, "The largest job that fits a new large has 16 CPUs"),
    "larger than the type that it names": ({"cpu": 5, "node_type": "small"}, "a new small has 4 CPUs"),
    "a type that there is not": ({"node_type": "huge"}, "There is no node that"),
    "a gang wider than the maximum": ({"gpu": 1, "nodes": 2}, "1 could ever hold a rank"),
    "what a cluster cannot do": ({"cpu": 3, "preempt": "freeze"}, "Kubernetes cannot freeze"),
}


@pytest.mark.parametrize(("job", "message"), REFUSED.values(), ids=REFUSED)
def test_work_that_no_type_can_hold_is_refused_at_once(job, message):
    (result,) = results_of(cloud(job).run())["jobs"]
    assert result["state"] == "refused"
    assert message in result["reason"]["message"]


def test_a_job_says_what_it_waits_for_and_its_node_goes_back_once_it_has_stood_empty():
    simulation = play(cloud({"cpu": 3}), MINUTE)
    assert reason(simulation).message == "It waits for the cluster to grow. A node of type small was asked for 1m ago."
    leaves = 2 * MINUTE + HOUR + 10 * MINUTE
    assert set(play(simulation, leaves - 1).state.nodes) == {"lab", "small-1"}
    assert set(play(simulation, leaves).state.nodes) == {"lab"}
    assert results_of(simulation)["summary"]["utilisation"] == pytest.approx(3 * 60 / (2 * 62 + 4 * 60))


def test_some_nodes_can_be_kept():
    types = {"small": TYPES["small"] | {"keep": 1}}
    simulation = cloud({"cpu": 4, "array": "1-3"}, pool={"node_types": types}).run()
    assert Counter(node.spec.type for node in simulation.state.nodes.values()) == {"lab": 1, "small": 1}


@pytest.mark.parametrize(
    ("pool", "left"), [({}, []), ({"raise_command": "up"}, ["small"])], ids=["autoscaler", "command"]
)
def test_a_node_that_is_no_longer_needed_is_called_off_where_it_can_be(pool, left):
    simulation = play(cloud({"cpu": 3}, pool=pool), MINUTE)
    simulation.send(Cancel(JobId(1), "ada"))
    simulation.step(MINUTE)
    assert raised(simulation) == left


def test_a_type_that_fails_is_passed_over_for_a_while():
    simulation = play(off_line(cloud({"cpu": 16}, {"cpu": 3, "node_type": "small"}, {"cpu": 4, "at": "30s"})), 10)
    (small,) = [number for number, each in simulation.state.comings.raises.items() if each.node_type == "small"]
    simulation.send(RaiseFailed(small, "It broke."))
    assert raised(play(simulation, MINUTE)) == ["large", "large"]
    assert reason(simulation, 2).message == "No present node can take it. It broke. Dibs asks again in 4m10s."
    assert raised(play(simulation, 5 * MINUTE + 10)) == ["large", "large", "small"]
    assert "No node of type large came within 10m." in reason(play(simulation, 11 * MINUTE)).message


def test_a_node_that_is_still_starting_counts_once():
    simulation = play(off_line(cloud({"cpu": 4, "node_type": "small", "array": "1-2"})), 10)
    arrive(simulation, "small", "first", closed="It is not ready.")
    assert raised(play(simulation, 20)) == ["small"] * 2
    arrive(simulation, "small", "first")
    assert raised(play(simulation, 30)) == ["small"]


def test_a_type_that_turns_out_too_small_is_not_raised_again_for_the_same_job():
    simulation = play(off_line(cloud({"memory": "16Gi", "node_type": "small"})), 10)
    arrive(simulation, "small", "first", memory=15 * GIB)
    assert (raised(play(simulation, HOUR)), reason(simulation).code) == ([], "too_large")


def test_a_node_that_does_not_go_is_used_again_and_one_that_was_switched_off_can_return():
    simulation = play(off_line(cloud({"cpu": 3, "runs_for": "1m"}, {"cpu": 3, "at": "2h"})), 10)
    arrive(simulation, "small", "box")
    node = simulation.state.nodes["box"]
    assert is_given_back(play(simulation, 12 * MINUTE) and node.drain)
    simulation.send(ReleaseFailed("box"))
    simulation.step(12 * MINUTE)
    assert (play(simulation, 21 * MINUTE) and node.drain) is None
    assert is_given_back(play(simulation, 22 * MINUTE) and node.drain)
    simulation.send(NodeLost("box"))
    assert raised(play(simulation, 2 * HOUR)) == ["small"]
    arrive(simulation, "small", "box")
    assert (raised(play(simulation, 2 * HOUR + 5)), list(node.tenants)) == ([], [JobId(2)])


@pytest.mark.parametrize("seed", range(25))
def test_random_work_all_runs_within_the_maxima_and_no_node_goes_with_work_on_it(seed):
    pick = random.Random(seed).choice
    sizes = [{"cpu": 1}, {"cpu": 3}, {"cpu": 4, "array": "1-4"}, {"cpu": 12}, {"gpu": 1}, {"cpu": 3, "nodes": 2}]
    jobs = [
        {**pick(sizes), "user": pick("ab"), "at": f"{pick(range(90))}m", "runs_for": f"{pick([1, 9, 40])}m"}
        for _ in range(20)
    ]
    simulation = cloud(*jobs, pool=pick([{}, {"raise_command": "up"}, {"max_jobs": 3}, {"idle_timeout": "1s"}]))
    state = simulation.state
    while (now := simulation.next_moment) < float("inf"):
        simulation.step(now)
        invariants.check_ledger(state)
        counts = Counter([*(node.spec.type for node in state.nodes.values()), *raised(simulation)])
        assert all(counts[name] <= kind["max"] for name, kind in TYPES.items())
        assert not any(node.tenants for node in state.nodes.values() if node.drain)
    assert {(job["state"], job["attempts"]) for job in results_of(simulation)["jobs"]} == {("succeeded", 1)}
    assert list(state.nodes) == ["lab"]


MISTAKES = {
    "node_types: {a: {cpu: 1, memory: 1Gi, max: 1}}": "price",
    "node_types: {a: {cpu: 1, memory: 1Gi, max: 1, price: $1}}": "with no currency",
    "node_types: {a: {cpu: 1, memory: 1Gi, max: 1, price: 1, keep: 2}}": "more than max",
    "raise_command: up": "Add node_types",
    "node_types: {a: {cpu: 1, memory: 1Gi, max: 1, price: 1}}, release_command: down": "goes with raise_command",
    "node_types: {taken: {cpu: 1, memory: 1Gi, max: 1, price: 1}}": "Pool other has this type too",
}


@pytest.mark.parametrize(("keys", "message"), MISTAKES.items())
def test_mistakes_in_a_pool_that_grows(keys, message):
    other = "{node_types: {taken: {cpu: 1, memory: 1Gi, max: 1, price: 1}}}"
    with pytest.raises(Refusal, match=message):
        read_policy(f"pools: {{cloud: {{{keys}}}, other: {other}}}", "p.yaml")


def test_the_first_nodes_of_a_gang_wait_for_the_last_however_long_they_stand_empty():
    simulation = play(off_line(cloud({"cpu": 3, "nodes": 2}, pool={"idle_timeout": "1m"})), 10)
    arrive(simulation, "small", "first")
    arrive(play(simulation, MINUTE), "small", "second", closed="It is not ready.")
    assert not play(simulation, 9 * MINUTE).state.drains
    arrive(simulation, "small", "second")
    assert [len(simulation.state.nodes[name].tenants) for name in ("first", "second")] == [1, 1]


def test_machines_that_were_ordered_and_never_came_count_towards_the_maximum_for_a_day():
    simulation, ordered = off_line(cloud({"node_type": "small"}, pool={"raise_command": "up"})), set()
    for minute in range(24 * 60):
        ordered.update(play(simulation, minute * MINUTE).state.comings.raises)
    assert len(ordered) == 3
    assert "That counts, for a day, 3 that raise_command ordered" in reason(simulation).message
    assert len(play(simulation, 24 * HOUR + 11 * MINUTE).state.comings.awaited) == 1


def test_a_site_may_have_no_node_but_those_that_a_replaced_policy_raises():
    scenario = "{nodes: [{name: head, cpu: 1, role: control}], jobs: [{runs_for: 1m}]}"
    policy = json.dumps({"pools": {"cloud": {"node_types": TYPES}}}), "policy.json"
    (job,) = results_of(Simulation(read_scenario(scenario, "s.yaml", policy)).run())["jobs"]
    assert (job["node"], job["controller"], job["started"]) == ("small-1", "head", 2 * MINUTE)
