"""Taking in a new job, or saying what would become of it."""

import hashlib
import json
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from dibs.backends.contract import Program
from dibs.backends.programs import NO_COMMAND
from dibs.core.admission.notices import cuts_in
from dibs.core.admission.requests import offer_for, terms_within
from dibs.core.events import Submit
from dibs.core.explaining.why import check_starts_now, rehearse, why_rehearsed
from dibs.core.jobs.bounds import count_toward_limit
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Terms
from dibs.core.policy.people import Person
from dibs.core.reasons import Refusal
from dibs.core.resources import Feature, Request
from dibs.core.state.model import State
from dibs.documents.jobs.spec import JobSpec, name_for
from dibs.documents.jobs.views import RehearsalView, rehearsal_view
from dibs.server.auth.access import Caller
from dibs.server.control.checking import check_program
from dibs.server.jobs.surroundings import home_of, login_environment
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer
from dibs.store.records import Origin

TASKS_REHEARSED = 100  # A dry run tells of the first, and all of a large array would hold up the scheduler.


class Prepared(NamedTuple):
    terms: Terms
    program: Program
    notices: list[str]
    asked: dict[str, object]


def prepare(writer: Writer, state: State, person: Person, spec: JobSpec) -> Prepared:
    """What the policy makes of a request."""
    if spec.webhook:
        state.policy.webhooks.check_allows(spec.webhook)
    asked = spec.changes()
    offer = offer_for(state, person, asked, spec.choice())
    app, profile = offer.app, offer.profile
    command = [*(app.command if app else ()), *spec.command]
    if not command or not command[0]:
        raise Refusal("invalid", NO_COMMAND)
    terms = terms_within(state, offer, app.name if app else name_for(command), asked, spec.image)
    terms = terms._replace(request=_shared(terms.request))
    notices = [*offer.notices, *cuts_in(offer, terms, asked)]
    if terms.image and Feature.IMAGE not in terms.request.place.needs:
        notices.append(f"This server runs no images, so the command runs on the machine and not in {terms.image}.")
    usual = {} if "PATH" in spec.environment else login_environment(person.name)
    environment = {**usual, **spec.environment, **(profile.environment if profile else {})}
    return Prepared(terms, Program(command, spec.directory or home_of(person.name), environment), notices, spec.asked())


@lru_cache(maxsize=1024)
def _shared(request: Request) -> Request:
    """The first of those that are equal, so that a long queue holds it once."""
    return request


async def checked(writer: Writer, user: str, spec: JobSpec, *, command_may_appear: bool) -> Prepared:
    prepared = prepare(writer, writer.state, writer.person(user), spec)
    request, program = prepared.terms.request, prepared.program
    prepared.notices.extend(await check_program(writer, user, request, program, command_may_appear=command_may_appear))
    return prepared


async def submit(writer: Writer, caller: Caller, spec: JobSpec, key: str | None) -> tuple[JobId, list[str]]:
    """Also returns what the caller should be told of."""
    user, fingerprint = caller.user, key and _fingerprint(spec)
    _check_may_keep_house(caller, spec)
    try:
        prepared = await checked(writer, user, spec, command_may_appear=bool(spec.after))
    except Refusal:
        if key and (earlier := writer.store.submitted_under(user, key)):
            return _repeat_of(*earlier, fingerprint), []
        raise
    policy = writer.state.policy

    def operation(batch: Batch) -> JobId:
        if key and (earlier := batch.submitted_under(user, key)):
            return _repeat_of(*earlier, fingerprint)
        person = batch.meet(user)
        current = prepared if batch.state.policy is policy else prepare(writer, batch.state, person, spec)
        event = _event(batch, user, spec, current.terms)
        has_tasks = spec.array is not None or current.terms.nodes > 1
        given = user, *current.program, has_tasks, key or None, fingerprint
        batch.submit(event, Origin(*given, asked=current.asked, webhook=spec.webhook))
        if caller.really or spec.housekeeping:
            batch.audit(caller, "job.submit", event.number)
        if spec.immediate:
            batch.schedule()  # Before anything else in the batch can take its room.
        return JobId(event.number)

    return await writer.change(operation), prepared.notices


async def dry_run(writer: Writer, caller: Caller, spec: JobSpec) -> RehearsalView:
    user = caller.user
    _check_may_keep_house(caller, spec)
    prepared = await checked(writer, user, spec, command_may_appear=bool(spec.after))

    def operation(batch: Batch) -> RehearsalView:
        batch.meet(user)
        event = _event(batch, user, spec, prepared.terms)
        trial, jobs = rehearse(batch.state, replace(event, tasks=event.tasks[:TASKS_REHEARSED]))
        return rehearsal_view(why_rehearsed(trial, jobs[0]), max(len(jobs), len(event.tasks)), prepared.notices)

    return await writer.change(operation)


def _check_may_keep_house(caller: Caller, spec: JobSpec) -> None:
    if spec.housekeeping and not caller.really:
        caller.must_be_admin("run housekeeping, which takes the control plane's own resources")


def _event(batch: Batch, user: str, spec: JobSpec, terms: Terms) -> Submit:
    for job_id, _ in spec.after:
        batch.recall(job_id)
    tasks, limit = spec.array or ([NO_TASK], None)
    count_toward_limit(batch.state, user, len(tasks) * terms.nodes)
    event = Submit(batch.last_number + 1, user, terms, tasks, limit, spec.after, spec.delay, spec.suspended)
    if spec.immediate:
        batch.schedule()
        check_starts_now(batch.state, event)
    return event


def _fingerprint(spec: JobSpec) -> str:
    """Without the environment, which differs a little between two runs of one script."""
    asked = {name: value for name, value in spec.given().items() if name != "environment"}
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _repeat_of(number: int, earlier: str | None, fingerprint: str | None) -> JobId:
    if earlier != fingerprint:
        message = f"That idempotency key was used for job {number}, which asked for something else. Use a new key."
        raise Refusal("key_reused", message, job=str(number))
    return JobId(number)
