"""Building a state from its plain facts: the stored rows, after a restart."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from dibs.core.accounting import books
from dibs.core.accounting.metering import Days, Meter
from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import FINISHED, NO_CONTROLLER, Job, Submission
from dibs.core.jobs.waiting import line_up, set_unmet
from dibs.core.nodes.model import Drain
from dibs.core.nodes.spec import NodeSpec, Role
from dibs.core.policy.model import Policy
from dibs.core.scheduling.fairness import Usage
from dibs.core.services.model import Service
from dibs.core.services.replicas import Lease
from dibs.core.state.model import State
from dibs.core.state.unsaved import Unsaved


class People(NamedTuple):
    """What is known of users and groups, beside their jobs."""

    usage: Mapping[str, Usage]
    spent: Mapping[str, Days]
    outside_groups: Mapping[str, frozenset[str]]


def rebuild(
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
        if submission.unmet:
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
