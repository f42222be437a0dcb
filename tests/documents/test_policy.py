import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dibs.core.policy.model import Logs, Policy, QueueOrder, Reserve, Scheduling
from dibs.core.reasons import Refusal
from dibs.core.text.units import HOUR, MIB
from dibs.documents.policy.spec import read_policy
from tests.documents.saved import SAVED_AS

TEXT = """\
scheduling:
  order: FIFO
  quantum: 1:30:00
  max_wait: 12h
  grace: 0s
reserve: {cpu: 0.5, memory: 1800M}
logs:
  max_size: 1 MiB
"""
POLICY = Policy(Scheduling(QueueOrder.FIFO, 1.5 * HOUR, 12 * HOUR, grace=0), Reserve(500, 1800 * MIB), Logs(MIB))


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_policy_reads_the_same_however_it_was_saved(save):
    assert read_policy(save(TEXT), "policy.yaml") == POLICY


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_is_read_too(indent):
    text = json.dumps({"scheduling": {"quantum": "90s"}, "reserve": {"cpu": 0.5, "memory": 0}}, indent=indent)

    assert read_policy(text, "policy.json") == Policy(Scheduling(quantum=90), Reserve(500, 0))


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "{}", "---\n", "scheduling:\n", "scheduling: {quantum: }"])
def test_every_key_is_optional(text):
    assert read_policy(text, "policy.yaml") == Policy()


MISTAKES = {
    "scheduling:\n  quantum: 60": "2: scheduling.quantum: '60' has no unit. Write 60s, 60m, 60h or 60d.",
    "scheduling:\n  quantum: 0.1s": "2: scheduling.quantum: It must be 1s or more.",
    "scheduling:\n\n  max_wiat: 1h": "3: scheduling.max_wiat: There is no such key. Did you mean 'max_wait'?",
    "colour: red": "1: colour: There is no such key. The keys here are admins, groups, apps,",
    "scheduling:\n  order: random": "2: scheduling.order: 'random' is not one of fair or fifo.",
    "scheduling:\n  quantum: 1h\n  quantum: 2h": "3: quantum is given twice. Keep one.",
    "scheduling:\n  max_wait: 1h\n  Max-Wait: 2h": "3: scheduling.Max-Wait: It is given twice. Keep one.",
    "scheduling:\n\tquantum: 1h": "2: This line is indented with a tab, which YAML does not allow. Use spaces.",
    "scheduling: {quantum:1h}": "1: scheduling.quantum:1h: 'quantum:1h' needs a space after the colon.",
    "scheduling:\n  quantum:1h": "1: scheduling: 'quantum:1h' needs a space after the colon.",
    "scheduling: fifo": "1: scheduling: This must be keys with values",
    "scheduling:\n  quantum: [1h]": "2: scheduling.quantum: A single number or text belongs here, not a list.",
    "reserve:\n  cpu: 1,5": "2: reserve.cpu: '1,5' has a comma.",
    "reserve: {cpu: 1,5}": "1: reserve.5: The comma before '5' has split a number.",
    "reserve: {memory: 1,000G}": "1: reserve.000g: The comma before '000G' has split a number.",
    "reserve:\n  memory: 2": "2: reserve.memory: '2' has no unit, so it means bytes. Did you mean 2Mi or 2Gi?",
    "logs:\n  max_size: 10": "2: logs.max_size: It must be 64Ki or more.",
    "scheduling:\n  quantum: 1h\n grace: 1s": "3: This is not valid YAML",
    "scheduling: {quantum: 1h\nlogs: {}": "2: This is not valid YAML: while parsing a flow mapping (from line 1)",
    "logs: {}\n---\nscheduling: {}": "3: A second document starts here.",
    "logs: {}\n\n\0": "3: It has the character U+0000",
    "%YAML 1.9\n---\nlogs: {}": "1: This is not YAML",
    "```yaml\nlogs: {}\n```": "1: This line is a Markdown fence, not YAML. Remove it.",
    "- scheduling": "1: This must be keys with values",
    "[]": "1: This must be keys with values",
    "logs: &loop {max_size: *loop}": "1: *loop is inside the value that it refers to",
}


@pytest.mark.parametrize(("text", "expected"), MISTAKES.items())
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_a_mistake_gets_its_file_its_line_and_the_fix(text, expected, newline):
    with pytest.raises(Refusal) as refusal:
        read_policy(text.replace("\n", newline), "policy.yaml")

    assert refusal.value.reason.message.startswith(f"policy.yaml:{expected}")


def test_all_the_mistakes_in_a_file_are_reported_together_in_order():
    with pytest.raises(Refusal) as refusal:
        read_policy("logs: {max_size: 1}\nscheduling:\n  grace: 5\n  quantum: 5\n", "p")

    assert [line.split()[0] for line in refusal.value.reason.message.splitlines()] == ["p:1:", "p:3:", "p:4:"]


@settings(max_examples=200)
@given(st.integers(0, len(TEXT)), st.integers(0, 5), st.text(" \t\n:-,[]{}&*!|>?%@\"'\\#<x1\0", max_size=4))
def test_a_slip_of_the_keyboard_never_gives_a_traceback(position, deleted, typed):
    try:
        outcome = isinstance(read_policy(TEXT[:position] + typed + TEXT[position + deleted :], "p"), Policy)
    except Refusal as refusal:
        outcome = refusal.reason.message.startswith(f"p:{refusal.reason.details['line']}: ")
    assert outcome


@pytest.mark.parametrize("second", ["'café '", "cafe\u0301"])
def test_names_that_come_to_the_same_are_refused(second):
    with pytest.raises(Refusal, match="café is given twice"):
        read_policy(f"groups: {{café: {{members: [ada]}}, {second}: {{}}}}", "policy")
