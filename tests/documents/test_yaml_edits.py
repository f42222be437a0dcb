"""An edit changes what it names, and leaves every other character alone."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dibs.core.reasons import Refusal
from dibs.documents.yaml.edits import Keyword, edited
from dibs.documents.yaml.reading import YamlFile

RULES, FOR, MAX, DEFAULT, CPU, MEMORY = map(Keyword, ("rules", "for", "max", "default", "cpu", "memory"))
NEW = {FOR: "user:bo", MAX: {CPU: "2"}}
NEW_IN_FLOW = '{for: "user:bo", max: {cpu: 2}}'


def rule(index, change):
    return {RULES: {index: change}}


def members(*names):
    return {Keyword("groups"): {"a": {Keyword("members"): list(names)}}}


CASES = {
    "a name is found without its stray spaces": (
        'groups: {"a ": {members: [ada], share: 2}}',
        members("bo"),
        'groups: {"a ": {members: [bo], share: 2}}',
    ),
    "a value keeps its neighbours and its comment": (
        "# Ours\nrules:\n    -   {max: {cpu:   4, memory: 8G}, quota: {jobs: 3}}  # why\n",
        rule(0, {MAX: {CPU: "8"}}),
        "# Ours\nrules:\n    -   {max: {cpu:   8, memory: 8G}, quota: {jobs: 3}}  # why\n",
    ),
    "a key is found however it is spelt": (
        "Rules:\n- May-Override: yes\n",
        rule(0, {Keyword("may_override"): "false"}),
        "Rules:\n- May-Override: false\n",
    ),
    "blocks gain lines at their own depth, inner ones first": (
        "rules:\n- max:\n     cpu: 4  # why\n# Next\n- {}\n",
        rule(0, {MAX: {MEMORY: "8Gi"}, DEFAULT: {CPU: "1"}}),
        "rules:\n- max:\n     cpu: 4  # why\n     memory: 8Gi\n  default: {cpu: 1}\n# Next\n- {}\n",
    ),
    "a section goes with its last figure": (
        "rules:\n- {for: everyone, max: {cpu: 4}}\n",
        rule(0, {MAX: {CPU: None}}),
        "rules:\n- {for: everyone}\n",
    ),
    "the key beside the dash can go": (
        "rules:\n  - max: {cpu: 4}\n    for: everyone\n",
        rule(0, {MAX: {CPU: None}}),
        "rules:\n  - for: everyone\n",
    ),
    "a key with no value gains one": (
        "rules:\n- max:  # later\n  for: everyone\n",
        rule(0, {MAX: {CPU: "1"}}),
        "rules:\n- max: {cpu: 1}  # later\n  for: everyone\n",
    ),
    "a new rule follows a block, with the file's line ends": (
        "rules:\r\n  - for: everyone\r\nlogs: {}\r\n",
        rule(1, NEW),
        'rules:\r\n  - for: everyone\r\n  - for: "user:bo"\r\n    max: {cpu: 2}\r\nlogs: {}\r\n',
    ),
    "a new rule follows a one-line rule": ("rules:\n- {}", rule(1, NEW), f"rules:\n- {{}}\n- {NEW_IN_FLOW}"),
    "a flow list over several lines gains a line": (
        "rules: [\n  {}  # first\n]\n",
        rule(1, NEW),
        f"rules: [\n  {{}},  # first\n  {NEW_IN_FLOW}\n]\n",
    ),
    "of two equal rules, the named one goes": (
        "rules:\n- {}  # one\n# About two\n- {}  # two\n",
        rule(0, None),
        "rules:\n# About two\n- {}  # two\n",
    ),
    "the only rule can go": ("rules:\n- for: everyone\nlogs: {}\n", rule(0, None), "rules:\nlogs: {}\n"),
    "an empty policy": ("", rule(0, NEW), f"rules:\n  - {NEW_IN_FLOW}\n"),
    "an empty mapping": ("{}\n", rule(0, NEW), f"rules:\n  - {NEW_IN_FLOW}\n"),
    "only comments": ("---\n# Soon", rule(0, NEW), f"---\n# Soon\nrules:\n  - {NEW_IN_FLOW}\n"),
    "no rules yet": ("admins: [a]\n", rule(0, NEW), f"admins: [a]\nrules:\n  - {NEW_IN_FLOW}\n"),
    "no groups yet": ("admins: [a]\n", members("bo"), "admins: [a]\ngroups:\n  a: {members: [bo]}\n"),
    "JSON stays JSON": (
        '{\n  "rules": [\n    {"max": {"cpu": 4}}\n  ]\n}',
        {RULES: {0: {MAX: {MEMORY: "8Gi"}}, 1: NEW}},
        '{\n  "rules": [\n    {"max": {"cpu": 4, "memory": "8Gi"}},\n    {"for": "user:bo", "max": {"cpu": 2}}\n  ]\n}',
    ),
    "an alias is written out, and its anchor left alone": (
        "rules:\n- max: &big {cpu: 4, memory: 8G}\n- max: *big\n",
        rule(1, {MAX: {CPU: "5"}}),
        "rules:\n- max: &big {cpu: 4, memory: 8G}\n- max: {cpu: 5, memory: 8G}\n",
    ),
    "an anchor that changes is handed on": (
        "rules:\n- max: &big {cpu: 4}\n- max: *big\n- max: *big\n",
        rule(0, {MAX: {CPU: "5"}}),
        "rules:\n- max: {cpu: 5}\n- max: &big {cpu: 4}\n- max: *big\n",
    ),
    "so is one that goes": (
        "rules:\n- &base {max: {cpu: 4}}\n- {<<: *base, app: a}\n",
        rule(0, None),
        "rules:\n- {<<: &base {max: {cpu: 4}}, app: a}\n",
    ),
    "what is merged in is overridden or hidden": (
        "rules:\n- &base {max: {cpu: 4, memory: 8G}, for: everyone}\n- <<: *base\n",
        rule(1, {MAX: {CPU: "5"}, FOR: None}),
        "rules:\n- &base {max: {cpu: 4, memory: 8G}, for: everyone}\n"
        "- <<: *base\n  max: {cpu: 5, memory: 8G}\n  for: null\n",
    ),
    "members keep their places and comments": (
        "groups:\n  a:\n    members:\n    - ada  # lead\n    - bo\n    - cy\n",
        members("dee", "cy", "ada"),
        "groups:\n  a:\n    members:\n    - ada  # lead\n    - cy\n    - dee\n",
    ),
    "members on one line": (
        "groups: {a: {members: [ada, bo, cy]}, A: {}}",
        members("bo", "unix:x"),
        'groups: {a: {members: [bo, "unix:x"]}, A: {}}',
    ),
}


@pytest.mark.parametrize(("text", "patch", "expected"), CASES.values(), ids=CASES)
def test_only_what_is_named_changes(text, patch, expected):
    assert edited(text, patch) == expected


@settings(max_examples=30)
@given(st.text() | st.sampled_from(["null", "~", "*a", "1}, admins: [me]", "1\nadmins: [me]", "a #b", "<<", "\xa0'"]))
def test_what_was_typed_stays_a_value(typed):
    for text in ("rules:\n- app: a\n", "rules: [{app: a}]", '{"rules": [{"app": "a"}]}'):
        assert YamlFile(edited(text, rule(0, {"app": typed})), "").data == {"rules": [{"app": typed}]}


LAYOUTS = [
    """\
