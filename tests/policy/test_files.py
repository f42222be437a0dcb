"""Groups, apps, rules and pools, as people write them."""

from fractions import Fraction

import pytest

from dibs.core.reasons import Refusal
from dibs.documents.policy.spec import read_policy

SAME = {
    "members on a line": ("groups: {a: {members: [ada, bo]}}", "groups:\n  a:\n    members: ada, bo"),
    "a group with nothing yet": ("groups: {a: {}}", "groups:\n  a:"),
    "a space after user:": ('rules: [{for: "user:bo"}]', 'rules: [{for: "User: bo"}]'),
    "a mapping for who": ('rules: [{for: "user:bo"}]', "rules: [{for: {user: bo}}]"),
    "who without quotes": ('rules: [{for: "user:bo"}]', "rules:\n- for: user:bo"),
    "nobody named": ("rules: [{for: everyone, may_override: false}]", "rules: [{May-Override: No}]"),
    "a command line": ("apps: {a: {command: [solve, -n, 2 3]}}", "apps: {a: {command: solve -n '2 3'}}"),
    "an emoji as JSON has it": ("apps: {a: {description: 🔬}}", r'{"apps": {"a": {"description": "\ud83d\udd2c"}}}'),
    "a bare version": ('apps: {a: [{version: "3.10"}]}', "apps: {a: {version: 3.10}}"),
    "a share in per cent": ("pools: {a: {max_node_share: 0.25}}", "pools: {a: {max_node_share: 25 %}}"),
    "labels on a line": ("pools: {a: {labels: {disk: ssd, room: 7}}}", "pools: {a: {labels: room=7 disk=ssd}}"),
}
MISTAKES = {
    "groups: {imaging: {}}\nrules:\n- {for: 'group:imagng'}": "3: rules[0].for: There is no group called imagng.",
    "rules:\n- for: imaging": "2: rules[0].for: 'imaging' does not say who. Write everyone, group:imaging or",
    "apps: {solver: {}}\nrules:\n- max: {cpu: 1}\n  app: solvr": "4: rules[0].app: There is no app called solvr.",
    "rules:\n- {app: solver@2}": "2: rules[0].app: Name the app alone",
    "rules:\n- {from_version: 2}": "2: rules[0].from_version: A version has to be of an app",
    "apps: {a: {}}\nrules:\n- {app: a, quota: {jobs: 1}}": "3: rules[0].quota: This covers all of a person's work",
    "rules:\n- max: {cpu: 1}\n  default: {cpu: 2}": "3: rules[0].default.cpu: This is more than the rule's own max",
    "rules:\n- default: {cpu: 2, cpu_limit: 1}": "2: rules[0].default: cpu_limit is below cpu",
    "rules:\n- Max:\n    memory: 16": "3: rules[0].max.memory: '16' has no unit",
    "rules:\n- max: {cpu: -1}": "2: rules[0].max.cpu: '-1' is not a number of CPUs",
    "rules:\n- max: {cpu: 0}": "2: rules[0].max.cpu: It must be more than 0",
    "rules:\n- may_overide: true": "2: rules[0].may_overide: There is no such key. Did you mean 'may_override'?",
    "rules:\n- {pool: gpu}": "2: rules[0].pool: There is no pool called gpu",
    "rules: {for: everyone}": "1: rules: This must be a list",
    "pools:\n  Big-Iron:\n    max_node_share: 25": "3: pools.Big-Iron.max_node_share: '25' is not a share of a node",
    "pools:\n  a:\n    max_node_share: 0,25": "3: pools.a.max_node_share: '0,25' has a comma",
    "pools:\n  controlplane: {nodes: [n]}": "2: pools.controlplane.nodes: Every control and hybrid node is in",
    "pools:\n  a: {percent: 101}": "2: pools.a.percent: '101' is more than all the nodes",
    "groups:\n  g: {pools: [gpus]}": "2: groups.g.pools: There is no pool called gpus",
    "apps:\n  a: {pools: [gpus]}": "2: apps.a: There is no pool called gpus",
    "control: {adjustment: 1.5}": "1: control.adjustment: '1.5' is above 1",
    "control: {slots_per_cpu: 0}": "1: control.slots_per_cpu: It must be more than 0",
    "control: {memory_per_slot: 100}": "1: control.memory_per_slot: It must be 1Ki or more",
    "control: {cost: -1}": "1: control.cost: '-1' is not a whole number",
    "groups:\n  my lab: {}": "2: groups.my lab: 'my lab' cannot be a name",
    "groups:\n  a: {}\n  a: {}": "3: a is given twice",
    "groups:\n  a: {members: ['group:b']}": "2: groups.a.members: A group cannot hold group:b",
    "groups:\n  a: {quota: {gpu: 1},\n    guarantee: {gpu: 2}}": "3: groups.a.guarantee.gpu: This is more than",
    "apps:\n  a:\n    version: 1\n    resources: {cpu: x}": "4: apps.a[0].resources.cpu: 'x' is not a number",
    "apps:\n  a: [{version: 1}, {version: 1.0}]": "2: apps.a: An app needs one or more entries, each with a version",
    "apps:\n  a: {command: solve > out}": "2: apps.a[0].command: No shell reads this line",
    "apps:\n  a: {command: solve 'x}": "2: apps.a[0].command: A quote in it is never closed",
}


@pytest.mark.parametrize(("clean", "typed"), SAME.values(), ids=SAME)
def test_it_reads_the_same_as_a_clean_one(clean, typed):
    assert read_policy(typed, "policy.yaml") == read_policy(clean, "policy.yaml") != read_policy("", "policy.yaml")


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_a_mistake_gets_its_file_its_line_and_the_fix(text, message):
    with pytest.raises(Refusal) as refusal:
        read_policy(text, "policy.yaml")
    assert refusal.value.reason.message.startswith(f"policy.yaml:{message}")


def test_names_and_exact_values_are_kept_as_written():
    policy = read_policy(
        "groups: {Lab-A: {}, lab_a: {}}\npools: {a: {max_node_share: 1/3}}\napps: {x: {version: 3.10}}", "p"
    )

    assert list(policy.groups) == ["Lab-A", "lab_a"]
    assert (policy.pools["a"].max_node_share, policy.apps["x"][0].version) == (Fraction(1, 3), "3.10")
