"""Routes under /jobs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Header, Query, Request, Response
from pydantic import AfterValidator
from typing_extensions import TypedDict

from dibs.core.events import Cancel, JobEvent, Resume, Retry, Suspend, Update
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import JobState
from dibs.core.reasons import Reason, Refusal, suggestion_among
from dibs.documents.fields import Document, JobIds, Name
from dibs.documents.jobs.spec import JobSpec, JobUpdate, SignalRequest
from dibs.documents.jobs.views import AnswerView, EventView, ReasonView, RehearsalView, event_view, reason_view
from dibs.server.api.call import Call, Id, call_of, read_job_id
from dibs.server.api.paging import LARGEST_NUMBER, LARGEST_PAGE, Limit, Skip
from dibs.server.api.replies import described_header, reply, reply_in_lines
from dibs.server.api.routing import Handler, Route, router_for
from dibs.server.jobs import reading, submitting
from dibs.server.jobs.reading import StoredJobView, SubmittedJobView
from dibs.server.jobs.signalling import send_signal
from dibs.server.jobs.steering import cancel_each, steer
from dibs.store.jobs import listings
from dibs.store.jobs.filters import Filter, Page

LONGEST_KEY = 200


def _known_field(name: str) -> str:
    if name not in (known := list(StoredJobView.__annotations__)):
        raise ValueError(f"A job has no field {name!r}. {suggestion_among(name, known, 'fields')}")
    return name


Before = Annotated[str | None, Query(description="For the next page: the last id of this one.")]
After = Annotated[str | None, Query(description="For the page before: the first id of this one.")]
InState = Annotated[JobState | None, Query(description="Only those in this state, finished or not.")]
FieldName = Annotated[str, AfterValidator(_known_field)]
Patience = Annotated[float, Query(ge=0, le=300, description="The most seconds to wait.")]

router = router_for("jobs", "/jobs")


class ChosenJobs(Document):
    ids: JobIds


class CancellationView(TypedDict):
    """`changed` is false if it had finished or was being cancelled already, or was refused with `error`."""

    id: str
    changed: bool
    error: ReasonView | None


async def _page(before: Before = None, after: After = None, limit: Limit = 1000) -> Page:
    return Page(limit, read_job_id(before) if before else None, read_job_id(after) if after else None)


async def submit_job(
    call: Call, spec: JobSpec, idempotency_key: Annotated[str | None, Header(max_length=LONGEST_KEY)] = None
) -> Response:
    """Stores a job and schedules it. Sent again under the same key, it returns the job that was made the first time."""
    job, notices = await submitting.submit(call.writer, call.caller, spec, idempotency_key)
    return reply({**reading.submitted(call.writer, call.caller, job), "notices": notices}, 201)


class _SubmitRoute(Route):
    """FastAPI takes a sixth of a submission's time to work out the arguments, so it gets only requests with a fault."""

    def unchecked_handler(self) -> Handler:
        explain_fault = super().unchecked_handler()

        async def handle(request: Request) -> Response:
            key, spec = request.headers.get("idempotency-key"), None
            if request.headers.get("content-type") == "application/json" and len(key or "") <= LONGEST_KEY:
                with suppress(ValueError):
                    spec = JobSpec.model_validate(body) if (body := await request.json()) else None
            return await (submit_job(await call_of(request), spec, key) if spec else explain_fault(request))

        return handle


router.add_api_route(
    "",
    submit_job,
    methods=["POST"],
    status_code=201,
    response_model=SubmittedJobView,
    route_class_override=_SubmitRoute,
)


@router.post("/dry-run", response_model=RehearsalView)
async def dry_run_job(call: Call, spec: JobSpec) -> Response:
    """Refuses whatever a submission would, and otherwise says what would happen. Stores nothing."""
    return reply(await submitting.dry_run(call.writer, call.caller, spec))


@router.post("/cancel", response_model=list[CancellationView])
async def cancel_jobs(call: Call, chosen: ChosenJobs) -> Response:
    """In one commit, up to 20,000 tasks. One that is refused does not keep the others from being cancelled."""
    outcomes = await cancel_each(call.writer, call.caller, chosen.ids)
    return reply([_cancellation_view(job, outcome) for job, outcome in outcomes.items()])


def _cancellation_view(job: JobId, outcome: bool | Reason) -> CancellationView:
    error = reason_view(outcome) if isinstance(outcome, Reason) else None
    return {"id": str(job), "changed": outcome is True, "error": error}


@router.get("", response_model=list[StoredJobView])
async def list_jobs(
    call: Call,
    page: Annotated[Page, Depends(_page)],
    all: Annotated[bool, Query(description="Finished jobs too.")] = False,
    tasks: Annotated[bool, Query(description="Each task of an array, in place of the array.")] = False,
    id: Annotated[list[str] | None, Query(max_length=LARGEST_PAGE, description="Just these, in this order.")] = None,
    user: Annotated[str | None, Query(description="Only this user's.")] = None,
    state: InState = None,
    app: Annotated[str | None, Query(description="Only this app's, of any version.")] = None,
    search: Annotated[Name | None, Query(description="A part of the name, in either letter case, or the id.")] = None,
    field: Annotated[list[FieldName] | None, Query(description="Of each job, only these and its id.")] = None,
) -> Response:
    """Newest first, and one to a line. An array is listed if any of its tasks matches."""
    if id is not None:
        if tasks or any(each is not None for each in (user, state, app, search, page.before, page.after)):
            raise Refusal("invalid", "`id` names the very jobs, so it goes with no filter, and not with `tasks`.")
        listed = reading.entries(call.writer, list(map(read_job_id, id)))
    else:
        listed = await reading.listed(call.writer, Filter(all, state, user, app, search), page, tasks=tasks)
    views: Iterator[Mapping[str, object]] = reading.job_views(call.writer, call.caller, listed)
    kept = dict.fromkeys(["id", *field]) if field else None
    return reply_in_lines(({name: view[name] for name in kept} for view in views) if kept else views)


