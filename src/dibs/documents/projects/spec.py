"""A project as its owner writes it, and a change to one of its steps."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field

from dibs.core.admission.requests import Choice
from dibs.core.events import Changes
from dibs.core.projects import Project, ProjectStep
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.documents.fields import Document, list_of, parse_truth, tidy_key
from dibs.documents.jobs.spec import ChoiceDocument
from dibs.documents.policy.fields import Keys, Text
from dibs.documents.problems import Path, Problem, cycle_problem
from dibs.documents.runnable import Runnable, ShortName, name_after_file
from dibs.documents.services.spec import ServiceOptions
from dibs.documents.yaml.reading import YamlFile

MOST_STEPS = 1000
SETTABLE = [name for name in ChoiceDocument.model_fields if name not in ("name", "app")]


def _service_options(value: object) -> object:
    """`service: true` is a service with no options."""
    return value if isinstance(value, dict) else {} if parse_truth(value) else None


class StepEntry(Runnable):
    after: Keys = ()
    service: Annotated[ServiceOptions | None, BeforeValidator(_service_options)] = None

    def step(self, name: str) -> ProjectStep:
        options = None if self.service is None else self.service.options()
        return ProjectStep(name, self.choice(), self.overrides(), self.words(), self.after, options)


class ProjectDocument(Document):
    name: ShortName | None = None
    description: Text = ""


class StepsByName(ProjectDocument):
    steps: dict[ShortName, StepEntry]


class StepsInAList(ProjectDocument):
    steps: list[StepEntry]


def read_project(owner: str, text: str, file_name: str) -> Project:
    """With no name of its own, it is called after its file."""
    file = YamlFile(text, file_name)
    keys = file.data.items() if isinstance(file.data, dict) else ()
    listed = any(tidy_key(key) == "steps" and isinstance(value, list) for key, value in keys)
    document = file.read_as(StepsInAList) if listed else file.read_as(StepsByName)
    entries = enumerate(document.steps) if isinstance(document.steps, list) else document.steps.items()
    steps: dict[Path, ProjectStep] = {
        ("steps", key): entry.step(key if isinstance(key, str) else entry.name or (entry.app or "").partition("@")[0])
        for key, entry in entries
    }
    name = document.name or name_after_file(file_name)
    nameless = [] if name else [Problem(("name",), "The project needs a name, as in: name: my-study")]
    file.check(chain(nameless, _second_names(document), _graph_problems(steps)))
    return Project(owner, name, tuple(steps.values()), document.description)


def _second_names(document: ProjectDocument) -> Iterator[Problem]:
    for key, entry in document.steps.items() if isinstance(document, StepsByName) else ():
        if entry.name not in (None, key):
            yield Problem(("steps", key, "name"), f"This step is called {key} already. Take its `name` out.")


def _graph_problems(steps: dict[Path, ProjectStep]) -> Iterator[Problem]:
    if not 0 < len(steps) <= MOST_STEPS:
        yield Problem(("steps",), f"A project has 1 to {MOST_STEPS} steps.")
        return
    paths = {step.name: path for path, step in reversed(steps.items())}
    for path, step in steps.items():
        if not step.name or paths[step.name] != path:
            yield Problem(path, "Each step needs a name of its own.")
        for other in step.after:
            if other not in paths:
                hint = suggestion_among(other, list(paths), "steps")
                yield Problem((*path, "after"), f"No step is called {other}. {hint}")
    try:
        TopologicalSorter({step.name: step.after for step in steps.values()}).prepare()
    except CycleError as error:
        yield cycle_problem(error, paths.__getitem__)


def _settable(text: str) -> str:
    if (name := tidy_key(text.lstrip("-"))) not in SETTABLE:
        raise ValueError(f"A step has no {text!r} to unset. {suggestion_among(name, SETTABLE, 'settings')}")
    return name


class StepChange(ChoiceDocument):
    unset: Annotated[tuple[str, ...], list_of(_settable)] = Field((), description="Overrides to drop.")

    def applied_to(self, step: ProjectStep) -> ProjectStep:
        given = self.given()
        if "name" in given or not any(value != () for value in given.values()):
            raise Refusal("invalid", "Name a resource or an app to set, as in --memory 64Gi.")
        if both := [name for name in self.unset if name in given]:
            raise Refusal("invalid", f"It both sets and unsets {listing(both)}. Choose one.")
        if "app" in given and step.command and not step.choice.app:
            raise Refusal(
                "invalid", f"Step {step.name} has a command of its own. To give it an app, apply its file again."
            )
        kept = {
            name: value for name, value in (step.choice._asdict() | step.overrides).items() if name not in self.unset
        }
        settings: dict[str, Any] = kept | {name: value for name, value in given.items() if name != "unset"}
        choice = Choice(*(settings.pop(name, None) for name in Choice._fields))
        return step._replace(choice=choice, overrides=cast(Changes, settings))
