"""Taking in a new job, or saying what would become of it."""

import hashlib
import json
from pathlib import Path

from dibs.backends.contract import Program
from dibs.core.defaults import resolve_terms
from dibs.core.events import Submit
from dibs.core.jobs import NO_TASK, JobId
from dibs.core.reasons import Refusal
from dibs.core.why import check_starts_now, rehearse, why_rehearsed
from dibs.documents.jobs import JobSpec
from dibs.documents.views import RehearsalView, rehearsal_view
from dibs.server.batch import Batch
from dibs.server.engine import Engine
from dibs.store.records import Origin


async def submit(engine: Engine, user: str, spec: JobSpec, key: str | None) -> JobId:
    program, fingerprint = _program(spec), key and _fingerprint(spec)

    def operation(batch: Batch) -> JobId:
        if key and (earlier := batch.submitted_under(user, key)):
            return _repeat_of(*earlier, fingerprint)
        event = _checked_event(engine, batch, user, spec, program)
        batch.submit(event, Origin(user, *program, spec.array is not None, key or None, fingerprint))
        if spec.immediate:
            batch.schedule()  # Before anything else in the batch can take its room.
        return JobId(event.number)

    return await engine.change(operation)


async def dry_run(engine: Engine, user: str, spec: JobSpec) -> RehearsalView:
    def operation(batch: Batch) -> RehearsalView:
        trial, jobs = rehearse(batch.state, _checked_event(engine, batch, user, spec, _program(spec)))
        return rehearsal_view(why_rehearsed(trial, jobs[0]), len(jobs))

    return await engine.change(operation)


def _program(spec: JobSpec) -> Program:
    return Program(spec.command, spec.directory or str(Path.home()), spec.environment)


def _checked_event(engine: Engine, batch: Batch, user: str, spec: JobSpec, program: Program) -> Submit:
    engine.backend.check(user, program, command_may_appear=bool(spec.after))
    for job_id in spec.after:
        batch.recall(job_id)
    terms = resolve_terms(batch.state, spec.default_name, spec.changes())
    tasks, limit = spec.array or ([NO_TASK], None)
    event = Submit(batch.last_number + 1, user, terms, tasks, limit, spec.after)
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
