"""A change that would start a waiting job now. None is given that has not worked on a fork of the real state."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from dibs.core.admission.requests import updated_terms
from dibs.core.events import Changes, Update
from dibs.core.handlers import handle
from dibs.core.jobs.model import Job, JobState, Priority
from dibs.core.reasons import Refusal
from dibs.core.resources import RESOURCES, Request
from dibs.core.scheduling.outlook import Outlook, Outlooks
from dibs.core.scheduling.passes import schedule
from dibs.core.scheduling.placement import with_room
from dibs.core.scheduling.plans import no_sooner_than
from dibs.core.scheduling.quotas import shortages
from dibs.core.scheduling.reach import all_possible_nodes
from dibs.core.state.forking import fork_of_front
from dibs.core.state.model import State
from dibs.core.text.units import GIB, LEAST_MEMORY, MIB, MINUTE, WHOLE, as_number, format_bytes, format_duration

NODES_TRIED = 3
MOST_JOBS_IN_TRIALS = 12_000  # Each trial is on a fork, so a large site gets few.


class Suggestion(NamedTuple):
    changes: Changes
    flags: str
    message: str


def suggestion_for(state: State, outlooks: Outlooks, job: Job) -> Suggestion | None:
    trials = max(1, MOST_JOBS_IN_TRIALS // (1 + state.ledger.total.jobs + len(state.queue.lines)))
    for changes in islice(_promising_ideas(state, outlooks, job), trials):
        trial = fork_of_front(state, 1, also=[job.id], for_one_pass=True)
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


def _promising_ideas(state: State, outlooks: Outlooks, job: Job) -> Iterator[Changes]:
    seen: list[Changes] = [{}]
    for changes in (changes for changes in _ideas(state, outlooks, job) if changes not in seen):
        seen.append(changes)
        try:
            terms = updated_terms(state, job.user, job.terms, changes)
        except Refusal:
            continue
        if _could_help(state, outlooks, replace(job, terms=terms)):
            yield changes


def _could_help(state: State, outlooks: Outlooks, changed: Job) -> bool:
    """Whether there would be room, or anyone to make it. That rules out most ideas without a trial."""
    survey = outlooks.survey
    with_space = survey.with_space_for(changed)
    if any(with_space if changed.holds or changed.live else with_room(outlooks, changed, with_space)):
        return True
    return any(no_sooner_than(node, changed.need) <= state.now for node in survey.might_make_room_for(changed))


def _ideas(state: State, outlooks: Outlooks, job: Job) -> Iterator[Changes]:
    """From the mildest to the boldest."""
    request = job.terms.request
    nodes = all_possible_nodes(state, job) or [n for n in state.nodes.values() if n.spec.allowance(request.place)]
    unused = _unused_quota(state, job)
    for node in heapq.nsmallest(NODES_TRIED, nodes, key=lambda node: node.spec.distance(request, node.free)):
        outlook = outlooks.of(node)
        sooner = _ending_before_holds(state, job, outlook)
        yield sooner
        if request.gpu_model:
            yield {"gpu_model": None}
        caps = unused, node.spec.allowance(request.place) or request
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
    if LEAST_MEMORY <= largest.memory < request.memory:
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
