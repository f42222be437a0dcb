"""Answers to questions. The rows say what is so; memory adds why a waiting job waits."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from typing_extensions import TypedDict

from dibs.backends.contract import LogChunk
from dibs.core.explaining.shared_reasons import Reasons
from dibs.core.explaining.why import Answer, why
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import FINISHED, Job, JobState
from dibs.core.reasons import Reason, Refusal, suggestion_among
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services.model import Service
from dibs.core.services.status import state_of, status_of
from dibs.core.state.model import State, gang_of
from dibs.core.text.units import MIB
from dibs.documents.jobs.views import AnswerView, JobView, answer_view, job_view
from dibs.server.auth.access import Caller
from dibs.server.control import logs
from dibs.server.request_limits.turns import let_others_in
from dibs.server.writer.loop import Writer
from dibs.server.writer.work import sidecars_of
from dibs.store.jobs import listings
from dibs.store.jobs.absences import is_past_its_log, missing_job
from dibs.store.jobs.filters import Filter, Page, stretches
from dibs.store.jobs.listings import Entry

LOG_CHUNK = MIB
LOG_REMOVED = b"[dibs: whatever this job printed has been removed, as the policy's retention asks]\n"
# While somebody follows a log it is looked at this often, and less often the longer it has been silent.
SHORTEST_LOG_POLL, LONGEST_LOG_POLL = 0.05, 1


class ArrayView(TypedDict):
    tasks: int
    limit: int | None
    states: dict[JobState, int]


class StoredJobView(JobView):
    """A whole array has `array`, its totals, and the rest from its first task in the array's `state`.

    `command` and `directory` are null in other people's jobs, and `webhook` even for an administrator. `may_cancel`
    says whether the caller may cancel, suspend and resume it, as the administrator of its pool may too.
    """

    command: list[str] | None
    directory: str | None
    webhook: str | None
    after: list[str]
    array: ArrayView | None
    may_cancel: bool


class SubmittedJobView(StoredJobView):
    notices: list[str]


def entries(writer: Writer, ids: Sequence[JobId]) -> list[Entry]:
    found = listings.entries(writer.store, ids)
    if missing := next((job_id for job_id in ids if job_id not in found), None):
        raise missing_job(writer.store, missing)
    return [found[job_id] for job_id in ids]


def entry(writer: Writer, job_id: JobId) -> Entry:
    return entries(writer, [job_id])[0]


def is_array(writer: Writer, job_id: JobId) -> bool:
    if (found := listings.is_array(writer.store, job_id)) is None:
        raise missing_job(writer.store, job_id)
    return found


async def listed(writer: Writer, wanted: Filter, page: Page, *, tasks: bool) -> list[Entry]:
    """Newest first. What may have to read every row does so in stretches, and lets the scheduler in between."""
    latest = (
        listings.latest_tasks if tasks else partial(listings.latest, in_memory=lambda job_id: writer.state.job(job_id))
    )
    if wanted.is_indexed or wanted.numbers is not None:
        found = latest(writer.store, wanted, page)
    else:
        found = []
        for numbers in stretches(writer.store, page):
            found += latest(
                writer.store, wanted._replace(numbers=numbers), page._replace(limit=page.limit - len(found))
            )
            if len(found) == page.limit:
                break
            await let_others_in()
    return found[::-1] if page.after else found


def job_views(writer: Writer, caller: Caller, listed: Iterable[Entry]) -> Iterator[StoredJobView]:
    """To be used up before anything else can change the state."""
    state = writer.state
    state.advance(writer.clock.now())
    reasons = Reasons(state)

    def view(entry: Entry) -> StoredJobView:
        job, counts, job_id = entry.job, entry.counts, entry.id
        unfinished = state.job(job.id)
        reason = reasons.of(unfinished) if unfinished else job.reason
        if counts and (service := _service_shown_by(state, job_id)):
            job, reason = _as_a_job(service, job), status_of(state, service, reasons.outlooks)
        return _view(state, caller, entry, job, reason)

    return map(view, listed)


def as_stored(state: State, caller: Caller, entry: Entry) -> StoredJobView:
    return _view(state, caller, entry, entry.job, entry.job.reason)


def _view(state: State, caller: Caller, entry: Entry, job: Job, reason: Reason | None) -> StoredJobView:
    own = caller.speaks_for(job.user)
    shown = cast(StoredJobView, job_view(job, reason))  # Added to in place, as a copy would cost a third more.
    if counts := entry.counts:
        shown["id"], shown["task"] = str(entry.id), None
    shown["command"], shown["directory"] = (entry.command, entry.directory) if own else (None, None)
    shown["webhook"] = entry.webhook if caller.user == job.user else None
    shown["after"] = list(map(str, entry.after))
    shown["array"] = {"tasks": counts.total(), "limit": entry.limit, "states": counts} if counts else None
    shown["may_cancel"] = own or caller.runs_the_pool_of(state, entry.job)
    return shown


def _service_shown_by(state: State, job_id: JobId) -> Service | None:
    """The id of its present revision stands for a service, whatever has become of its replicas."""
    submission = state.submissions.get(job_id.number) if job_id.task == NO_TASK else None
    service = state.services.get(submission.service or 0) if submission else None
    return service if service and service.revision.number == job_id.number else None


def _as_a_job(service: Service, replica: Job) -> Job:
    return replace(
        replica, id=JobId(replica.id.number), state=JobState(state_of(service)), finished=None, exit_code=None
    )


def job(writer: Writer, caller: Caller, job_id: JobId) -> StoredJobView:
    return next(job_views(writer, caller, [entry(writer, job_id)]))


def submitted(writer: Writer, caller: Caller, job_id: JobId) -> StoredJobView:
    """A plain job that came in at the latest turn is all in memory, with the reason that the pass gave it."""
    state = writer.state
    if (new := state.job(job_id)) is None or new.reason is None or new.submitted != state.now:
        return job(writer, caller, job_id)
    origin, submission = writer.store.origin(job_id.number), state.submissions[job_id.number]
    given = list(origin.command), origin.directory, submission.after, submission.limit, origin.webhook
    return as_stored(state, caller, Entry(new, *given))


def answer(writer: Writer, job_id: JobId) -> AnswerView:
    """For an array, about the next of its tasks to start."""
    state, found = writer.state, entry(writer, job_id)
    state.advance(writer.clock.now())
    subject, service = state.job(found.job.id), _service_shown_by(state, job_id)
    if service and not (found.counts and found.counts[JobState.PENDING]):
        return answer_view(Answer(_as_a_job(service, found.job), status_of(state, service, Outlooks(state))))
    if subject is None:
        return answer_view(Answer(found.job, found.job.reason))
    if found.counts is not None:
        waiting = (task for task in state.submissions[job_id.number].jobs.values() if task.state is JobState.PENDING)
        ranks = (rank for rank in gang_of(state, subject) if rank.state is JobState.UNKNOWN)
        subject = next(ranks, None) or next(waiting, subject)
    return answer_view(why(state, subject))


def is_unfinished(writer: Writer, job_id: JobId) -> bool:
    state = writer.state
    return job_id.number in state.submissions if job_id.task == NO_TASK else state.job(job_id) is not None


async def until_finished(writer: Writer, job_id: JobId, patience: float) -> None:
    deadline = time.monotonic() + patience
    while is_unfinished(writer, job_id) and not writer.watchers.dismissed and (left := deadline - time.monotonic()) > 0:
        await writer.watchers.next_event(job_id.number, left)
        await let_others_in()


async def log(
    writer: Writer, caller: Caller, job_id: JobId, offset: int, patience: float, sidecar: str | None
) -> tuple[LogChunk, bool]:
    """Waits for output if there is none yet. Also says whether the log has now been read to its final end."""
    found = entry(writer, job_id)
    caller.must_own(found.job, "read its log")
    if found.counts is not None:
        raise Refusal("invalid", f"Job {job_id} is an array, and each task has its own log. Name one: {found.job.id}.")
    if sidecar is not None:
        _check_sidecar(writer, job_id, sidecar)
    deadline, finished = time.monotonic() + patience, found.job.state in FINISHED
    job = found.job
    while True:
        pieces = logs.pieces_of(writer.store, job)
        try:
            chunk = await logs.read(writer.fleet, pieces, offset, LOG_CHUNK, sidecar)
        except Refusal:
            if finished or not patience:
                raise
            chunk = LogChunk(b"", offset, more=False)  # Its controller is away, and another may adopt it.
        if finished and not chunk.next_offset and is_past_its_log(writer.store, job):
            return LogChunk(LOG_REMOVED, len(LOG_REMOVED), more=False), True
        left = deadline - time.monotonic()
        if chunk.data or finished or left <= 0 or writer.watchers.dismissed:
            return chunk, finished and not chunk.more
        if unfinished := writer.state.job(job_id):
            pause = min(max((patience - left) / 4, SHORTEST_LOG_POLL), LONGEST_LOG_POLL)
            await writer.watchers.next_event(job_id.number, min(left, pause) if unfinished.live else left)
            await let_others_in()
        job = writer.state.job(job_id) or entry(writer, job_id).job
        finished = job.state in FINISHED


def _check_sidecar(writer: Writer, job_id: JobId, name: str) -> None:
    known = [each.name for each in sidecars_of(writer.store.origin(job_id.number))]
    if name not in known:
        raise Refusal("invalid", f"Job {job_id} has no side-car {name}. {suggestion_among(name, known, 'side-cars')}")
