"""Jobs, reasons and answers as JSON. The API and the simulator print the same shapes."""

from collections.abc import Mapping
from functools import lru_cache

from typing_extensions import TypedDict

from dibs.core.events import TimelineEvent
from dibs.core.explaining.suggestions import Suggestion
from dibs.core.explaining.why import Answer
from dibs.core.jobs.ids import NO_TASK
from dibs.core.jobs.model import Job, JobState, Preempt, Priority, Terms
from dibs.core.reasons import Reason
from dibs.core.resources import BackendName, Request
from dibs.core.text.units import as_number, format_duration


class ReasonView(TypedDict):
    code: str
    message: str
    details: Mapping[str, object]


class ResourcesView(TypedDict):
    cpu: float
    memory: int
    gpu: float


class LimitsView(TypedDict):
    cpu: float
    memory: int


class TermsView(TypedDict):
    """`resources` is what is reserved for it, and `limits` the most that it may use."""

    name: str
    resources: ResourcesView
    limits: LimitsView
    gpu_model: str | None
    time_limit: float | None
    priority: Priority
    app: str | None
    app_version: str | None
    profile: str | None
    image: str | None
    pull_policy: str | None
    pools: list[str] | None
    node_type: str | None
    labels: dict[str, str]
    dedicated: bool
    slots: int
    nodes: int
    housekeeping: bool


class JobView(TermsView):
    """Times are in seconds: since 1970 on a server, and from 0 in a simulation."""

    id: str
    user: str
    state: JobState
    exit_code: int | None
    node: str | None
    controller: str | None
    backend: BackendName | None
    pool: str | None
    gpus: list[int]
    reason: ReasonView | None
    preempt: Preempt
    retries: int
    task: int | None
    service: str | None
    attempts: int
    preemptions: int
    submitted: float
    started: float | None
    attempt_started: float | None
    finished: float | None
    cpu_time: float | None
    peak_memory: int | None


class EventView(TypedDict):
    job: str
    at: float
    kind: str
    state: JobState
    reason: ReasonView


class JobAhead(TypedDict):
    id: str
    name: str
    user: str
    priority: Priority


class AheadView(TypedDict):
    count: int
    first: list[JobAhead]


class StartView(TypedDict):
    at: float | None
    message: str


class SuggestionView(TypedDict):
    """`changes` can be sent as it is to update the job."""

    changes: dict[str, object]
    flags: str
    message: str


class AnswerView(TypedDict):
    id: str
    name: str
    state: JobState
    reason: ReasonView | None
    ahead: AheadView
    expected_start: StartView | None
    suggestion: SuggestionView | None


class RehearsalView(TermsView):
    """What would become of a job, or of the first task of an array, if it were submitted now."""

    tasks: int
    starts_now: bool
    node: str | None
    gpus: list[int]
    reason: ReasonView | None
    ahead: AheadView
    expected_start: StartView | None
    suggestion: SuggestionView | None
    notices: list[str]


def reason_view(reason: Reason) -> ReasonView:
    return {"code": reason.code, "message": reason.message, "details": reason.details}


def resources_view(request: Request) -> ResourcesView:
    return {"cpu": as_number(request.cpu), "memory": request.memory, "gpu": as_number(request.gpu)}


@lru_cache(maxsize=1024)
def terms_view(terms: Terms) -> TermsView:
    """Equal terms share one, so it must not be changed."""
    request, place = terms.request, terms.request.place
    return {
        "name": terms.name,
        "resources": resources_view(request),
        "limits": {"cpu": as_number(terms.cpu_limit or request.cpu), "memory": terms.memory_limit or request.memory},
        "gpu_model": request.gpu_model,
        "time_limit": terms.time_limit,
        "priority": terms.priority,
        "app": terms.app,
        "app_version": terms.app_version,
        "profile": terms.profile,
        "image": terms.image,
        "pull_policy": terms.pull_policy,
        "pools": [each.pool for each in place.pools] or None,
        "node_type": place.node_type,
        "labels": dict(place.labels),
        "dedicated": place.dedicated,
        "slots": request.slots,
        "nodes": terms.nodes,
        "housekeeping": place.housekeeping,
    }


def job_view(job: Job, reason: Reason | None) -> JobView:
    terms = job.terms
    placed = job.attempt if job.live or job.finished is not None else None
    return {
        "id": str(job.id),
        **terms_view(terms),
        "user": job.user,
        "state": job.state,
        "exit_code": job.exit_code,
        "node": placed.node if placed else None,
        "controller": placed.controller if placed else None,
        "backend": placed.backend if placed else None,
        "pool": placed.pool if placed else None,
        "gpus": placed.amount.device_indexes if placed else [],
        "reason": reason_view(reason) if reason else None,
        "preempt": terms.preempt,
        "retries": terms.retries,
        "task": None if job.id.task == NO_TASK else job.id.task,
        "service": terms.name if job.replica else None,
        "attempts": job.attempt.number if job.attempt else 0,
        "preemptions": job.preemptions,
        "submitted": job.submitted,
        "started": job.started,
        "attempt_started": placed.started if placed else None,
        "finished": job.finished,
        "cpu_time": job.cpu_time,
        "peak_memory": job.peak_memory,
    }


def event_view(event: TimelineEvent) -> EventView:
    return {
        "job": str(event.job),
        "at": event.at,
        "kind": event.kind,
        "state": event.state,
        "reason": reason_view(event.reason),
    }


def answer_view(answer: Answer) -> AnswerView:
    job, forecast = answer.job, answer.forecast
    first: list[JobAhead] = [
        {"id": str(other.id), "name": other.terms.name, "user": other.user, "priority": other.terms.priority}
        for other in answer.first_ahead
    ]
    return {
        "id": str(job.id),
        "name": job.terms.name,
        "state": job.state,
        "reason": reason_view(answer.reason) if answer.reason else None,
        "ahead": {"count": answer.ahead, "first": first},
        "expected_start": {"at": forecast.start, "message": forecast.message} if forecast else None,
        "suggestion": _suggestion_view(answer.suggestion) if answer.suggestion else None,
    }


def _suggestion_view(suggestion: Suggestion) -> SuggestionView:
    changes = suggestion.changes
    written: dict[str, object] = dict(changes)
    if "cpu" in changes:
        written["cpu"] = as_number(changes["cpu"])
    if "gpu" in changes:
        written["gpu"] = as_number(changes["gpu"])
    if "gpu_model" in changes:
        written["gpu_model"] = changes["gpu_model"] or "any"
    if limit := changes.get("time_limit"):
        written["time_limit"] = format_duration(limit)
    return {"changes": written, "flags": suggestion.flags, "message": suggestion.message}


def rehearsal_view(answer: Answer, tasks: int, notices: list[str]) -> RehearsalView:
    job, told = job_view(answer.job, None), answer_view(answer)
    starts_now = answer.job.state is JobState.RUNNING
    return {
        **terms_view(answer.job.terms),
        "tasks": tasks,
        "starts_now": starts_now,
        "node": job["node"],
        "gpus": job["gpus"],
        "reason": None if starts_now else told["reason"],
        "ahead": told["ahead"],
        "expected_start": told["expected_start"],
        "suggestion": told["suggestion"],
        "notices": notices,
    }
