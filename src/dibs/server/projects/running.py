"""Running a project: every step is checked first, under the limits of whoever runs it, and then all go in together."""

from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import Field

from dibs.core.events import Submit
from dibs.core.jobs.bounds import count_toward_limit
from dibs.core.jobs.ids import Dependency, JobId
from dibs.core.projects import Project, ProjectStep, in_running_order, judge
from dibs.core.reasons import Reason, Refusal
from dibs.core.services.operating import check_declarations
from dibs.documents.fields import Document, Truth
from dibs.documents.jobs.spec import Directory, JobSpec, Variables
from dibs.documents.services.spec import asked_of
from dibs.server.auth.access import Caller
from dibs.server.control.checking import check_program
from dibs.server.jobs.submitting import Prepared, prepare
from dibs.server.projects.saving import refusal_of_steps
from dibs.server.services.declaring import Plan, Verb, Wish, check_programs, plan
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.records import Origin
from dibs.store.tables.projects import StoredRun, recording_run


class RunRequest(Document):
    directory: Directory | None = Field(None, description="Default: your home.")
    environment: Variables = Field(default_factory=dict)
    fit: Truth = Field(False, description="Give each step the nearest that you may have, rather than refuse.")


class Run(NamedTuple):
    jobs: dict[str, JobId]  # By step.
    services: dict[str, int]
    notices: list[str]


async def run(writer: Writer, caller: Caller, project: Project, request: RunRequest) -> Run:
    user, problems = caller.user, {}
    steps = in_running_order(project.steps)
    prepared = _prepare_all(writer, caller, project, request)
    for step in steps:
        try:
            if isinstance(ready := prepared[step.name], Plan):
                await check_programs(writer, ready, command_may_appear=bool(step.after))
            else:
                request_of_it = ready.terms.request
                await check_program(writer, user, request_of_it, ready.program, command_may_appear=bool(step.after))
        except Refusal as refusal:
            problems[step.name] = refusal.reason
    if problems:
        raise refusal_of_steps("Nothing was run.", problems)

    def operation(batch: Batch) -> Run:
        batch.meet(user)
        prepared = _prepare_all(writer, caller, project, request, batch)  # The policy may have moved.
        check_declarations(batch.state, [ready.event for ready in prepared.values() if isinstance(ready, Plan)])
        count_toward_limit(
            batch.state, user, sum(each.terms.nodes for each in prepared.values() if isinstance(each, Prepared))
        )
        run = Run({}, {}, [f"Step {name}: {notice}" for name, each in prepared.items() for notice in each.notices])
        started: dict[str, JobId] = {}
        for step in steps:
            ready, after = prepared[step.name], tuple(started[other] for other in step.after)
            if isinstance(ready, Plan):
                batch.declare(replace(ready.event, after=after), ready.origin)
                run.services[step.name], started[step.name] = ready.event.service, JobId(ready.event.revision.number)
            else:
                batch.submit(
                    Submit(batch.last_number + 1, user, ready.terms, after=tuple(map(Dependency, after))),
                    Origin(user, *ready.program, ready.terms.nodes > 1, asked=ready.asked),
                )
                run.jobs[step.name] = started[step.name] = JobId(batch.last_number)
        numbers = {name: job.number for name, job in run.jobs.items()}
        batch.write(recording_run(project, user, StoredRun(batch.state.now, numbers, run.services)))
        batch.audit(caller, "project.run", project.label, jobs=list(map(str, started.values())))
        return run

    return await writer.change(operation)


def _prepare_all(
    writer: Writer, caller: Caller, project: Project, request: RunRequest, batch: Batch | None = None
) -> dict[str, Prepared | Plan]:
    state, person = writer.state, writer.person(caller.user)
    prepared: dict[str, Prepared | Plan] = {}
    problems: dict[str, Reason] = {}
    could_fit, number = not request.fit, batch.last_number + 1 if batch else 1
    for saved in in_running_order(project.steps):
        problem, step, nearest = judge(state, person, saved)
        could_fit &= nearest is not None
        if problem and not (request.fit and nearest):
            problems[step.name] = problem
            continue
        try:
            if step.service is None:
                prepared[step.name] = prepare(writer, state, person, _spec_of(project, step, request))
            else:
                prepared[step.name] = plan(writer, caller, _wish_of(caller, project, step, request), batch, number)
        except Refusal as refusal:
            problems[step.name], could_fit = refusal.reason, False
            continue
        ready = prepared[step.name]
        number += not isinstance(ready, Plan) or ready.origin is not None
        if problem and nearest:
            ready.notices.append(f"{problem.message} It gets {nearest.request.describe()} instead.")
    if problems:
        hint = " With --fit, each step gets the nearest that you may have." if could_fit else ""
        in_order = {step.name: problems[step.name] for step in project.steps if step.name in problems}
        raise refusal_of_steps(f"Nothing was run.{hint}", in_order)
    return prepared


def _spec_of(project: Project, step: ProjectStep, request: RunRequest) -> JobSpec:
    settings: dict[str, Any] = step.choice._asdict() | step.overrides
    return JobSpec.model_construct(
        **settings,
        name=f"{project.name}/{step.name}",
        command=list(step.command),
        directory=request.directory,
        environment=request.environment,
    )


def _wish_of(caller: Caller, project: Project, step: ProjectStep, request: RunRequest) -> Wish:
    """A second run finds the service of the first, and changes it only if the step has changed."""
    asked = asked_of(step.choice, step.overrides, step.command, step.service or {}) | {"project": project.label}
    return Wish(Verb.APPLY, caller.user, f"{project.name}-{step.name}", asked, request.directory, request.environment)
