"""The rows of projects, and of each person's latest run of one. Overrides are kept in the core's units."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from dibs.core.admission.requests import Choice
from dibs.core.jobs.model import JobState, Preempt, Priority
from dibs.core.projects import Project, ProjectStep
from dibs.store.commits import Write, upsert
from dibs.store.jobs.rows import Values
from dibs.store.schema import jobs, project_runs, projects
from dibs.store.store import Store


class StoredRun(NamedTuple):
    started: float
    jobs: dict[str, int]  # By step.
    services: dict[str, int]


def listed(store: Store, name: str | None = None) -> list[Project]:
    return _where(store) if name is None else _where(store, projects.c.name == name)


def outlines(store: Store) -> list[Project]:
    """Without their steps, which are most of the cost of reading them."""
    found = store.read(select(*projects.c["owner", "name", "shared_with"]).order_by(projects.c.name, projects.c.owner))
    return [Project(row["owner"], row["name"], (), "", tuple(row["shared_with"])) for row in found]


def in_full(store: Store, wanted: Sequence[Project]) -> list[Project]:
    names = [each.name for each in wanted]
    found = _where(store, projects.c.name.in_(names), projects.c.owner.in_({each.owner for each in wanted}))
    by_label = {each.label: each for each in found}
    return [by_label[each.label] for each in wanted if each.label in by_label]


def _where(store: Store, *conditions: ColumnElement[bool]) -> list[Project]:
    return [
        Project(
            row["owner"],
            row["name"],
            tuple(map(_step_from, row["steps"])),
            row["description"],
            tuple(row["shared_with"]),
        )
        for row in store.read(select(projects).where(*conditions).order_by(projects.c.name, projects.c.owner))
    ]


def _step_from(value: Values) -> ProjectStep:
    overrides = value["overrides"]
    for name, kind in (("priority", Priority), ("preempt", Preempt)):
        if name in overrides:
            overrides[name] = kind(overrides[name])
    rest = tuple(value["command"]), tuple(value["after"]), value["service"]
    return ProjectStep(value["name"], Choice(**value["choice"]), overrides, *rest)


def saving(project: Project, now: float) -> Write:
    steps = [step._asdict() | {"choice": step.choice._asdict()} for step in project.steps]
    return upsert(projects), project._asdict() | {"steps": steps, "updated": now}


def deleting(project: Project) -> Write:
    return projects.delete().where(projects.c.owner == project.owner, projects.c.name == project.name), {}


def recording_run(project: Project, user: str, run: StoredRun) -> Write:
    return upsert(project_runs), {"owner": project.owner, "name": project.name, "user": user, **run._asdict()}


def forgetting_runs(project: Project) -> Write:
    return project_runs.delete().where(project_runs.c.owner == project.owner, project_runs.c.name == project.name), {}


def latest_run(store: Store, project: Project, user: str) -> StoredRun | None:
    key = project_runs.c.owner == project.owner, project_runs.c.name == project.name, project_runs.c.user == user
    found = store.read(select(*project_runs.c[StoredRun._fields]).where(*key))
    return StoredRun(**found[0]) if found else None


def states_of(store: Store, numbers: Collection[int]) -> dict[int, set[JobState]]:
    """The ranks of a gang may be in several."""
    states = defaultdict(set)
    for row in store.read(select(jobs.c.number, jobs.c.state).where(jobs.c.number.in_(numbers))):
        states[row["number"]].add(JobState(row["state"]))
    return states