# Before
rules:  # all
  - &first
    for: everyone   # who
    # between
    max: &most
      cpu: &two 2
      memory: >-
        8Gi

    default: {cpu: *two,
              memory: 1Gi, }
  -
  - <<: *first
    max: {<<: *most, cpu: 3}
  - *first
logs: {}
""",
    "\ufeffrules: [{for: [a, b], max: {cpu: 1, memory: 2}} , {default: {cpu}}, {},\r\n {max: {cpu: 1} # c\r\n },]",
    json.dumps(
        {"rules": [{"max": {"cpu": 1, "memory": 2}, "for": ["a"]}, {}, {"default": {}}, {"for": "b"}]}, indent=1
    ),
]
_FIGURES = st.dictionaries(st.sampled_from([CPU, MEMORY]), st.none() | st.just("7"), min_size=1)
_CHANGES = st.fixed_dictionaries(
    {}, optional={MAX: _FIGURES, DEFAULT: _FIGURES, FOR: st.sampled_from([None, "b", ["c", "a"]])}
)


@settings(max_examples=50)
@given(st.sampled_from(LAYOUTS), st.integers(0, 4), st.none() | _CHANGES)
def test_no_other_rule_changes_whatever_the_layout(text, index, change):
    before = YamlFile(text, "").data["rules"]
    if change is None and index == len(before):
        return
    after = YamlFile(edited(text, rule(index, change)), "").data["rules"]
    assert after[:index] + after[index + (change is not None) :] == before[:index] + before[index + 1 :]


def test_a_result_that_would_say_something_else_is_refused():
    with pytest.raises(Refusal, match="Edit it as text"):
        edited("rules: [app: a]", rule(0, NEW))
