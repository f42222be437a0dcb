"""The whole answer to "why is it waiting?". Estimates and suggestions are tried on a fork of the real state."""

import heapq
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from dibs.core.events import Changes, Submit, Update
from dibs.core.forecast import Forecast, forecast, jobs_to_forecast
from dibs.core.handlers import handle
from dibs.core.jobs import Job, JobState, Priority
from dibs.core.reasons import Reason, Refusal, jobs_listing
from dibs.core.resources import RESOURCES, Request
from dibs.core.restore import fork, front_of
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlook, Outlooks
from dibs.core.scheduling.passes import schedule
from dibs.core.scheduling.quotas import shortages
from dibs.core.scheduling.ranking import rank
from dibs.core.scheduling.reach import possible_nodes
from dibs.core.state import State, gang_of
from dibs.core.units import GIB, MIB, MIN_MEMORY, MINUTE, WHOLE, as_number, format_bytes, format_duration
from dibs.core.waiting import drop_hold

NAMED = 5  # How many of the jobs ahead are named.
NODES_TRIED = 3


class Suggestion(NamedTuple):
    changes: Changes
    flags: str
    message: str


@dataclass(frozen=True, slots=True)
class Answer:
    job: Job
    reason: Reason | None
    ahead: int = 0
    first_ahead: tuple[Job, ...] = ()
    forecast: Forecast | None = None
    suggestion: Suggestion | None = None


def why(state: State, job: Job) -> Answer:
    if job.follows and job.state is JobState.PENDING:
        return replace(why(state, gang_of(state, job)[0]), job=job)
    reason = reason_now(state, job, Outlooks(state))
    if job.state not in (JobState.PENDING, JobState.SUSPENDED) or job.paused:
        return Answer(job, reason)
    if not job.queued:
        return Answer(job, reason, forecast=forecast(state, job))
    ahead, first_ahead = _ahead_of(state, job)
    return Answer(job, reason, ahead, first_ahead, forecast(state, job), _suggestion(state, job))


def rehearse(state: State, event: Submit) -> tuple[State, list[Job]]:
    """What submitting would lead to, with the state left as it is. Refuses whatever a real submission would."""
    trial = fork(state, jobs_to_forecast(state), also=event.after)
    handle(trial, event, state.now)
    schedule(trial, state.now)
    return trial, list(trial.submissions[event.number].jobs.values())


def check_starts_now(state: State, event: Submit) -> None:
    """The state must have had its pass, and must have another straight after the submission."""
    trial, jobs = rehearse(state, event)
    waiting = next((job for job in jobs if job.state is not JobState.RUNNING), None)
    if waiting is None:
        return
    reason = _rehearsed_reason(trial, waiting)
    message = f"It cannot start now. {reason.message} Leave out --immediate to let it wait."
    raise Refusal("not_immediate", message, **reason.details)


def why_rehearsed(trial: State, job: Job) -> Answer:
    answer = why(trial, job)
    return replace(answer, reason=_rehearsed_reason(trial, job)) if job.holds else answer


def _rehearsed_reason(trial: State, job: Job) -> Reason:
    """Speaks of no hold or stop that the rehearsal alone has brought about."""
    tenants = (tenant for node in trial.nodes.values() for tenant in node.tenants.values())
    victims = sorted(each.id for each in tenants if each.reason and each.reason.details.get("by") == str(job.id))
    if victims:
        message = f"First {jobs_listing(victims)} would have to give way to it."
        return Reason("making_room", message, {"stopping": list(map(str, victims))})
    for name in list(job.holds or ()):
        drop_hold(trial, job, trial.nodes[name])
    reason = reason_now(trial, job, Outlooks(trial))
    assert reason is not None
    return reason


def _ahead_of(state: State, job: Job) -> tuple[int, tuple[Job, ...]]:
    mine = rank(state, job)
    count, front = 0, []
    for line in (*([other] for other in state.queue.apart.values()), *state.queue.lines.values()):
        position = bisect_left(line, mine, key=lambda other: rank(state, other))
        count += position
        front += line[: min(position, NAMED)]
    return count, tuple(heapq.nsmallest(NAMED, front, key=lambda other: rank(state, other)))


