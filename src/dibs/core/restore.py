"""Building a state from its plain facts: from stored rows after a restart, or from another state for a what-if."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from dibs.core import books, lifecycle
from dibs.core.jobs import FINISHED, NO_CONTROLLER, Job, JobId, Submission
from dibs.core.metering import Days, Meter
from dibs.core.policy.model import Policy
from dibs.core.replicas import Lease
from dibs.core.resources import NodeSpec, Role
from dibs.core.scheduling.fairness import Usage
from dibs.core.services import Drain, Service
from dibs.core.state import State, Unsaved, gang_of
from dibs.core.waiting import line_up, set_unmet


class People(NamedTuple):
    """What is known of users and groups, beside their jobs."""

    usage: Mapping[str, Usage]
    spent: Mapping[str, Days]
    outside_groups: Mapping[str, frozenset[str]]


def restore(
    policy: Policy,
    now: float,
    nodes: Iterable[NodeSpec],
    submissions: Iterable[Submission],
    people: People,
    services: Iterable[Service] = (),
    drains: Mapping[str, Drain] | None = None,
) -> State:
    """The ledger, the queue and the timers all follow from the jobs. A node that is only mentioned is unreachable."""
    state = State(policy, now)
    state.outside_groups, state.meter = dict(people.outside_groups), Meter(people.spent)
    state.drains, state.services = dict(drains or {}), {service.id: service for service in services}
    state.unreviewed = dict(state.services)
    state.set_nodes(list(nodes))
    for submission in submissions:
        state.submissions[submission.number] = submission
        set_unmet(state, submission, submission.unmet)
        unfinished = [job for job in submission.jobs.values() if job.state not in FINISHED]
        for job in unfinished:
            _put_back(state, submission, job)
        for job in unfinished if submission.limit is not None else ():
            line_up(state, job)
    state.usage = dict(people.usage)
    state.unsaved = Unsaved()
    return state


def _nodes_mentioned_by(job: Job) -> Iterator[NodeSpec]:
    if attempt := job.live:
        is_own = attempt.controller == attempt.node
        yield NodeSpec(attempt.node, 0, 0, role=Role.HYBRID if is_own else Role.EXECUTION, backend=attempt.backend)
        if not is_own and attempt.controller != NO_CONTROLLER:
            yield NodeSpec(attempt.controller, 0, 0, role=Role.CONTROL)
    yield from (NodeSpec(name, 0, 0) for name in job.holds or ())


def _put_back(state: State, submission: Submission, job: Job) -> None:
    for spec in _nodes_mentioned_by(job):
        if spec.name not in state.nodes:
            state.set_node(spec).reachable = False
        elif spec.controls and spec.name not in state.controllers and not state.nodes[spec.name].spec.cpu:
            state.set_node(spec)
    if job.live:
        books.enter(state, job)
    for name, hold in (job.holds or {}).items():
        state.nodes[name].holders[job.id] = job
        state.holds_granted = max(state.holds_granted, hold.sequence)
    if job.claim:
        state.holds_granted = max(state.holds_granted, job.claim.sequence)
    if job.queued:
        state.queue.add(job)
    if submission.admitted is not None and (job.live or job.queued):
        submission.admitted.add(job.id.task)
    if service := state.service_of(job):
        service.replicas[job.id] = job
        # Nobody could renew them while there was no server.
        job.as_replica.leases = {name: Lease(ttl, state.now + ttl) for name, (ttl, _) in job.as_replica.leases.items()}
    lifecycle.set_timers(state, job)


def front_of(state: State, depth: int) -> list[Job]:
    """The live jobs, those with a hold or a claim, and the first `depth` of each line."""
    jobs = [job for node in state.nodes.values() for job in node.tenants.values()]
    jobs += state.queue.apart.values()
    jobs += (job for line in state.queue.lines.values() for job in line[:depth])
    return jobs


def fork(state: State, jobs: Iterable[Job], also: Iterable[JobId] = ()) -> State:
    """A separate state with copies of just these jobs, and of what `also` names, to try something on."""
    submissions: dict[int, Submission] = {}

    def include(number: int) -> Submission:
        if number not in submissions:
            original = state.submissions[number]
            submissions[number] = replace(original, jobs={}, counts=original.counts.copy())
        return submissions[number]

    also = [job_id for job_id in also if job_id.number in state.submissions]
    for job_id in also:
        include(job_id.number)
    named = (*jobs, *filter(None, map(state.job, also)))
    gangs = {one.id.number: one for one in named if one.terms.nodes > 1}
    for job in (*named, *(rank for one in gangs.values() for rank in gang_of(state, one))):
        twin = include(job.id.number).jobs[job.id.task] = copy(job)
        twin.attempt, twin.replica = copy(job.attempt), job.replica and job.replica.copy()
    people = People(state.usage, state.meter.spent, state.outside_groups)
    specs = [node.spec for node in state.nodes.values()]
    forked = restore(state.policy, state.now, specs, submissions.values(), people, drains=state.drains)
    for name, node in state.nodes.items():
        forked.nodes[name].reachable, forked.nodes[name].why_lost = node.reachable, node.why_lost
    forked.leaving = {name: forked.nodes[name] for name in state.leaving}
    forked.comings.as_found = dict(state.comings.as_found)
    forked.kept_for_orphans = state.kept_for_orphans
    return forked
