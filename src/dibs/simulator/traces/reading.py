"""Tells from its text what kind of file was given, and reads it."""

import re
from enum import Enum
from pathlib import Path

from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.documents.policy.spec import read_policy
from dibs.simulator.scenario import read_node_list, read_scenario
from dibs.simulator.traces import alibaba
from dibs.simulator.traces.sacct import table
from dibs.simulator.traces.sacct.replay import ADVICE, sacct_workload
from dibs.simulator.traces.source import Source
from dibs.simulator.traces.swf import swf_workload
from dibs.simulator.workload import Workload

_LINES_LOOKED_AT = 50
_SCENARIO_KEY = re.compile(r"""[\s\[{"'-]*(nodes|jobs|policy|until|services|drains|name)["']?\s*:""", re.IGNORECASE)
_SWF_LINE = re.compile(r"\s*(;\s*(Version|Computer|Max\w+)\s*:.*|(-?[0-9.]+\s+){17,}-?[0-9.]+\s*)", re.IGNORECASE)
_SACCT_ROW = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:|\b(COMPLETED|FAILED|CANCELLED|TIMEOUT|RUNNING)\b")
_YEAR_OR_UNIX_TIME = re.compile(r"[0-9]{4}")


class Kind(Enum):
    SCENARIO = "a scenario"
    SWF = "a Standard Workload Format log"
    SACCT = "sacct output"
    PODS = "a list of pods"
    NODES = "a list of nodes"


def kind_of(source: Source) -> Kind | None:
    if Path(source.name).suffix.lower() in (".yaml", ".yml"):
        return Kind.SCENARIO
    lines = [line[:10_000] for line in source.first_lines(_LINES_LOOKED_AT)]
    for line in lines:
        if _SCENARIO_KEY.match(line) or line.lstrip().startswith("{"):
            return Kind.SCENARIO
        if "cpu_milli" in (heads := alibaba.heads_in(line)):
            return Kind.PODS if "num_gpu" in heads or "gpu_milli" in heads else Kind.NODES
        if _SWF_LINE.fullmatch(line):
            return Kind.SWF
        if not line.lstrip().startswith(("#", ";")) and (table.layout_under(line) or table.is_command(line)):
            return Kind.SACCT
    return Kind.SACCT if any(map(_SACCT_ROW.search, lines)) else None


def read_workload(
    source: Source, policy: Source | None = None, nodes: Source | None = None, columns: str | None = None
) -> Workload:
    """`policy` replaces a scenario's own. `columns` names those of sacct output that has no header."""
    kind = kind_of(source) or (Kind.SACCT if columns and _YEAR_OR_UNIX_TIME.search(source.text) else None)
    if kind is None:
        what = _why_not(source, "a kind of file that Dibs can replay")
        kinds = "a scenario, an SWF log, sacct output or an Alibaba list of pods"
        raise source.refusal(f"{what} Give {kinds}.")
    if kind is Kind.NODES:
        raise source.refusal("This is a list of nodes. Give the list of pods as FILE, and this one after --nodes.")
    if columns and kind is not Kind.SACCT:
        raise source.refusal(f"This is {kind.value}, and --columns is for sacct output. Leave it out.")
    if kind is Kind.SCENARIO:
        return _scenario(source, policy, nodes)
    rules, machine = policy_in(policy) if policy else Policy(), nodes_in(nodes) if nodes else None
    if kind is Kind.SWF:
        return swf_workload(source, machine).under(rules)
    if kind is Kind.SACCT:
        return sacct_workload(source, machine, columns).under(rules)
    if machine is None:
        raise source.refusal("A list of pods does not describe the machine. Give the list of nodes with --nodes.")
    return alibaba.pods_workload(source, machine).under(rules)


def policy_in(source: Source) -> Policy:
    return read_policy(source.exact_text, source.name)


def nodes_in(source: Source) -> list[NodeSpec]:
    kind = kind_of(source)
    if kind is Kind.NODES:
        return alibaba.nodes_in(source)
    if kind is Kind.SCENARIO:
        return read_node_list(source.exact_text, source.name)
    what = f"This is {kind.value}, which goes as FILE." if kind else _why_not(source, "a list of nodes")
    kinds = "YAML such as `nodes: [{name: a, cpu: 8}]`, or Alibaba's list"
    raise source.refusal(f"{what} After --nodes, give {kinds}.")


def _why_not(source: Source, what: str) -> str:
    """A file that is not UTF-8 is refused for that first."""
    return f"It is not {what}." if source.exact_text.strip() else "It is empty."


def _scenario(source: Source, policy: Source | None, nodes: Source | None) -> Workload:
    if re.match(r'\s*\{(?=.*"meta"\s*:)(?=.*"slurm"\s*:)', source.text[:2000], re.DOTALL | re.IGNORECASE):
        raise source.refusal(f"This is from sacct --json, and Dibs reads only sacct's tables. {ADVICE}")
    if nodes:
        raise source.refusal("A scenario lists its own nodes. Leave out --nodes.")
    scenario = read_scenario(source.exact_text, source.name, (policy.exact_text, policy.name) if policy else None)
    return Workload(Path(source.name).name, scenario, is_scenario=True)
