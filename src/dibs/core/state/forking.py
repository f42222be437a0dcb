"""A separate copy of the state, or of its front, to try something on."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

from dibs.core.accounting.metering import Meter
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Attempt, Job, JobState, Preempt, Submission
from dibs.core.jobs.waiting import line_up, set_unmet
from dibs.core.nodes.model import Node
from dibs.core.scheduling.vacancies import Vacancies
from dibs.core.state.model import State, gang_of
from dibs.core.state.unsaved import Unsaved

# Several times as fast as `copy`, and a large site has thousands of each to copy.
_JOB_FIELDS, _ATTEMPT_FIELDS = (attrgetter(*(each.name for each in fields(kind))) for kind in (Job, Attempt))


def fork_of_front(state: State, depth: int, also: Iterable[JobId] = (), *, for_one_pass: bool = False) -> State:
    """Of the waiting jobs, it has those with a hold or a claim, and the first `depth` of each line."""
    lines = [line for line in state.queue.lines.values() if not line[0].live]  # Frozen jobs come in any case.
    front = [*state.queue.apart.values(), *(job for line in lines for job in line[:depth])]
    forked = fork(state, front, also, for_one_pass=for_one_pass)
    forked.left_out = [line[depth:] if depth else line for line in lines if len(line) > depth]
    return forked


def fork(state: State, others: Iterable[Job], also: Iterable[JobId] = (), *, for_one_pass: bool = False) -> State:
    """With the live jobs, these others, and what `also` names.

    It knows what the passes have already looked at, so its own first pass costs only what has changed. If it is
    `for_one_pass`, its clock must stand still, and the running jobs that no such pass can touch are not even copied.
    """
    forked, also = _sharing_live_jobs(state), [job_id for job_id in also if job_id.number in state.submissions]
    shares = for_one_pass and all(node.reachable or not node.controlled for node in state.controllers.values())
    shared: list[Job] = []
    copied = [*filter(None, map(state.job, also)), *(job for job in others if not job.live)]
    for node in state.nodes.values():
        for job in node.tenants.values():
            (shared if shares and _stays_as_it_is(state, job) else copied).append(job)
    gangs = {job.id.number: job for job in copied if job.terms.nodes > 1}
    copied += [rank for one in gangs.values() for rank in gang_of(state, one)]
    twins = {job.id: _twin(job) for job in dict.fromkeys(copied)}

    numbers = dict.fromkeys(job_id.number for job_id in (*also, *twins))
    forked.submissions = {number: _emptied(state.submissions[number]) for number in numbers}
    for submission in [each for each in forked.submissions.values() if each.unmet]:
        set_unmet(forked, submission, submission.unmet)
    for job in shared:
        _share(forked, job, state.submissions[job.id.number])
    for twin in twins.values():
        _put_in(forked, twin)
    forked.queue.follow(state.queue, twins)
    for twin in [twin for twin in twins.values() if forked.submissions[twin.id.number].limit is not None]:
        line_up(forked, twin)
    forked.timers, forked.unsaved = list(state.timers), Unsaved()
    if not for_one_pass:  # Or a playback would stop for jobs that it does not have.
        forked.timers = sorted(timer for timer in state.timers if timer[1] in twins)
    return forked


def _stays_as_it_is(state: State, job: Job) -> bool:
    """Only giving way, a time limit, a drain, or the fate of another rank makes a pass change a running job."""
    attempt, terms = job.attempt, job.terms
    if attempt is None or job.state is not JobState.RUNNING or terms.preempt is not Preempt.NEVER:
        return False
    return terms.nodes == 1 and attempt.node not in state.drains and (job.deadline or math.inf) > state.now


def _sharing_live_jobs(state: State) -> State:
    forked = State(state.policy, state.now)
    nodes, forked.logs_waits = forked.nodes, False
    for name, node in state.nodes.items():
        twin = nodes[name] = Node(node.spec, node.reachable, node.free, drain=node.drain, why_lost=node.why_lost)
        twin.tenants, twin.controlled, twin.position = dict(node.tenants), dict(node.controlled), node.position
    forked.ledger, forked.vacancies = state.ledger.copy(), Vacancies(nodes.values())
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
    counts: Counter[JobState] = Counter.__new__(Counter)
    dict.update(counts, original.counts)  # Counter's own ways of copying take as long as all the rest of a fork.
    gates = original.limit, original.after, original.unmet
    return Submission(original.number, *gates, counts=counts, service=original.service, came_up=original.came_up)


def _share(forked: State, job: Job, original: Submission) -> None:
    if original.number not in forked.submissions:
        is_alone = job.id.task == NO_TASK and original.limit is None
        forked.submissions[original.number] = original if is_alone else _emptied(original)
    if (submission := forked.submissions[original.number]) is not original:
        submission.jobs[job.id.task] = job
        if submission.admitted is not None:
            submission.admitted.add(job.id.task)


def _put_in(forked: State, twin: Job) -> None:
    submission, attempt = forked.submissions[twin.id.number], twin.live
    submission.jobs[twin.id.task] = twin
    if attempt is not None:
        forked.ledger.replace(twin)
        forked.nodes[attempt.node].tenants[twin.id] = twin
        if controller := forked.nodes.get(attempt.controller):
            controller.controlled[twin.id] = twin
    if twin.waiting_since is not None:
        forked.queue.add(twin)
        for name in twin.holds or ():
            forked.nodes[name].holders[twin.id] = twin
    if submission.admitted is not None and (attempt or twin.queued):
        submission.admitted.add(twin.id.task)
