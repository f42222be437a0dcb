"""The rows of projects. Overrides are kept in the core's units."""

from sqlalchemy import ColumnElement, select

from dibs.core.admission import Choice
from dibs.core.jobs import Preempt, Priority
from dibs.core.projects import Project, ProjectStep
from dibs.store.commits import Write, upsert
from dibs.store.rows import Values
from dibs.store.schema import projects
from dibs.store.store import Store


def listed(store: Store, name: str | None = None) -> list[Project]:
    conditions: list[ColumnElement[bool]] = [] if name is None else [projects.c.name == name]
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
