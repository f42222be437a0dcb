"""Changing a job after it was submitted, and the rules about what it may depend on."""

import math

from dibs.core.accounting import books
from dibs.core.admission.features import lacked_by
from dibs.core.admission.requests import updated_terms
from dibs.core.events import Update
from dibs.core.jobs import lifecycle
from dibs.core.jobs.bounds import check_chain, forget_chains
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId, Outcome
from dibs.core.jobs.model import FINISHED, Job, JobState, Submission, Terms
from dibs.core.jobs.naming import jobs_named_by, unknown_job
from dibs.core.jobs.waiting import dequeue, drop_hold, give_up_place, is_met, line_up, set_claim, set_unmet
from dibs.core.reasons import Reason, Refusal, listing
from dibs.core.resources import Request
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.plans import Plan
from dibs.core.scheduling.refusals import check_could_fit
from dibs.core.state.forking import fork_of_front
from dibs.core.state.model import State
from dibs.core.text.units import format_duration


def update(state: State, event: Update) -> None:
    """A finished job can be changed too, ahead of a retry."""
    jobs = jobs_named_by(state, event.job)
    submission = state.submissions[event.job.number]
    new_terms = {
        terms: updated_terms(state, jobs[0].user, terms, event.changes, any_priority=event.any_priority)
        for terms in {job.terms for job in jobs}
    }
    for old, new in new_terms.items():
        if new.request != old.request and not all(job.live for job in jobs):
            check_could_fit(state, new)
    # Tasks that are running cannot be resized, and should not keep the rest from it.
    if len(jobs) > 1 and jobs[0].terms.nodes == 1:
        jobs = [job for job in jobs if not job.live or _size(new_terms[job.terms]) == _size(job.terms)] or jobs
    for job in jobs:
        _check_not_resized(job, new_terms[job.terms])
        _check_its_node_can(state, job, new_terms[job.terms])
    if "time_limit" in event.changes:
        _check_holds_are_kept(state, jobs, event.changes["time_limit"])
    if event.after is not None:
        _check_new_dependencies(state, event, submission)

    unstarted = [job for job in jobs if job.attempt is None and job.state not in FINISHED]
    if event.delay is not None and not unstarted:
        raise Refusal("wrong_state", f"Job {event.job} has started or ended, so it is too late to change its delay.")

    if not (changed := changed_by(event)):
        raise Refusal("invalid", "There is nothing to change. Name something, as in: dibs update 12 --memory 8Gi")
    reason = Reason("updated", f"{event.by} changed its {listing(changed).replace('_', ' ')}.", {"fields": changed})
    for job in jobs:
        _apply(state, job, new_terms[job.terms])
        state.record(job, "updated", reason)
    if event.after is not None:
        submission.after = event.after
        forget_chains(state)
        await_dependencies(state, submission)
    if event.delay is not None:
        _delay(state, [job for job in unstarted if job.state not in FINISHED], event.delay)


def changed_by(event: Update) -> list[str]:
    return [*event.changes, *(name for name in ("after", "delay") if getattr(event, name) is not None)]


def _delay(state: State, jobs: list[Job], seconds: float) -> None:
    for job in jobs:  # All of them first, or a capped array would let in tasks only to send them back.
        job.not_before = state.now + seconds if seconds else None
        state.touch(job)
    for job in jobs:
        if seconds:
            dequeue(state, job)
            give_up_place(state, job)
            lifecycle.set_timers(state, job)
        else:
            line_up(state, job)


def _size(terms: Terms) -> tuple[Request, int | None, int | None]:
    request = terms.request._replace(place=terms.request.place._replace(needs=frozenset()))
    return request, terms.cpu_limit, terms.memory_limit


def _check_its_node_can(state: State, job: Job, terms: Terms) -> None:
    spec = job.live and state.nodes[job.live.node].spec
    if spec and spec.lacks & (terms.request.place.needs - job.terms.request.place.needs):
        reason = lacked_by(spec, terms)
        raise Refusal(reason.code, reason.message, **reason.details)


def _check_not_resized(job: Job, terms: Terms) -> None:
    if job.live and _size(terms) != _size(job.terms):
        message = f"Job {job.id} has started, so its resources cannot change. Cancel it, update it, then retry it."
        raise Refusal("wrong_state", message)


