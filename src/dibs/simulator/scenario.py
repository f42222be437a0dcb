"""Reads a scenario file: nodes, a policy, and jobs, services and drains with their times."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from typing import NamedTuple

from dibs.core.accounting.metering import Days
from dibs.core.admission.requests import NO_CHOICE, Choice
from dibs.core.events import Changes
from dibs.core.jobs.ids import NO_TASK, Dependency
from dibs.core.jobs.model import Job, Terms
from dibs.core.nodes.spec import Gpu, NodeSpec, Role
from dibs.core.playback import Script
from dibs.core.policy.model import Policy
from dibs.core.state.model import State
from dibs.documents.fields import TaskRange
from dibs.documents.policy.checks import problems_of
from dibs.documents.policy.spec import read_policy
from dibs.documents.problems import Problem, cycle_problem
from dibs.documents.yaml.reading import YamlFile
from dibs.simulator.entries import (
    LARGEST_MACHINE,
    MOST_DEPENDENCIES,
    MOST_JOBS,
    RAISE_TAKES,
    JobEntry,
    NodeEntry,
    ScenarioDocument,
    is_too_large,
    moments,
    times_of,
)
from dibs.simulator.timetable import Timed, drain_problems, service_problems, timetable_of


class Recorded(NamedTuple):
    """What a site's own history knows of an arrival, beyond what a scenario can say."""

    number: int
    real_number: int  # Another, where one submission is replayed in several parts.
    after: tuple[Dependency, ...]
    scripts: Mapping[int, Sequence[Script]]  # By task, or one for a whole gang; then by how often it has failed.
    peak_memory: Mapping[int, int]  # Of those that succeeded.
    settle: Callable[[State], Terms] | None  # In place of a job's usual admission.
    was_running: bool
    delay: float  # What is left of it as it arrives.

    def script_for(self, job: Job) -> Script:
        scripts = self.scripts.get(job.id.task) or self.scripts[NO_TASK]
        return scripts[min(job.failures, len(scripts) - 1)]


class Arrival(NamedTuple):
    at: float
    name: str
    user: str
    asked: Changes
    script: Script
    array: TaskRange | None = None
    after: tuple[str, ...] = ()  # Names: every job that has arrived under one of them.
    immediate: bool = False
    choice: Choice = NO_CHOICE
    recorded: Recorded | None = None  # For all of a scenario's arrivals, or none.


@dataclass(frozen=True)
class Scenario:
    policy: Policy
    nodes: list[NodeSpec]
    arrivals: list[Arrival]  # In order of time; at one instant, after those that they depend on.
    until: float = math.inf
    timetable: Sequence[Timed] = ()
    raise_takes: float = RAISE_TAKES
    outside_groups: Mapping[str, frozenset[str]] = field(default_factory=dict)
    spent: Mapping[str, Days] = field(default_factory=dict)  # Of budgets, by user, before the first arrival.


def read_scenario(text: str, file_name: str, policy_file: tuple[str, str] | None = None) -> Scenario:
    """`policy_file` is the text and name of a policy that replaces the scenario's own."""
    file = YamlFile(text, file_name)
    document = file.read_as(ScenarioDocument)
    names = [entry.name or f"job{index + 1}" for index, entry in enumerate(document.jobs)]
    own_policy = document.policy.policy()
    policy = read_policy(*policy_file) if policy_file else own_policy
    in_the_policy = (Problem(("policy", *path), message) for path, message in problems_of(own_policy))
    file.check(_size_problems(document, names))
    of_nodes, of_jobs = _node_problems(document.nodes, bool(policy.sources)), _job_problems(document, names)
    file.check(chain(in_the_policy, of_nodes, of_jobs, service_problems(document), drain_problems(document)))
    try:
        depth = _dependency_depths(document.jobs, names)
    except CycleError as error:
        raise file.refusal_of([cycle_problem(error, lambda name: ("jobs", names.index(name)))]) from None
    file.check(chain(_too_early(document.jobs, names), _given_up_on(policy, document.raise_takes)))

    arrivals = [each for entry, name in zip(document.jobs, names, strict=True) for each in _arrivals(entry, name)]
    return Scenario(
        policy,
        _specs_of(document.nodes),
        sorted(arrivals, key=lambda arrival: (arrival.at, depth[arrival.name])),
        math.inf if document.until is None else document.until,
        timetable_of(document),
        document.raise_takes,
    )


def read_node_list(text: str, file_name: str) -> list[NodeSpec]:
    """The nodes of a scenario, which need have nothing else."""
    file = YamlFile(text, file_name)
    document = file.read_as(ScenarioDocument)
    file.check(_size_problems(document, [""] * len(document.jobs)))
    file.check(_node_problems(document.nodes, can_grow=False))
    return _specs_of(document.nodes)


