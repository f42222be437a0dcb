"""How rules combine."""

import math
from itertools import pairwise, permutations

import pytest

from dibs.core.policy.apps import find_app, version_order
from dibs.core.policy.limits import limits_of
from dibs.core.policy.model import Budget, Period
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB
from dibs.documents.policy.spec import read_policy

CATALOGUE = """
groups: {a: {members: [ada]}, b: {members: [ada, bo]}, c: {members: ["unix:staff"]}}
pools: {fast: {}, slow: {}}
apps:
  solver:
    - {version: 0.9.0, resources: {memory: 3Gi}}
    - {version: 1.9.0, resources: {memory: 3Gi}}
    - {version: 1.10.0, resources: {memory: 3Gi}}
    - {version: 2.0.0, resources: {memory: 3Gi}, for: "group:a"}
"""


def limits(*rules, app=None, user="ada"):
    policy = read_policy(f"{CATALOGUE}rules: [{', '.join(rules)}]", "policy.yaml")
    person = policy.person(user)
    return limits_of(policy, person, app and find_app(policy, person, app))


def default_of(who, memory, more=""):
    return f'{{for: "{who}", default: {{memory: {memory}Gi}}, {more}}}'


WEAKEST_FIRST = [
    default_of("everyone", 9),
    default_of("group:a", 8),
    default_of("user:ada", 7),
    default_of("everyone", 6, "app: solver"),
    default_of("group:a", 5, "app: solver"),
    default_of("user:ada", 4, "app: solver"),
]


@pytest.mark.parametrize(
    ("count", "plain", "with_app"), [(1, 9, 3), (2, 8, 3), (3, 7, 3), (4, 7, 6), (5, 7, 5), (6, 7, 4)]
)
def test_each_layer_wins_over_those_before_it_wherever_it_stands_in_the_file(count, plain, with_app):
    rules = WEAKEST_FIRST[:count][::-1]
    assert limits(*rules).default["memory"].value == plain * GIB
    assert limits(*rules, app="solver").default["memory"].value == with_app * GIB


def test_a_rule_leaves_alone_the_fields_that_it_does_not_name():
    found = limits("{max: {cpu: 4, memory: 16Gi}}", '{for: "user:ada", max: {memory: 8Gi}}')

    assert found.max["cpu"][:2] == (4000, "rule 1 (for everyone)")
    assert found.max["memory"][:2] == (8 * GIB, "rule 2 (for user:ada)")


TWO_GROUPS = [
    '{for: "group:a", max: {cpu: 8, memory: 1Gi}, may_override: false, priorities: low,'
    " budget: {gpu_hours: 2, per: day}}",
    '{for: "group:b", max: {cpu: 2, memory: none}, may_override: true, priorities: high, budget: {gpu_hours: 40}}',
]


@pytest.mark.parametrize("rules", list(permutations(TWO_GROUPS)))
def test_between_groups_the_most_generous_value_wins_in_any_order(rules):
    found = limits(*rules)

    assert (found.max["cpu"].value, found.max["memory"].value) == (8000, math.inf)
    assert found.may_override.value is True
    assert set(found.priorities.value) == {"low", "high"}
    assert found.budget["gpu"].value == Budget(2, Period.DAY)


def test_a_rule_for_one_user_can_deny_what_their_group_allows():
    rules = '{for: "user:ada", may_override: false}', '{for: "group:b", may_override: true}'
    assert [limits(*rules, user=user).may_override.value for user in ("ada", "bo")] == [False, True]


@pytest.mark.parametrize(("version", "memory"), [("0.9", 3), ("1.9.0", 10), ("1.10.0", 20), ("2", 20)])
def test_a_rule_applies_from_its_version_upward(version, memory):
    rules = (
        default_of("everyone", 20, "app: solver, from_version: 1.10"),
        default_of("everyone", 10, "app: solver, from_version: 1.0.0"),
    )
    assert limits(*rules, app=f"solver@{version}").default["memory"].value == memory * GIB


def test_versions_are_compared_as_versions():
    ascending = ["", "0.9", "1", "1.0.1", "1.9", "1.10-rc1", "1.10-rc2", "1.10", "1.10.1", "1.100", "10", "2024.1"]
    assert all(version_order(older) < version_order(newer) for older, newer in pairwise(ascending))
    assert version_order("v1.10.0") == version_order("1.10") != version_order("1.1")


def test_an_app_by_its_name_alone_is_the_newest_that_the_person_may_run():
    policy = read_policy(CATALOGUE, "policy.yaml")

    assert [find_app(policy, policy.person(user), "solver").version for user in ("ada", "bo")] == ["2.0.0", "1.10.0"]
    with pytest.raises(Refusal, match=r"bo may not run solver@2\.0\.0: it is for group:a"):
        find_app(policy, policy.person("bo"), "solver@2")
    with pytest.raises(Refusal, match=r"There is no solver@3\. The catalogue has solver@2\.0\.0, "):
        find_app(policy, policy.person("bo"), "solver@3")


def test_a_unix_group_counts_only_where_the_policy_names_it():
    policy = read_policy(CATALOGUE, "policy.yaml")
    assert policy.person("cy", outside_groups=["unix:staff", "unix:a"]).groups == ("c",)
