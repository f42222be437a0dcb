"""Starting and changing services. Replicas roll over only if what they are made from has changed."""

from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.policy.people import Audience, Person
from dibs.core.reasons import Refusal, listing
from dibs.core.services.events import Declare
from dibs.core.services.model import Revision, Service
from dibs.core.services.operating import running
from dibs.documents.jobs.spec import JobSpec
from dibs.documents.services import recipes
from dibs.documents.services.spec import Asked
from dibs.server.auth.access import Caller
from dibs.server.control.checking import check_program, clusters_for
from dibs.server.jobs.submitting import prepare
from dibs.server.services.finding import called
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.server.writer.work import program_of, sidecars_of
from dibs.store.records import Origin


class Verb(Enum):
    START = auto()  # It must not be running. With no command or app, it is as it was when it stopped.
    UPDATE = auto()  # It must be running, and keeps whatever is not named.
    APPLY = auto()  # What is asked is the whole of it, but for a count that is left out.


class Wish(NamedTuple):
    verb: Verb
    owner: str
    name: str
    asked: Asked
    directory: str | None = None
    environment: Mapping[str, str] | None = None
    usual_directory: str | None = None  # For a new revision, if there has to be one anyway.
    unset: Collection[str] = ()
    after: tuple[JobId, ...] = ()
    deadline: float | None = None
    restart: bool = False

    @property
    def is_whole(self) -> bool:
        return self.verb is Verb.APPLY or (self.verb is Verb.START and bool(self.asked.keys() & {"command", "app"}))


class Plan(NamedTuple):
    event: Declare
    origin: Origin | None  # Of a new revision.
    notices: list[str]


async def declare(writer: Writer, caller: Caller, wish: Wish) -> tuple[int, list[str]]:
    """Returns the service's id, and what the caller should be told of."""
    notices = await check_programs(writer, plan(writer, caller, wish), command_may_appear=bool(wish.after))

    def operation(batch: Batch) -> tuple[int, list[str]]:
        batch.meet(wish.owner)
        for job_id in wish.after:
            batch.recall(job_id)
        planned = plan(writer, caller, wish, batch, batch.last_number + 1)  # Much may have moved since.
        if batch.declare(planned.event, planned.origin):
            label = f"{wish.owner}/{wish.name}"
            batch.audit(caller, f"service.{wish.verb.name.lower()}", label, revision=planned.event.revision.number)
        return planned.event.service, planned.notices + notices

    return await writer.change(operation)


async def check_programs(writer: Writer, planned: Plan, *, command_may_appear: bool) -> list[str]:
    """Returns what the owner should be told."""
    if (origin := planned.origin) is None or origin.recipe is None:
        return []
    request, notices = planned.event.revision.terms.request, []
    if clusters_for(writer, request) and writer.fleet.own.doors.are_closed_to_clusters:
        notices.append(
            "The server listens only on loopback, so replicas on the cluster cannot take leases. "
            "An administrator can start it with --listen or --site-url."
        )
    commands = {
        "": origin.command,
        **{f"Side-car {each.name}: ": each.command for each in sidecars_of(origin)},
        "Its health command: ": origin.recipe.get("health_command"),
    }
    for which, command in commands.items():
        try:
            if command:
                program = program_of(origin)._replace(command=command)
                notices += await check_program(
                    writer, origin.user, request, program, command_may_appear=command_may_appear
                )
        except Refusal as refusal:
            raise Refusal(refusal.reason.code, which + refusal.reason.message) from None
    return list(dict.fromkeys(notices))


