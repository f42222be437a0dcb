"""What a scenario has happen to services and nodes, and when."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dibs.core.events import Cancel
from dibs.core.reasons import Refusal, suggestion_among
from dibs.core.services.events import DrainNode, ResumeNode
from dibs.documents.problems import Problem
from dibs.documents.services.recipes import check_recipe, listen_in, settings_in
from dibs.documents.services.spec import Asked
from dibs.simulator.entries import ScenarioDocument, ServiceEntry, moments

OPERATOR = "operator"


class Task(NamedTuple):
    at: float
    number: int
    runs_for: float


class Start(NamedTuple):
    name: str
    user: str
    asked: Asked
    tasks: Sequence[Task] = ()  # In order of time.
    stops_in: float = 0


class Rescale(NamedTuple):
    service: str
    replicas: int
    deadline: float | None = None


class Timed(NamedTuple):
    at: float
    what: Start | Rescale | DrainNode | ResumeNode | Cancel


def timetable_of(document: ScenarioDocument) -> list[Timed]:
    """At one instant: resumed nodes, drains, then each service with its changes."""
    drains = document.drains
    timetable = [Timed(each.resume_at, ResumeNode(each.node)) for each in drains if each.resume_at is not None]
    timetable += [Timed(each.at, DrainNode(each.node, OPERATOR, each.interrupts_in)) for each in drains]
    for entry, name in zip(document.services, _names(document), strict=True):
        arrivals = ((at, each.runs_for) for each in entry.tasks for at in moments(each.at, each.repeat))
        tasks = sorted(Task(at, number, runs_for) for number, (at, runs_for) in enumerate(arrivals))
        timetable.append(Timed(entry.at, Start(name, entry.user, _asked(entry), tasks, entry.stops_in)))
        timetable += [Timed(each.at, Rescale(name, each.replicas, each.interrupts_in)) for each in entry.scale]
    return sorted(timetable, key=lambda timed: timed.at)


def _names(document: ScenarioDocument) -> list[str]:
    return [entry.name or f"service{index + 1}" for index, entry in enumerate(document.services)]


def _asked(entry: ServiceEntry) -> Asked:
    """Side-cars need no command either."""
    asked = entry.asked()
    return asked | {"sidecars": {name: {"command": [name]} | each for name, each in asked.get("sidecars", {}).items()}}


def service_problems(document: ScenarioDocument) -> Iterator[Problem]:
    seen = set()
    if document.services and document.until is None:
        yield Problem(("services",), "A service never ends. Give the scenario an until.")
    for index, (entry, name) in enumerate(zip(document.services, _names(document), strict=True)):
        if name in seen:
            yield Problem(("services", index, "name"), f"Two services are called {name}. Rename one.")
        seen.add(name)
        asked = _asked(entry)
        try:
            settings_in(asked)
            if not entry.app:  # An app may say how it listens, and which there are depends on the policy.
                check_recipe(asked, listen_in(asked, None))
        except Refusal as refusal:
            yield Problem(("services", index), refusal.reason.message)
        for turn, change in enumerate(entry.scale):
            if change.at < entry.at:
                message = "The service starts later than this. Give a later `at`."
                yield Problem(("services", index, "scale", turn, "at"), message)


def drain_problems(document: ScenarioDocument) -> Iterator[Problem]:
    nodes = dict.fromkeys(name for node in document.nodes for name in node.names)
    for index, entry in enumerate(document.drains):
        if entry.node not in nodes:
            message = f"No node is called {entry.node}. {suggestion_among(entry.node, list(nodes), 'nodes')}"
            yield Problem(("drains", index, "node"), message)
        if entry.resume_at is not None and entry.resume_at <= entry.at:
            yield Problem(("drains", index, "resume_at"), "It must be later than `at`.")
