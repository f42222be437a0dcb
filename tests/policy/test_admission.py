"""What a job gets, and what is refused."""

import pytest

from dibs.core.admission.requests import Choice, offer_for, retried_terms, updated_terms
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, HOUR, MIB
from dibs.documents.policy.spec import read_policy
from tests.policy.lab import node, state_of, terms_for

POLICY = """
groups:
  imaging: {members: [ada], quota: {gpu: 2}}
apps:
  solver: {version: 2.1, resources: {cpu: 1, memory: 2Gi}}
  hog: {resources: {memory: 20Gi}}
profiles:
  medium: {resources: {cpu: 2, memory: 8Gi}}
  huge: {resources: {cpu: 2, memory: 64Gi}}
rules:
  - {max: {cpu: 4, memory: 16Gi, time_limit: 2h}, may_override: false, priorities: [low, normal]}
  - {for: "group:imaging", app: solver, default: {memory: 8Gi}, max: {memory: 96Gi}, may_override: true}
  - {for: "user:cy", quota: {jobs: 0}}
"""

GRANTED = {
    "small defaults": ({}, (1000, 512 * MIB)),
    "less than the default": ({"cpu": 0.5, "memory": "100Mi"}, (500, 100 * MIB)),
    "the app's own": ({"user": "bo", "app": "solver"}, (1000, 2 * GIB)),
    "the rule's for the app": ({"app": "solver"}, (1000, 8 * GIB)),
    "exactly the maximum": ({"app": "solver", "cpu": 4, "memory": "96Gi"}, (4000, 96 * GIB)),
    "a profile, without may_override": ({"profile": "medium"}, (2000, 8 * GIB)),
}
REFUSED = {
    "above the default": (
        {"memory": "513Mi"},
        "is 512Mi of memory, by rule 1 (for everyone), with may_override: false",
    ),
    "a GPU": ({"gpu": 1}, "is 0 GPUs, by rule 1"),
    "a GPU by its model alone": ({"gpu_model": "T4"}, "is 0 GPUs, by rule 1"),
    "a limit in place of a reservation": ({"memory_limit": "1Gi"}, "is a limit of 512Mi of memory, by rule 1"),
    "a byte above the maximum": ({"app": "solver", "memory": 96 * GIB + 1}, "is 96Gi of memory, by the max of rule 2"),
    "a limit above the maximum": ({"app": "solver", "cpu_limit": 5}, "is a limit of 4 CPUs, by the max of rule 1"),
    "another group's rule": ({"user": "bo", "app": "solver", "memory": "3Gi"}, "bo may ask for is 2Gi"),
    "more than a quota": ({"app": "solver", "gpu": 3}, "is 2 GPUs, by the quota of group imaging"),
    "a quota of no jobs": ({"user": "cy"}, "cy may run no jobs: the quota of rule 3"),
    "above a profile": ({"profile": "medium", "memory": "9Gi"}, "is 8Gi of memory"),
    "a profile above the maximum": ({"profile": "huge"}, "The profile huge asks for 64Gi of memory"),
    "an app above the maximum": ({"app": "hog"}, "The app hog asks for 20Gi of memory"),
    "no time limit": ({"time_limit": "none"}, "is a time limit of 2h"),
    "a priority": ({"priority": "high"}, "ada may not use priority high: rule 1 (for everyone) allows low and normal"),
    "an image": ({"image": "python:3"}, "may not name an image"),
    "an unknown app": ({"app": "Solver"}, "Did you mean 'solver'?"),
    "an unknown pool": ({"pool": "gpu"}, "The pools here are default."),
    "a limit below its reservation": ({"cpu": 1, "cpu_limit": 0.5}, "A limit must be at least what is reserved"),
}


@pytest.mark.parametrize(("asked", "size"), GRANTED.values(), ids=GRANTED)
def test_granted(asked, size):
    terms = terms_for(state_of(POLICY), **asked)
    assert (terms.request[:2], terms.time_limit) == (size, 2 * HOUR)


