"""A separate copy of the state, or of its front, to try something on."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

from dibs.core.jobs import NO_TASK, Attempt, Job, JobId, JobState, Preempt, Submission
from dibs.core.metering import Meter
from dibs.core.state import Node, State, Unsaved, gang_of
from dibs.core.waiting import line_up, set_unmet

# Several times as fast as `copy`, and a large site has thousands of each to copy.
_JOB_FIELDS, _ATTEMPT_FIELDS = (attrgetter(*(each.name for each in fields(kind))) for kind in (Job, Attempt))


def front_of(state: State, depth: int) -> list[Job]:
    """The live jobs, those with a hold or a claim, and the first `depth` of each line."""
    jobs = [job for node in state.nodes.values() for job in node.tenants.values()]
    jobs += state.queue.apart.values()
    jobs += (job for line in state.queue.lines.values() for job in line[:depth])
    return jobs


def fork(state: State, jobs: Iterable[Job], also: Iterable[JobId] = (), *, for_one_pass: bool = False) -> State:
    """With just these jobs, which must include every live one, and what `also` names.

    It knows what the passes have already looked at, so its own first pass costs only what has changed. If it is
    `for_one_pass`, its clock must stand still, and the running jobs that no such pass can touch are not even copied.
    """
    forked, also = _without_jobs(state), [job_id for job_id in also if job_id.number in state.submissions]
    named = (*jobs, *filter(None, map(state.job, also)))
    gangs = {one.id.number: one for one in named if one.terms.nodes > 1}
    shares = for_one_pass and all(node.reachable or not node.controlled for node in state.controllers.values())
    twins = {
        job.id: job if shares and job.id not in also and _stays_as_it_is(state, job) else _twin(job)
        for job in (*named, *(rank for one in gangs.values() for rank in gang_of(state, one)))
    }
    forked.submissions = {job_id.number: _emptied(state.submissions[job_id.number]) for job_id in also}
    for twin in twins.values():
        _put_in(forked, twin, state.submissions[twin.id.number])
    for submission in [each for each in forked.submissions.values() if each.unmet]:
        set_unmet(forked, submission, submission.unmet)
    forked.ledger = state.ledger.copy(twins)
    forked.queue.follow(state.queue, twins)
    for twin in [job for each in forked.submissions.values() if each.limit is not None for job in each.jobs.values()]:
        line_up(forked, twin)
    forked.timers = [timer for timer in state.timers if timer[1] in twins]
    heapq.heapify(forked.timers)
    forked.unsaved = Unsaved()
    return forked


def _stays_as_it_is(state: State, job: Job) -> bool:
    """Only giving way, a time limit, a drain, or the fate of another rank makes a pass change a running job."""
    attempt, terms = job.attempt, job.terms
    if attempt is None or job.state is not JobState.RUNNING or terms.preempt is not Preempt.NEVER:
        return False
    return terms.nodes == 1 and attempt.node not in state.drains and (job.deadline or math.inf) > state.now


def _without_jobs(state: State) -> State:
    forked = State(state.policy, state.now)
    nodes = forked.nodes = {
        name: Node(node.spec, node.reachable, node.free, drain=node.drain, why_lost=node.why_lost)
        for name, node in state.nodes.items()
    }
    forked.controllers = {name: nodes[name] for name in state.controllers}
    forked.leaving = {name: nodes[name] for name in state.leaving}
    forked.changed_nodes = {name: nodes[name] for name in state.changed_nodes}
    forked.capacity, forked.most_control, forked.able_nodes = state.capacity, state.most_control, state.able_nodes
    forked.kept_for_orphans, forked.holds_granted = state.kept_for_orphans, state.holds_granted
    forked.capped, forked.next_review, forked.spenders = state.capped, state.next_review, set(state.spenders)
    forked.usage, forked.meter = dict(state.usage), Meter(state.meter.spent)
    forked.outside_groups, forked.accounts = dict(state.outside_groups), dict(state.accounts)
    forked.drains, forked.comings.as_found = dict(state.drains), dict(state.comings.as_found)
    return forked


def _twin(job: Job) -> Job:
    twin = Job(*_JOB_FIELDS(job))
    twin.attempt = job.attempt and Attempt(*_ATTEMPT_FIELDS(job.attempt))
    twin.replica = job.replica and job.replica.copy()
    return twin


def _emptied(original: Submission) -> Submission:
    counts: Counter = Counter.__new__(Counter)  # type: ignore[type-arg]
    dict.update(counts, original.counts)  # Counter's own ways of copying take as long as all the rest of a fork.
    return Submission(
        original.number,
        original.limit,
        original.after,
        original.unmet,
        {},
        counts,
        None,
        None,
        original.service,
        original.came_up,
    )


def _put_in(forked: State, twin: Job, original: Submission) -> None:
    submission, attempt = forked.submissions.get(original.number), twin.live
    if submission is None:
        is_shared = original.jobs.get(NO_TASK) is twin and original.limit is None
        submission = forked.submissions[original.number] = original if is_shared else _emptied(original)
    submission.jobs[twin.id.task] = twin
    if attempt is not None:
        forked.nodes[attempt.node].tenants[twin.id] = twin
        if controller := forked.nodes.get(attempt.controller):
            controller.controlled[twin.id] = twin
    if twin.waiting_since is not None:
        forked.queue.add(twin)
        for name in twin.holds or ():
            forked.nodes[name].holders[twin.id] = twin
    if submission.admitted is not None and (attempt or twin.queued):
        submission.admitted.add(twin.id.task)
