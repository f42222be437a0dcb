"""Projects as the API shows them: with what the caller would get for each step, and how their latest run stands."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.projects import Project, ProjectStep, Verdict, judge
from dibs.core.services.status import state_of
from dibs.documents.projects.text import project_document
from dibs.documents.projects.views import (
    BriefProjectView,
    LatestRunView,
    ProjectTextView,
    ProjectView,
    StepRunView,
    project_step_view,
)
from dibs.profiles.writing import as_yaml
from dibs.server.auth.access import Caller
from dibs.server.jobs import reading
from dibs.server.request_limits.turns import in_a_thread
from dibs.server.services.finding import as_it_is_now
from dibs.server.writer.loop import Writer
from dibs.store.tables import projects


def brief_view(writer: Writer, caller: Caller, project: Project) -> BriefProjectView:
    return {
        "name": project.name,
        "owner": project.owner,
        "description": project.description,
        "shared_with": list(project.shared_with),
        "may_change": caller.speaks_for(project.owner),
        "step_count": len(project.steps),
        "run": _latest_run(writer, project, caller.user),
    }


def full_view(writer: Writer, caller: Caller, project: Project, judged_for: str) -> ProjectView:
    verdicts = judged(project.steps, partial(judge, writer.state, writer.person(judged_for)))
    return {**brief_view(writer, caller, project), "steps": [project_step_view(*each) for each in verdicts]}


def judged(steps: Iterable[ProjectStep], by: Callable[[ProjectStep], Verdict]) -> Iterator[tuple[ProjectStep, Verdict]]:
    """Steps that ask alike are judged once: a large project has many, and a refusal looks at every node."""
    known: dict[str, Verdict] = {}
    for step in steps:
        if (asked := repr((step.choice, step.overrides, step.service))) not in known:
            known[asked] = by(step)
        problem, nearest, terms = known[asked]
        nearest = step._replace(choice=nearest.choice, overrides=nearest.overrides)
        yield step, Verdict(problem, nearest, terms and terms._replace(name=step.name))


async def text_view(writer: Writer, caller: Caller, project: Project) -> ProjectTextView:
    text = await in_a_thread(as_yaml, project_document(project))
    return {**brief_view(writer, caller, project), "text": text}


def _latest_run(writer: Writer, project: Project, user: str) -> LatestRunView | None:
    if (run := projects.latest_run(writer.store, project, user)) is None:
        return None
    states = projects.states_of(writer.store, list(run.jobs.values()))
    steps: dict[str, StepRunView] = {}
    for name in (step.name for step in project.steps):
        if (number := run.jobs.get(name, 0)) in states:  # Unless retention has removed it.
            steps[name] = {"job": str(number), "service": None, "state": _state_of_job(writer, number, states[number])}
        elif number := run.services.get(name, 0):
            service = as_it_is_now(writer, number)
            steps[name] = {"job": None, "service": service.name, "state": state_of(service)}
    return {"started": run.started, "steps": steps}


def _state_of_job(writer: Writer, number: int, states: set[JobState]) -> JobState:
    return states.pop() if len(states) == 1 else reading.entry(writer, JobId(number)).job.state