@pytest.mark.parametrize(("asked", "message"), REFUSED.values(), ids=REFUSED)
def test_refused(asked, message):
    with pytest.raises(Refusal) as refusal:
        terms_for(state_of(POLICY, node(gpus=4)), **asked)
    assert message in refusal.value.reason.message


def test_a_refusal_carries_the_rule_and_the_most_as_data():
    with pytest.raises(Refusal) as refusal:
        terms_for(state_of(POLICY), app="solver", cpu=4.5)
    assert refusal.value.reason.details == {
        "resource": "cpu",
        "asked": 4.5,
        "most": 4,
        "rule": "the max of rule 1 (for everyone)",
    }


BURSTING = "rules: [{default: {memory: 1Gi, memory_limit: 4Gi}}]"


@pytest.mark.parametrize(
    ("asked", "reserved", "limit"),
    [({}, 1, 4), ({"memory": "2Gi"}, 2, 4), ({"memory": "8Gi"}, 8, 8), ({"memory_limit": "512Mi"}, 0.5, 0.5)],
)
def test_a_limit_is_never_below_its_reservation(asked, reserved, limit):
    terms = terms_for(state_of(BURSTING), **asked)
    assert (terms.request.memory, terms.memory_limit or terms.request.memory) == (reserved * GIB, limit * GIB)


LOW_LIMITS = {
    "rules: [{default: {cpu_limit: 0.5}}]": {},
    "apps: {a: {resources: {cpu_limit: 0.5}}}": {"app": "a"},
    "profiles: {a: {resources: {cpu_limit: 0.5}}}": {"profile": "a"},
}


@pytest.mark.parametrize(("policy", "asked"), LOW_LIMITS.items())
def test_a_limit_below_an_earlier_reservation_brings_that_down(policy, asked):
    terms = terms_for(state_of(policy), **asked)
    assert (terms.request.cpu, terms.cpu_limit) == (500, None)


def test_overcommitting_memory_can_be_forbidden():
    state = state_of("rules: [{max: {memory_limit: 0}}]")
    assert terms_for(state, memory="8Gi", memory_limit="8Gi").request.memory == 8 * GIB
    with pytest.raises(Refusal, match="a limit of 8Gi"):
        terms_for(state, memory="8Gi", memory_limit="9Gi")


QUARTERS = """
groups: {imaging: {members: [ada]}}
pools: {default: {max_node_share: 0.25}}
profiles: {whole: {node_type: a, dedicated: true}, half: {node_type: a, share: 1/2}}
rules: [{for: "group:imaging", default: {cpu: 16, cpu_limit: 32}, max: {cpu: 32}}]
"""


def test_max_node_share_binds_requests_limits_rules_and_profiles_but_not_dedicated_ones():
    state = state_of(QUARTERS, node(gpus=2))

    assert terms_for(state, cpu=8, memory="32Gi", gpu=1).request[:3] == (8000, 32 * GIB, 1000)
    assert (terms_for(state).request.cpu, terms_for(state).cpu_limit) == (8000, None)
    assert terms_for(state, profile="whole").request.place.dedicated
    for asked in ({"cpu": 8.001}, {"memory": "33Gi"}, {"gpu": 2}, {"cpu_limit": 9}, {"profile": "half"}):
        with pytest.raises(Refusal, match=r"(?=.*max_node_share)(?=.*8 CPUs)"):
            terms_for(state, **asked)
    for asked in ({"cpu": 0.1}, {"cpu_limit": 0.1}, {"memory_limit": "4Mi"}):
        with pytest.raises(Refusal, match="gives a whole node"):
            terms_for(state, profile="whole", **asked)


def test_max_node_share_is_of_the_node_that_the_job_would_run_on():
    state = state_of(QUARTERS, node("a"), node("small", cpu=8))
    request = terms_for(state, cpu=4).request
    assert [spec.could_ever_hold(request) for spec in state.specs()] == [True, False]