def _specs_of(entries: list[NodeEntry]) -> list[NodeSpec]:
    specs = []
    for entry in entries:
        gpus = tuple(Gpu(index, entry.gpu_model) for index in range(entry.gpu))
        kind = entry.node_type or (entry.name if entry.count else None)
        specs += [NodeSpec(name, entry.cpu, entry.memory, gpus, kind, entry.labels, entry.role) for name in entry.names]
    return specs


def _arrivals(entry: JobEntry, name: str) -> list[Arrival]:
    script = Script(math.inf if entry.runs_for is None else entry.runs_for, entry.exit_code, entry.stops_in)
    options = entry.array.spelt_out() if entry.array else None, entry.after, entry.immediate, entry.choice()
    first = Arrival(entry.at, name, entry.user, entry.changes(), script, *options)
    return [first._replace(at=at) for at in moments(entry.at, entry.repeat)]


def _size_problems(document: ScenarioDocument, names: list[str]) -> Iterator[Problem]:
    """From the counts alone, before anything is made so many times."""
    nodes, jobs, arrivals = document.nodes, document.jobs, Counter[str]()
    if is_too_large(sum(node.count or 1 for node in nodes), sum((node.count or 1) * node.gpu for node in nodes)):
        yield Problem(("nodes",), LARGEST_MACHINE)
    if sum(entry.job_count for entry in jobs) > MOST_JOBS:
        yield Problem(("jobs",), f"A scenario may have at most {MOST_JOBS:,} jobs, with repeats and tasks.")
    for entry, name in zip(jobs, names, strict=True):
        arrivals[name] += times_of(entry.repeat)
    if sum(times_of(entry.repeat) * arrivals[name] for entry in jobs for name in entry.after) > MOST_DEPENDENCIES:
        message = "Each repeat of a job waits for each repeat of those that it names."
        yield Problem(("jobs",), f"A scenario may have at most {MOST_DEPENDENCIES:,} dependencies. {message}")
    if sum(times_of(each.repeat) for entry in document.services for each in entry.tasks) > MOST_JOBS:
        yield Problem(("services",), f"A scenario's services may have at most {MOST_JOBS:,} tasks in all.")
    if sum(entry.most_replicas for entry in document.services) > MOST_JOBS:
        yield Problem(("services",), f"A scenario's services may have at most {MOST_JOBS:,} replicas in all.")


def _node_problems(nodes: list[NodeEntry], can_grow: bool) -> Iterator[Problem]:
    seen = set[str]()
    for index, node in enumerate(nodes):
        if twice := seen.intersection(node.names):
            yield Problem(("nodes", index, "name"), f"Two nodes are called {min(twice)}. Rename one.")
        seen.update(node.names)
        if node.gpu_model and not node.gpu:
            yield Problem(("nodes", index, "gpu_model"), "The node has no GPUs. Add gpu: 1, or more.")
    if all(node.role is Role.CONTROL for node in nodes) and not can_grow:
        yield Problem(("nodes",), "No node can run jobs. Add one, such as {name: a, cpu: 8, memory: 32Gi}.")


def _job_problems(document: ScenarioDocument, names: list[str]) -> Iterator[Problem]:
    known = set(names)
    for index, entry in enumerate(document.jobs):
        if entry.runs_for is None and document.until is None:
            message = "It has no runs_for, so it never ends. Give it one, or give the scenario an until."
            yield Problem(("jobs", index), message)
        for name in entry.after:
            if name not in known:
                yield Problem(("jobs", index, "after"), f"No job is called {name}. Use a job's name.")


def _given_up_on(policy: Policy, raise_takes: float) -> Iterator[Problem]:
    for pool in dict.fromkeys(each.pool for each in policy.sources.values() if each.growth.raise_within < raise_takes):
        message = f"Pool {pool} would give up on every node before it came. Set raise_takes below its raise_within."
        yield Problem(("raise_takes",), message)


def _dependency_depths(jobs: list[JobEntry], names: list[str]) -> dict[str, int]:
    graph: dict[str, set[str]] = {name: set() for name in names}
    for entry, name in zip(jobs, names, strict=True):
        graph[name].update(entry.after)
    depths: dict[str, int] = {}
    for name in TopologicalSorter(graph).static_order():
        depths[name] = max((depths[other] + 1 for other in graph[name]), default=0)
    return depths


def _too_early(jobs: list[JobEntry], names: list[str]) -> list[Problem]:
    first_at: dict[str, float] = {}
    for entry, name in zip(jobs, names, strict=True):
        first_at[name] = min(entry.at, first_at.get(name, math.inf))
    return [
        Problem(("jobs", index, "after"), f"{name} arrives later than this job. Give this one a later `at`.")
        for index, entry in enumerate(jobs)
        for name in entry.after
        if first_at[name] > entry.at
    ]
