"""Project files, and what a person would get in place of a step that they cannot have."""

import pytest

from dibs.core.projects import judge, judge_today
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, MIB
from dibs.documents.projects.spec import read_project
from dibs.documents.projects.text import project_document
from dibs.profiles.writing import as_yaml
from tests.policy.lab import node, state_of

CLEAN = "steps: {mesh: {command: [mesh, -v]}, solver: {app: solver, after: [mesh], memory: 1Gi}}"
TYPED = {
    "YAML's own tags": CLEAN.replace("{app: solver,", "{!!merge <<: {app: !!str solver},"),
    "a list": "steps:\n- {name: mesh, command: mesh -v}\n- {app: solver, after: mesh, memory: 1 GB}",
    "resources apart": "Steps:\n  mesh: {command: mesh, args: -v}\n"
    "  solver: {app: solver, after: mesh, resources: {memory: 1g}}",
}
MISTAKES = {
    "": "1: It is empty.",
    "steps: {}": "1: steps: A project has 1 to",
    "steps:\n  a: {cpu: 1}": "2: steps.a: It needs an app or a command",
    "steps:\n  mesh: {app: x}\n  b: {app: x, after: mash}": "3: steps.b.after: No step is called mash. Did you",
    "steps:\n  a: {app: x, after: a}": "2: steps.a.after: This makes a cycle: a after a",
    "steps:\n- {app: x}\n- {app: x}": "3: steps[1]: Each step needs a name of its own",
    "steps:\n  a: {app: x, cpu: 1, resources: {cpu: 2}}": "2: steps.a: cpu is given both",
    "steps:\n  a: {app: x, memory: 64}": "2: steps.a.memory: '64' has no unit",
    "steps:\n  a: {app: x, name: b}": "2: steps.a.name: This step is called a already",
    "steps:\n  a: {app: x, resources: {name: b}}": "2: steps.a.resources.name: There is no such key",
    "steps:\n  a:\n    command: ! grep -q x y": "3: YAML takes ! for a tag",
    "steps: !include steps.yaml": "1: YAML takes ! for a tag",
    "name: a/b\nsteps: {a: {app: x}}": "1: name: 'a/b' cannot be a name",
}


@pytest.mark.parametrize("text", TYPED.values(), ids=TYPED)
def test_it_reads_the_same_as_a_clean_one(text):
    assert read_project("ada", text, "study.yml") == read_project("ada", CLEAN, "study.yaml")


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_a_mistake_gets_its_file_its_line_and_the_fix(text, message):
    with pytest.raises(Refusal) as refusal:
        read_project("ada", text, "study.yaml")
    assert refusal.value.reason.message.startswith(f"study.yaml:{message}")


POLICY = """
apps: {solver: {resources: {memory: 2Gi}}, secret: {for: "user:ada"}}
profiles: {big: {for: "user:ada", resources: {cpu: 4, memory: 8Gi}}}
pools: {gpu: {nodes: [g]}}
rules: [{for: "user:bo", max: {memory: 16Gi, gpu: 0}, priorities: [normal], pools: [default]}]
"""
INSTEAD = {
    "the maximum": ("app: solver, cpu: 2, memory: 64Gi", "over_limit", (2000, 16 * GIB, 0)),
    "no GPU": ("app: solver, gpu_model: T4", "over_limit", (1000, 2 * GIB, 0)),
    "what a node holds": ("app: solver, cpu: 64", "too_large", (32000, 2 * GIB, 0)),
    "the defaults, for a closed profile": ("command: x, profile: big", "not_permitted", (1000, 512 * MIB, 0)),
    "several at once": ("app: solver, pool: gpu, priority: high, memory: 1Ti", "not_permitted", (1000, 16 * GIB, 0)),
    "nothing, for a closed app": ("app: secret", "not_permitted", None),
}


@pytest.mark.parametrize(("keys", "code", "instead"), INSTEAD.values(), ids=INSTEAD)
def test_what_someone_would_get_instead(keys, code, instead):
    state = state_of(POLICY, node(), node("g", gpus=1))
    (step,) = read_project("ada", f"steps: {{a: {{{keys}}}}}", "study.yaml").steps

    verdict = judge(state, state.person("bo"), step)

    assert (verdict.problem.code, verdict.terms and verdict.terms.request[:3]) == (code, instead)


def test_a_spent_budget_is_something_that_a_person_cannot_afford():
    state = state_of("rules: [{for: 'user:bo', budget: {gpu_hours: 0}}]", node(gpus=1))
    steps = read_project("ada", "steps: {a: {command: x}, b: {command: x, gpu: 1}}", "study.yaml").steps

    problems = [judge_today(state, state.person("bo"), step).problem for step in steps]

    assert [problem and problem.code for problem in problems] == [None, "budget_spent"]


WRITTEN_BACK = {
    "every override": """steps: {a: {app: x@1.10, args: [-v], profile: p, image: "x:1", cpu: 500m, memory: 1073741825,
        gpu: 0.25, gpu_model: any, cpu_limit: 2, memory_limit: 1.3Gi, slots: 0, nodes: 2, pool: [a, b], fallback: no,
        node_type: t, time_limit: 90.5s, priority: low, preempt: freeze, retries: 0}}""",
    "words that YAML or a shell would read": """description: "a: b # c\\nd"\nsteps:
        "null": {command: [sh, -c, 'echo "$A" > b', '', "\\udcff\\t", "~"], time_limit: none}
        "1.10": {command: "true", after: "null"}
        "<b>": {command: ["no"], after: ["null", "1.10"]}""",
    "a plain service": "steps: {a: {command: x, service: true}}",
    "a service's options": """steps: {a: {command: x, service: {replicas: 0, tie_break: empty-node, max_replicas: 3,
        per_replica: 0.00001, busy_share: 80%, cooldown: 0s, idle_timeout: none, listen: none, env: {cpu: 010, B: ''},
        health_command: "test -e 'a b'", health_interval: 0.25s, health_failures: 2,
        sidecars: {memory: {command: ship -v, cpu: 0.1, memory: 64Mi}}}}}""",
}


@pytest.mark.parametrize("text", WRITTEN_BACK.values(), ids=WRITTEN_BACK)
def test_its_text_reads_back_as_the_same_project(text):
    project = read_project("ada", text, "study.yaml")
    assert read_project("ada", as_yaml(project_document(project)), "other.yaml") == project


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("{PW:Secr3t}", "a space after the colon"),
        ("{PW: *Secr3t}", "put quotes around it"),
        ("{PW: !Secr3t }", "put quotes around it"),
        ("{PW: !!Secr3t }", "put quotes around it"),
    ],
)
def test_a_slip_in_a_variable_is_named_and_its_value_is_not(written, advice):
    with pytest.raises(Refusal, match=advice) as refusal:
        read_project("ada", f"steps: {{a: {{app: x, service: {{env: {written}}}}}}}", "study.yaml")
    assert "Secr3t" not in repr(refusal.value.reason)


def test_too_many_side_cars_are_refused_in_plain_words():
    sidecars = {f"s{number}": "true" for number in range(9)}
    with pytest.raises(Refusal, match="sidecars: There may be at most 8 of these"):
        read_project("ada", f"steps: {{a: {{app: x, service: {{sidecars: {sidecars}}}}}}}", "study.yaml")