def _suggestion(state: State, job: Job) -> Suggestion | None:
    tried: list[Changes] = []
    for changes in _ideas(state, job):
        if not changes or changes in tried:
            continue
        tried.append(changes)
        trial = fork(state, front_of(state, 1), also=[job.id])
        twin = trial.job(job.id)
        assert twin is not None
        try:
            handle(trial, Update(job.id, job.user, changes), state.now)
        except Refusal:
            continue
        schedule(trial, state.now)
        flags = " ".join(_flags(changes))
        if twin.state is JobState.RUNNING:
            return Suggestion(changes, flags, f"With {flags} it would start now.")
        if twin.promised and not job.promised:
            return Suggestion(changes, flags, f"With {flags} other work would give way to it now.")
    return None


def _ideas(state: State, job: Job) -> Iterator[Changes]:
    """From the mildest to the boldest."""
    request = job.terms.request
    allowances = {node: most for node in state.nodes.values() if (most := node.spec.allowance(request.place))}
    nodes = possible_nodes(state, job, state.nodes.values()) or list(allowances)
    unused = _unused_quota(state, job)
    for node in heapq.nsmallest(NODES_TRIED, nodes, key=lambda node: node.spec.distance(request, node.free)):
        outlook = Outlook(state, node)
        sooner = _ending_before_holds(state, job, outlook)
        yield sooner
        if request.gpu_model:
            yield {"gpu_model": None}
        caps = unused, allowances.get(node, request)
        yield _shrunk(job, node.spec.largest(request, outlook.room_now(job)), *caps)
        yield _shrunk(job, node.spec.largest(request, node.free), *caps) | sooner
    if job.terms.priority is Priority.LOW:
        yield {"priority": Priority.NORMAL}
    if job.terms.priority is not Priority.HIGH:
        yield {"priority": Priority.HIGH}


def _ending_before_holds(state: State, job: Job, outlook: Outlook) -> Changes:
    gap = min((plan.open_until - state.now for plan in outlook.plans_in_the_way(job)), default=0)
    if gap < 1 or job.live:
        return {}
    # Rounded down, which leaves the user a moment to act on it.
    return {"time_limit": float(gap // MINUTE * MINUTE if gap >= 2 * MINUTE else gap // 1)}


def _unused_quota(state: State, job: Job) -> Request:
    """The job's request, cut to what its quotas leave."""
    most = dict(zip(RESOURCES, job.terms.request[:3], strict=True))
    for shortage in shortages(state, job):
        if shortage.resource in most:
            most[shortage.resource] = min(
                most[shortage.resource], (shortage.asked - shortage.missing) // job.terms.nodes
            )
    gpu = most["gpu"]
    return Request(most["cpu"], most["memory"], gpu - gpu % WHOLE if gpu > WHOLE else gpu)


def _shrunk(job: Job, *caps: Request) -> Changes:
    request, changes = job.terms.request, Changes()
    largest = Request(min(cap.cpu for cap in caps), min(cap.memory for cap in caps), min(cap.gpu for cap in caps))
    step = GIB // 4 if largest.memory >= GIB else MIB
    if 0 < largest.cpu < request.cpu:
        changes["cpu"] = largest.cpu
    if MIN_MEMORY <= largest.memory < request.memory:
        changes["memory"] = largest.memory // step * step
    if 0 < largest.gpu < request.gpu:
        changes["gpu"] = largest.gpu
    return changes


def _flags(changes: Changes) -> Iterator[str]:
    if "cpu" in changes:
        yield f"--cpu {as_number(changes['cpu'])}"
    if "memory" in changes:
        yield f"--memory {format_bytes(changes['memory'])}"
    if "gpu" in changes:
        yield f"--gpu {as_number(changes['gpu'])}"
    if "gpu_model" in changes:
        yield "--gpu-model any"
    if limit := changes.get("time_limit"):
        yield f"--time-limit {format_duration(limit)}"
    if "priority" in changes:
        yield f"--priority {changes['priority']}"
