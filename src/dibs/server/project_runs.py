"""Running a project: every step is checked first, under the limits of whoever runs it, and then all go in together."""

from typing import Any, NamedTuple

from pydantic import Field

from dibs.core.events import Submit
from dibs.core.jobs import JobId
from dibs.core.policy.model import Person
from dibs.core.projects import Project, in_running_order, judge
from dibs.core.reasons import Reason, Refusal
from dibs.core.state import State
from dibs.documents.fields import Document, Truth
from dibs.documents.jobs import Directory, JobSpec, Variables
from dibs.server.access import Caller
from dibs.server.batch import Batch
from dibs.server.engine import Engine
from dibs.server.people import person_named
from dibs.server.projects import refusal_of_steps
from dibs.server.submitting import Prepared, prepare
from dibs.store.records import Origin


class RunRequest(Document):
    directory: Directory | None = Field(None, description="Default: your home.")
    environment: Variables = Field(default_factory=dict)
    fit: Truth = Field(False, description="Give each step the nearest that you may have, rather than refuse.")


class Run(NamedTuple):
    jobs: dict[str, JobId]  # By step.
    notices: list[str]


async def run(engine: Engine, caller: Caller, project: Project, request: RunRequest) -> Run:
    user, problems = caller.user, {}
    steps = in_running_order(project.steps)
    prepared = _prepare_all(engine, engine.state, person_named(engine.state.policy, user), project, request)
    for step in steps:
        try:
            await engine.backend.check(user, prepared[step.name].program, command_may_appear=bool(step.after))
        except Refusal as refusal:
            problems[step.name] = refusal.reason
    if problems:
        raise refusal_of_steps("Nothing was run.", problems)

    def operation(batch: Batch) -> Run:
        prepared = _prepare_all(engine, batch.state, batch.meet(user), project, request)  # The policy may have moved.
        jobs: dict[str, JobId] = {}
        for step in steps:
            terms, program, _ = prepared[step.name]
            event = Submit(batch.last_number + 1, user, terms, after=tuple(jobs[other] for other in step.after))
            batch.submit(event, Origin(user, *program))
            jobs[step.name] = JobId(event.number)
        batch.audit(caller, "project.run", project.label, jobs=list(map(str, jobs.values())))
        return Run(jobs, [f"Step {name}: {notice}" for name, each in prepared.items() for notice in each.notices])

    return await engine.change(operation)


def _prepare_all(
    engine: Engine, state: State, person: Person, project: Project, request: RunRequest
) -> dict[str, Prepared]:
    prepared: dict[str, Prepared] = {}
    problems: dict[str, Reason] = {}
    could_fit = not request.fit
    for saved in project.steps:
        problem, step, nearest = judge(state, person, saved)
        could_fit &= nearest is not None
        if problem and not (request.fit and nearest):
            problems[step.name] = problem
            continue
        settings: dict[str, Any] = step.choice._asdict() | step.overrides
        spec = JobSpec.model_construct(
            **settings,
            name=f"{project.name}/{step.name}",
            command=list(step.command),
            directory=request.directory,
            environment=request.environment,
        )
        try:
            ready = prepared[step.name] = prepare(engine, state, person, spec)
        except Refusal as refusal:
            problems[step.name], could_fit = refusal.reason, False
        else:
            if problem:
                ready.notices.append(f"{problem.message} It gets {ready.terms.request.describe()} instead.")
    if problems:
        hint = " With --fit, each step gets the nearest that you may have." if could_fit else ""
        raise refusal_of_steps(f"Nothing was run.{hint}", problems)
    return prepared
