"""Saving and sharing projects."""

import asyncio
from collections.abc import Sequence
from functools import partial

from dibs.core.policy.model import Policy
from dibs.core.policy.people import GROUP, USER, Person
from dibs.core.projects import Project, ProjectStep, judge, judge_today, stands_in_the_way_of_saving
from dibs.core.reasons import Reason, Refusal, listing, suggestion_among
from dibs.core.state.model import State
from dibs.core.text.units import format_count
from dibs.documents.jobs.views import reason_view
from dibs.documents.projects.spec import StepChange, read_project
from dibs.documents.projects.views import (
    ProjectView,
    SavedProjectView,
    SharingView,
    ShortfallView,
    verdict_view,
)
from dibs.server.auth.access import Caller, Site
from dibs.server.auth.audiences import audience_named, without
from dibs.server.auth.naming import the_one_meant
from dibs.server.projects.reading import full_view, judged
from dibs.server.request_limits.turns import in_a_thread
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.tables import projects


class Projects:
    def __init__(self, writer: Writer, site: Site) -> None:
        self._writer, self._site = writer, site
        self._turn = asyncio.Lock()  # Held from reading a project until its change is committed.

    def open_to(self, caller: Caller, name: str | None = None) -> list[Project]:
        return self._among(projects.listed(self._writer.store, name), caller)

    def page_for(self, caller: Caller, skip: int, limit: int | None) -> list[Project]:
        store = self._writer.store
        return projects.in_full(store, self._among(projects.outlines(store), caller)[skip:][:limit])

    def _among(self, stored: list[Project], caller: Caller) -> list[Project]:
        person = self._writer.person(caller.user)
        found = (each for each in stored if _is_open_to(each, caller, person))
        return sorted(found, key=lambda each: each.owner != caller.user)

    def find(self, caller: Caller, name: str, owner: str | None) -> Project:
        return the_one_meant("project", caller.user, name, owner, lambda name: self.open_to(caller, name))

    def _find_own(self, caller: Caller, name: str, owner: str | None) -> Project:
        project = self.find(caller, name, owner)
        if not caller.speaks_for(project.owner):
            raise Refusal("forbidden", f"{project.label} is shared with you to run. Only its owner may change it.")
        return project

    async def apply(self, caller: Caller, text: str, file_name: str, replaces: str | None) -> SavedProjectView:
        new = await in_a_thread(read_project, caller.user, text, file_name)
        async with self._turn:
            old = next((each for each in self.open_to(caller, new.name) if each.owner == caller.user), None)
            if old and replaces not in (None, old.name):
                raise Refusal("conflict", f"You have a project called {old.name} already. Give this one another name.")
            new = new._replace(shared_with=old.shared_with if old else ())
            saved = await self._save_steps(caller, old, new, "project.apply")
        saved["notices"] += _overrides_dropped(old.steps if old else (), new.steps)
        return saved

    async def set(
        self, caller: Caller, name: str, owner: str | None, step: str, change: StepChange
    ) -> SavedProjectView:
        async with self._turn:
            old = self._find_own(caller, name, owner)
            if step not in (names := [each.name for each in old.steps]):
                raise Refusal("invalid", f"{name} has no step called {step}. {suggestion_among(step, names, 'steps')}")
            steps = tuple(change.applied_to(each) if each.name == step else each for each in old.steps)
            return await self._save_steps(caller, old, old._replace(steps=steps), "project.set")

    async def _save_steps(self, caller: Caller, old: Project | None, new: Project, action: str) -> SavedProjectView:
        state, owner = self._writer.state, self._writer.person(new.owner)
        before = {step.name: step for step in old.steps} if old else {}
        verdicts = list(judged(new.steps, partial(judge, state, owner)))
        problems = {step.name: verdict.problem for step, verdict in verdicts if verdict.problem}
        if refused := [
            step.name for step, verdict in verdicts if stands_in_the_way_of_saving(verdict, step, before.get(step.name))
        ]:
            raise refusal_of_steps("Nothing was saved.", {name: problems[name] for name in refused})
        changed = tuple(step for step in new.steps if step != before.get(step.name))
        await self._save(caller, new, action, is_new=old is None, steps=[step.name for step in changed])
        shortfalls = await self._shortfalls(changed, self._people_in(new.shared_with, but=new.owner))
        notices = [f"Step {name} cannot run as it stands. {problem.message}" for name, problem in problems.items()]
        if people := list(dict.fromkeys(each["user"] for each in shortfalls)):
            notices.append(f"It is shared with {listing(people, most=9)}, who cannot have all of that.")
        return {**full_view(self._writer, caller, new, new.owner), "notices": notices}

    async def _save(
        self, caller: Caller, project: Project, action: str, *, is_new: bool = False, **details: object
    ) -> None:
        def operation(batch: Batch) -> None:
            if is_new:  # A run may have been on its way in as a namesake was deleted.
                batch.write(projects.forgetting_runs(project))
            batch.write(projects.saving(project, batch.state.now))
            batch.audit(caller, action, project.label, **details)

        await self._writer.change(operation)

    async def delete(self, caller: Caller, name: str, owner: str | None) -> ProjectView:
        def operation(batch: Batch) -> None:
            batch.write(projects.deleting(project))
            batch.write(projects.forgetting_runs(project))
            batch.audit(caller, "project.delete", project.label)

        async with self._turn:
            project = self._find_own(caller, name, owner)
            await self._writer.change(operation)
        return full_view(self._writer, caller, project, project.owner)

    async def share(
        self, caller: Caller, name: str, owner: str | None, names: Sequence[str], dry_run: bool
    ) -> SharingView:
        async with self._turn:
            project = self._find_own(caller, name, owner)
            audience = audience_named(self._writer.state.policy, self._site, names)
            people = self._people_in(audience, but=project.owner)
            shortfalls = await self._shortfalls(project.steps, people)
            if not dry_run:
                everyone = tuple(dict.fromkeys(project.shared_with + audience))
                await self._save(caller, project._replace(shared_with=everyone), "project.share", to=audience)
        return {"shared": not dry_run, "people": people, "shortfalls": shortfalls}

    async def unshare(self, caller: Caller, name: str, owner: str | None, names: Sequence[str]) -> ProjectView:
        async with self._turn:
            project = self._find_own(caller, name, owner)
            project = project._replace(shared_with=without(project.shared_with, names, name))
            await self._save(caller, project, "project.unshare", names=names)
        return full_view(self._writer, caller, project, project.owner)

    def _people_in(self, audience: Sequence[str], but: str) -> list[str]:
        policy = self._writer.state.policy
        people = {subject.removeprefix(USER) for subject in audience if subject.startswith(USER)}
        for group in policy.groups:
            if GROUP + group in audience:
                people.update(self._writer.directory.members_of(policy, group))
        return sorted(people - {but})

    async def _shortfalls(self, steps: Sequence[ProjectStep], people: Sequence[str]) -> list[ShortfallView]:
        found: list[ShortfallView] = []
        for user in people:
            for step, verdict in judged(steps, partial(judge_today, self._writer.state, self._writer.person(user))):
                if verdict.problem:
                    found.append({"user": user, "step": step.name, **verdict_view(verdict)})
            await asyncio.sleep(0)  # A group may be large, and jobs should not wait for it.
        return found