def plan(writer: Writer, caller: Caller, wish: Wish, batch: Batch | None = None, number: int = 0) -> Plan:
    """Changes nothing. `number` is for a new revision."""
    person, service = writer.person(wish.owner), called(writer, wish.owner, wish.name)
    _check_verb(wish, service)
    if service is None:
        revision, origin, notices = _revise(writer, person, wish, number)
        return Plan(_event(writer, person, caller, wish, number, revision, ()), origin, notices)

    old = (batch or writer.store).origin(service.revision.number)
    _check_project(wish, service, old)
    is_whole, shared_with = wish.is_whole, service.settings.shared_with
    wish = wish if is_whole else _completed(writer, wish, service, old)
    is_as_before = old.recipe == recipes.recipe_in(wish.asked) and wish.directory in (None, old.directory)
    if is_as_before and not (service.stopped or wish.restart or wish.after):
        return Plan(_event(writer, person, caller, wish, service.id, service.revision, shared_with), None, [])

    revision, origin, notices = _revise(writer, person, wish, number)
    if shared_with and service.stopped and is_whole and not is_as_before:
        notices.append(f"It is not what was shared with {listing(shared_with)} under that name, so it is not shared.")
        shared_with = ()
    return Plan(_event(writer, person, caller, wish, service.id, revision, shared_with), origin, notices)


def _event(
    writer: Writer, person: Person, caller: Caller, wish: Wish, service: int, revision: Revision, shared_with: Audience
) -> Declare:
    asked = wish.asked
    app = None if "idle_timeout" in asked else recipes.app_in(writer.state, person, asked)
    what = revision, recipes.settings_in(asked, app, shared_with), asked.get("replicas")
    return Declare(service, wish.owner, wish.name, caller.label, *what, wish.deadline, wish.after)


def _check_project(wish: Wish, service: Service, old: Origin) -> None:
    project = wish.asked.get("project")
    if project and not service.stopped and project != (old.recipe or {}).get("project"):
        message = f"Service {service.name} is running, and is not this step's. Stop it, or rename the step."
        raise Refusal("already_running", message)


def _check_verb(wish: Wish, service: Service | None) -> None:
    if wish.verb is Verb.UPDATE and service is not None:
        running(service)
        if not (wish.asked or wish.unset or wish.directory or wish.after or wish.restart or wish.deadline is not None):
            example = f"dibs service update {wish.name} --memory 8Gi"
            raise Refusal("invalid", f"There is nothing to change. Name something, as in: {example}")
    elif wish.verb is Verb.START and service is not None and not service.stopped:
        ways = f"`dibs service update {wish.name}` changes it, and `dibs service scale {wish.name} N` its count"
        raise Refusal("already_running", f"Service {wish.name} has been started already. {ways}.")
    elif service is None and not wish.is_whole:
        example = f"dibs service start {wish.name} -- python worker.py"
        raise Refusal("invalid", f"There is no command. Put one after --, as in: {example}")


def _completed(writer: Writer, wish: Wish, service: Service, old: Origin) -> Wish:
    """With all that the service has and the wish does not change."""
    profile = writer.state.policy.profiles.get(service.revision.terms.profile or "")
    own = dict(old.environment.items() - (profile.environment.items() if profile else ()))
    asked = recipes.laid_over(old.recipe or {}, service.settings, wish.asked, wish.unset)
    if service.stopped and "max_replicas" not in asked:
        asked.setdefault("replicas", service.last_wanted or 1)
    environment = own if wish.environment is None else wish.environment
    return wish._replace(asked=asked, usual_directory=old.directory, environment=environment)


def _revise(writer: Writer, person: Person, wish: Wish, number: int) -> tuple[Revision, Origin, list[str]]:
    recipe = recipes.recipe_in(wish.asked)
    revision, warnings = recipes.revision_of(writer.state, person, wish.name, recipe, number)
    choice, changes = recipes.choice_in(recipe), recipes.changes_in(recipe)
    surroundings: Asked = {"directory": wish.directory or wish.usual_directory, "environment": wish.environment or {}}
    spec = JobSpec.model_construct(**surroundings, **choice._asdict(), **changes, command=recipe.get("command", []))
    _, program, notices, _ = prepare(writer, writer.state, person, spec)
    return (
        revision,
        Origin(wish.owner, *program, is_array=True, recipe=recipe, listen=revision.listen),
        notices + warnings,
    )
