"""The keys of the files that users write, the words that their scripts look for, and JSON that only commands print."""

import re
import warnings
from pathlib import Path

import dibs
from dibs.documents.policy.spec import PolicyDocument
from dibs.documents.projects.spec import StepsByName, StepsInAList
from dibs.documents.services.spec import ServiceFile
from dibs.simulator.entries import ScenarioDocument
from tests.releases.surface.schemas import facts_in

DOCUMENTS = {
    "policy": PolicyDocument,
    "project": StepsByName,
    "project with a list of steps": StepsInAList,
    "service": ServiceFile,
    "scenario": ScenarioDocument,
}
MANUAL = Path(__file__).parents[3] / "docs"
BETWEEN_OUR_OWN_PROCESSES = ("DIBS_SLURM_", "DIBS_SCRIPT_")
SCENARIO = "{nodes: [{name: a, cpu: 1}], jobs: [{runs_for: 1m}], services: [{name: pool, cpu: 0.1}], until: 1h}"


def documents():
    for name, model in DOCUMENTS.items():
        with warnings.catch_warnings(action="ignore"):  # Of defaults, which are not recorded.
            schema = model.model_json_schema()
        yield f"file {name}", (fact for fact in facts_in(schema, schema) if not fact.startswith("policy."))


def words():
    source = "".join(path.read_text() for path in Path(dibs.__file__).parent.rglob("*.py"))
    manual = "".join(path.read_text() for path in MANUAL.rglob("*.md"))
    in_the_manual = set(re.findall(r"`([\w-]+)`", manual))
    tables = "".join(re.findall(r"\| `reason.code` .*?\n\n", manual, re.DOTALL))
    tabled = [code for code in re.findall(r"`(\w+)`[, ]", tables) if f'"{code}"' in source]
    yield "reason codes", in_the_manual.intersection(re.findall(r'Reason\(\s*"(\w+)"', source) + tabled)
    yield "headers", in_the_manual.intersection(re.findall(r'"((?:Dibs|webhook)-[\w-]+)"', source))
    named = re.findall(r'"(DIBS_[A-Z_]*[A-Z])"', source)
    yield "environment", (name for name in named if not name.startswith(BETWEEN_OUR_OWN_PROCESSES))


def printed(site):
    (site.work / "scenario.yaml").write_text(SCENARIO)
    job = site.client.wait(site.submit(["true"])).id
    for command, *arguments in ("simulate", "scenario.yaml"), ("logs", job), ("backup",), ("open",):
        yield f"json of dibs {command}", _keys(site.json(command, *arguments))


def _keys(results):
    for key, value in results.items():
        yield key
        if isinstance(value, dict):
            yield from (f"{key}.{each}" for each in value)
        elif isinstance(value, list):
            yield from (f"{key}[].{each}" for item in value if isinstance(item, dict) for each in item)
