"""Real nodes, cut into shares and then filled by the real scheduler."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dibs.core.policy.shares import most_shares, share_of
from dibs.core.resources import Request
from dibs.core.text.units import LEAST_MEMORY
from dibs.profiles.writing import as_policy
from dibs.simulator.results import results_of
from dibs.simulator.scenario import read_scenario
from dibs.simulator.simulation import Simulation
from tests.profiles.parts import container, generated, kube_list, kube_node, kube_pod, node, state_of, terms
from tests.profiles.shapes import HIGH_CPU, PUBLISHED, SHAPES

EVERY_SHAPE = SHAPES | HIGH_CPU


def from_kubectl(name, **source):
    (cpu, memory), (daemons_cpu, daemons_memory) = EVERY_SHAPE[name]
    daemons = kube_pod("daemons", "a", container(f"{daemons_cpu}m", str(daemons_memory)))
    return generated(nodes=kube_list(kube_node("a", name, f"{cpu}m", str(memory)), daemons), **source)


def available(name):
    return [has - taken for has, taken in zip(*EVERY_SHAPE[name], strict=True)]


def starts(name, policy, *jobs):
    """When each job starts, on one node of this type, beside a larger one of another."""
    cpu, memory = available(name)
    nodes = [{"name": "a", "node_type": name, "cpu": f"{cpu}m", "memory": memory}, {"name": "other", "cpu": 200}]
    scenario = str({"nodes": nodes, "jobs": [{"runs_for": "1s", **job} for job in jobs]})
    results = results_of(Simulation(read_scenario(scenario, "scenario", (policy, "policy"))).run())
    assert {job["node"] for job in results["jobs"]} == {"a"}
    return sorted(job["started"] for job in results["jobs"])


@pytest.mark.parametrize(("name", "count", "memory", "cpu", "cpu_limit"), PUBLISHED)
def test_published_sizes_are_reproduced_to_the_byte(name, count, memory, cpu, cpu_limit):
    [draft] = from_kubectl(name, shares=count)
    millicores = int(Fraction(cpu) * 1000), int(Fraction(cpu_limit) * 1000)
    assert draft["resources"] == {"cpu": millicores[0] / 1000, "memory": memory, "gpu": 0}
    assert draft["limits"] == {"cpu": millicores[1] / 1000, "memory": memory}

    declared = f"profiles: {{{draft['name']}: {{node_type: {name}, share: 1/{count}}}}}"
    for policy in as_policy([draft]), declared:
        got = terms(state_of(policy, node("a", name, *available(name))), draft["name"])
        assert (got.request.cpu, got.cpu_limit or got.request.cpu, got.request.memory) == (*millicores, memory)


@pytest.mark.parametrize("name", EVERY_SHAPE)
def test_n_shares_fit_and_one_more_does_not(name):
    cpu, memory = available(name)
    drafts = from_kubectl(name, shares=list(range(1, 33)))
    assert [draft["share"] for draft in drafts] == list(range(1, 33))
    for draft in drafts:
        count, size = draft["share"], draft["resources"]
        assert count * round(size["cpu"] * 1000) <= cpu
        assert count * size["memory"] <= memory < (count + 1) * size["memory"]
        jobs = {"profile": draft["name"], "array": f"0-{count}"}
        assert starts(name, as_policy([draft]), jobs) == [0] * count + [1]


@pytest.mark.parametrize("name", HIGH_CPU)
def test_a_dedicated_profile_takes_a_high_cpu_node_whatever_max_node_share_is(name):
    [draft] = from_kubectl(name, dedicated=True)
    cpu, memory = available(name)
    assert (draft["name"], draft["dedicated"], draft["share"]) == (f"{name}-dedicated", True, 1)
    assert cpu / 2 < draft["resources"]["cpu"] * 1000 <= cpu
    assert memory / 2 < draft["resources"]["memory"] <= memory

    # The crumb would fit in the margin.
    policy = as_policy([draft]) + f"  crumb: {{node_type: {name}, resources: {{cpu: 1m, memory: 4Mi}}}}\n"
    policy += "pools: {default: {max_node_share: 0.25}}"
    assert starts(name, policy, {"profile": draft["name"], "array": "0-1"}, {"profile": "crumb"}) == [0, 1, 2]


@given(
    st.integers(1, 10**6),
    st.integers(LEAST_MEMORY, 2**44),
    st.integers(0, 16),
    st.integers(1, 1000),
    st.none() | st.fractions(0, Fraction(99, 100)),
)
def test_shares_never_add_up_to_more_than_the_node(cpu, memory, gpus, count, margin):
    whole = Request(cpu, memory, gpus * 1000)
    share = share_of(whole, count, margin)
    assert all(share[name] * count <= getattr(whole, name) for name in ("cpu", "memory", "gpu"))
    assert (share["cpu"] > 0 and share["memory"] >= LEAST_MEMORY) == (count <= most_shares(whole, margin))