def _check_holds_are_kept(state: State, jobs: list[Job], limit: float | None) -> None:
    """Or anyone could backfill with a short time limit, and then stay."""
    longer = [job for job in jobs if job.deadline is not None and (job.terms.time_limit or 0) < (limit or math.inf)]
    if not longer:
        return
    trial = fork_of_front(state, 0)
    for twin in filter(None, (trial.job(job.id) for job in longer)):
        twin.terms = twin.terms._replace(time_limit=limit)
    before, after = Outlooks(state), Outlooks(trial)
    for job in longer:
        assert job.attempt is not None
        assert job.deadline is not None
        name = job.attempt.node
        new_plans = {plan.job.id: plan for plan in after.of(trial.nodes[name]).plans}
        for plan in before.of(state.nodes[name]).plans:
            most = (job.terms.time_limit or 0) + plan.open_until - job.deadline
            outstays = job.deadline <= plan.open_until and (limit or math.inf) > most
            if outstays and _is_delayed(plan, new_plans.get(plan.job.id), by=job):
                message = f"Room is being held for {plan.job.label}, which a limit over {format_duration(most)} could"
                message += " delay. Suspend or cancel that job first."
                raise Refusal("capacity_held", message, held_for=str(plan.job.id))


def _is_delayed(old: Plan, new: Plan | None, by: Job) -> bool:
    return new is None or new.start > old.start or (new.start == math.inf and by.id in new.spare.counted)


def _apply(state: State, job: Job, terms: Terms) -> None:
    old, new = job.terms.request, terms.request
    grows = new[3:] != old[3:] or any(a > b for a, b in zip(new[:3], old[:3], strict=True))
    for name in list(job.holds or ()) if grows else ():
        drop_hold(state, job, state.nodes[name])
    if grows:
        set_claim(state, job, ())
    if job.queued:
        state.queue.remove(job)
        job.terms = terms
        state.queue.add(job)
    else:
        job.terms = terms
    if job.live:
        books.enter(state, job)
    if job.live or job.holds or state.capped:
        lifecycle.set_timers(state, job)
        state.wake_all()


def _check_new_dependencies(state: State, event: Update, submission: Submission) -> None:
    if event.job.task != NO_TASK:
        message = f"The tasks of an array share their dependencies. Update job {event.job.number} instead."
        raise Refusal("invalid", message)
    if any(job.live for job in submission.jobs.values()):
        raise Refusal("wrong_state", f"Job {event.job} has started, so it is too late for it to wait for another.")
    check_dependencies(state, submission.number, event.after or ())


def check_dependencies(state: State, number: int, after: tuple[Dependency, ...]) -> None:
    """Whoever sends the event has brought the finished jobs that `after` names into memory."""
    for other, outcome in after:
        if other.number not in state.submissions or (other.task != NO_TASK and state.job(other) is None):
            raise unknown_job(other)
        if other.task != NO_TASK and state.submissions[other.number].service is not None:
            message = f"Job {other} is a replica. To wait until its service is up, name {other.number}."
            raise Refusal("invalid", message)
        if outcome is not Outcome.SUCCEEDED and state.submissions[other.number].service is not None:
            raise Refusal(
                "invalid", f"Job {other} is a service. One can only wait until it is up, with --after {other}."
            )
    check_chain(state, after)
    if number not in state.submissions:
        return  # Nothing can depend on it yet.
    waited_for_by = {other.number: number for other, _ in after}
    to_visit = list(waited_for_by)
    while to_visit and number not in waited_for_by:
        submission = state.submissions.get(to_visit.pop())
        for other in _waits_for(state, submission) if submission else ():
            if other.number not in waited_for_by and submission:
                waited_for_by[other.number] = submission.number
                to_visit.append(other.number)
    if number in waited_for_by:
        cycle = [number, waited_for_by[number]]
        while cycle[-1] != number:
            cycle.append(waited_for_by[cycle[-1]])
        chain = " after ".join(map(str, reversed(cycle)))
        raise Refusal("dependency_cycle", f"That would make a cycle: {chain}. Leave one of these dependencies out.")


def _waits_for(state: State, submission: Submission) -> tuple[JobId, ...]:
    """An older revision that never came up is taken to have done so when the latest does."""
    service = state.services.get(submission.service or 0)
    if service is not None and submission.came_up is None and submission.number != service.revision.number:
        return (JobId(service.revision.number),)
    return tuple(each.job for each in submission.after)


def await_dependencies(state: State, submission: Submission) -> None:
    """Sends the submission's jobs to the queue, to wait, or to their end, as its dependencies now stand."""
    standing = {each: is_met(state, each) for each in submission.after}
    failed = next((each for each, met in standing.items() if met is False), None)
    unmet = tuple(each for each, met in standing.items() if not met)
    set_unmet(state, submission, () if submission.finished else unmet)
    for job in list(submission.jobs.values()):
        if failed is not None:
            lifecycle.finish(state, job, JobState.CANCELLED, lifecycle.dependency_failed(failed))
        elif submission.unmet:
            dequeue(state, job)
            give_up_place(state, job)
        else:
            line_up(state, job)