@router.get("/{id}", response_model=StoredJobView)
async def show_job(call: Call, job: Id, wait: Patience = 0) -> Response:
    """With `wait`, answers as soon as the job has finished, or when that time is up."""
    await reading.until_finished(call.writer, job, wait)
    return reply(reading.job(call.writer, call.caller, job))


@router.get("/{id}/tasks", response_model=list[StoredJobView])
async def list_tasks(call: Call, job: Id, page: Annotated[Page, Depends(_page)], state: InState = None) -> Response:
    """The tasks of an array, last first and one to a line. A plain job is its own only task."""
    if reading.is_array(call.writer, job):
        wanted = Filter(state=state, numbers=range(job.number, job.number + 1))
        listed = await reading.listed(call.writer, wanted, page, tasks=True)
    else:
        only = reading.entry(call.writer, job)
        listed = [] if page.before or page.after or state not in (None, only.job.state) else [only]
    return reply_in_lines(reading.job_views(call.writer, call.caller, listed))


@router.get("/{id}/why", response_model=AnswerView)
async def explain_job(call: Call, job: Id) -> Response:
    """What is short, who is ahead, when it should start, and a change that would start it now."""
    return reply(reading.answer(call.writer, job))


@router.get("/{id}/events", response_model=list[EventView])
async def job_events(
    call: Call,
    job: Id,
    skip: Skip = 0,
    limit: Limit = 1000,
    latest: Annotated[bool, Query(description="Count `skip` and `limit` from the end.")] = False,
) -> Response:
    """The timeline, oldest first."""
    reading.is_array(call.writer, job)  # Refuses an unknown one.
    events = listings.timeline(call.writer.store, job, skip=skip, limit=limit, from_the_end=latest)
    return reply(list(map(event_view, events)))


_PIECE_OF_A_LOG = {
    "content": {"application/octet-stream": {}},
    "headers": {
        "Dibs-Next-Offset": described_header("Where to go on.", "integer"),
        "Dibs-Log": described_header(
            "`more` if more can be read now, `open` if more may come, and `ended` if this piece is the last."
        ),
    },
}


@router.get("/{id}/log", response_class=Response, responses={200: _PIECE_OF_A_LOG})
async def job_log(
    call: Call,
    job: Id,
    offset: Annotated[int, Query(ge=-LARGEST_NUMBER, le=LARGEST_NUMBER)] = 0,
    wait: Patience = 0,
    sidecar: Annotated[str | None, Query(description="Of a replica: read this side-car's output.")] = None,
) -> Response:
    """A piece of the output, from `offset`; a negative one counts from the end."""
    chunk, ended = await reading.log(call.writer, call.caller, job, offset, wait, sidecar)
    progress = "ended" if ended else "more" if chunk.more else "open"
    headers = {"Dibs-Next-Offset": str(chunk.next_offset), "Dibs-Log": progress, "X-Content-Type-Options": "nosniff"}
    return Response(chunk.data, headers=headers, media_type="application/octet-stream")


async def _steered(call: Call, event: JobEvent) -> Response:
    await steer(call.writer, call.caller, event)
    return reply(reading.job(call.writer, call.caller, event.job))


@router.patch("/{id}", response_model=StoredJobView)
async def update_job(call: Call, job: Id, changes: JobUpdate) -> Response:
    """Changes what is given and leaves the rest. Resources cannot change while the job has processes."""
    return await _steered(call, Update(job, call.caller.label, changes.changes(), changes.after, changes.delay))


@router.post("/{id}/cancel", response_model=StoredJobView)
async def cancel_job(call: Call, job: Id) -> Response:
    """A job that has processes is `stopping` until they have all gone. A finished one is left as it is."""
    return await _steered(call, Cancel(job, call.caller.label))


@router.post("/{id}/suspend", response_model=StoredJobView)
async def suspend_job(call: Call, job: Id) -> Response:
    """Freezes a running job, or keeps a waiting one out of the queue."""
    return await _steered(call, Suspend(job, call.caller.label))


@router.post("/{id}/resume", response_model=StoredJobView)
async def resume_job(call: Call, job: Id) -> Response:
    """Puts a suspended job back in the queue."""
    return await _steered(call, Resume(job, call.caller.label))


@router.post("/{id}/retry", response_model=StoredJobView)
async def retry_job(
    call: Call,
    job: Id,
    failed: Annotated[bool, Query(description="Of those that have finished, only the tasks that failed.")] = False,
    running: Annotated[bool, Query(description="Also start over what is running. Not with `failed`.")] = False,
) -> Response:
    """Runs a finished job again, under the same id."""
    return await _steered(call, Retry(job, call.caller.label, failed, running))


@router.post("/{id}/signal", response_model=StoredJobView)
async def signal_job(call: Call, job: Id, request: SignalRequest) -> Response:
    """To a job that is running on the local back end, or to each running task of an array."""
    await send_signal(call.writer, call.caller, job, request)
    return reply(reading.job(call.writer, call.caller, job))