def refusal_of_steps(outcome: str, problems: dict[str, Reason]) -> Refusal:
    lines = [f"Step {name}: {problem.message}" for name, problem in problems.items()]
    steps = {name: reason_view(problem) for name, problem in problems.items()}
    return Refusal(next(iter(problems.values())).code, "\n".join([*lines, outcome]), steps=steps)


def _overrides_dropped(old: Sequence[ProjectStep], new: Sequence[ProjectStep]) -> list[str]:
    """A file can be older than the last `dibs project set`."""
    now = {step.name: step.overrides for step in new}
    return [
        f"Step {step.name} no longer overrides {listing(dropped)}, since the file does not."
        for step in old
        if step.name in now and (dropped := [name for name in step.overrides if name not in now[step.name]])
    ]


async def steps_broken_by(writer: Writer, policy: Policy, caller: Caller) -> list[str]:
    """The saved steps that their owners can run today, and could not under this policy."""
    state, trial = writer.state, State(policy)
    trial.set_nodes([node.spec for node in state.nodes.values()])
    broken, unseen, reader = [], 0, writer.person(caller.user)
    for project in projects.listed(writer.store):
        today, then = writer.person(project.owner), writer.directory.person(policy, project.owner)
        for step in project.steps:
            if (problem := judge(trial, then, step).problem) and not judge(state, today, step).problem:
                if _is_open_to(project, caller, reader):
                    broken.append(f"Step {step.name} of {project.label} can no longer run as saved. {problem.message}")
                else:
                    unseen += 1
        await asyncio.sleep(0)
    if unseen:
        broken.append(f"In projects that are not shared with you, {format_count(unseen, 'step')} can no longer run.")
    return broken


def _is_open_to(project: Project, caller: Caller, person: Person) -> bool:
    return caller.speaks_for(project.owner) or person.is_in(project.shared_with)