PLACES = """
pools: {gpu: {nodes: [g]}, fast: {labels: {disk: ssd}}}
rules:
  - {pools: [default, fast]}
  - {for: "user:ada", pools: [default, fast, gpu], pool: gpu}
  - {for: "user:cy", labels: {room: "7"}}
"""
WHERE = {
    "any pool that is open": ({"user": "bo"}, ["plain", "ssd"]),
    "the usual pool": ({"user": "ada"}, ["g"]),
    "another by name": ({"user": "ada", "pool": "fast"}, ["ssd"]),
    "the usual labels": ({"user": "cy"}, ["plain"]),
    "a named pool in place of those": ({"user": "cy", "pool": "fast"}, ["ssd"]),
}
NODES = (
    node("plain", labels=(("room", "7"),)),
    node("ssd", labels=(("disk", "ssd"),)),
    node("g"),
)


@pytest.mark.parametrize(("asked", "nodes"), WHERE.values(), ids=WHERE)
def test_where_work_goes(asked, nodes):
    state = state_of(PLACES, *NODES)
    request = terms_for(state, **asked).request
    assert [spec.name for spec in state.specs() if spec.could_ever_hold(request)] == nodes


def test_a_closed_pool_is_refused():
    with pytest.raises(Refusal, match=r"bo may not use pool gpu: rule 1 .* allows default and fast"):
        terms_for(state_of(PLACES, *NODES), "bo", pool="gpu")


def test_a_closed_default_pool_is_closed_even_if_no_other_exists():
    with pytest.raises(Refusal, match="may not use any pool"):
        terms_for(state_of("rules: [{pools: []}]"))


def test_the_default_profile_applies_where_nothing_nearer_does():
    state = state_of("""
    profiles: {usual: {default: true, resources: {cpu: 2, memory: 4Gi}}}
    rules: [{for: "user:bo", default: {memory: 1Gi}}, {for: "user:cy", max: {cpu: 1}}]
    """)
    chosen = [terms_for(state, **asked).profile for asked in ({}, {"cpu": 1}, {"user": "bo"}, {"user": "cy"})]
    assert chosen == ["usual", None, None, None]
    assert "The profile usual asks for 2 CPUs" in offer_for(state, state.person("cy"), {}, Choice()).notices[0]


def test_a_rule_can_make_all_work_preemptible():
    state = state_of("rules: [{preempt: [requeue, freeze]}]")
    terms = terms_for(state)

    assert terms.preempt == "requeue"
    with pytest.raises(Refusal, match="may not use preempt never"):
        terms_for(state, preempt="never")
    with pytest.raises(Refusal, match="may not use preempt never"):
        updated_terms(state, "ada", terms, {"preempt": "never"})


def test_after_tightening_a_job_can_still_be_changed_but_not_raised_or_retried():
    state = state_of(POLICY)
    terms = terms_for(state, app="solver", memory="64Gi")
    state.policy = read_policy(POLICY.replace("96Gi", "32Gi"), "policy.yaml")

    assert updated_terms(state, "ada", terms, {"memory": 48 * GIB, "retries": 1}).request.memory == 48 * GIB
    with pytest.raises(Refusal, match="is 32Gi"):
        updated_terms(state, "ada", terms, {"memory": 65 * GIB})
    with pytest.raises(Refusal, match="may not use priority high"):
        updated_terms(state, "ada", terms, {"priority": "high"})
    with pytest.raises(Refusal, match="is 32Gi"):
        retried_terms(state, "ada", terms)


def test_a_retry_obeys_the_node_share_of_today():
    state = state_of("")
    terms = terms_for(state, cpu=16)
    state.policy = read_policy(QUARTERS, "policy.yaml")
    with pytest.raises(Refusal, match="max_node_share"):
        retried_terms(state, "ada", terms)
