"""The moves of one job: start, freeze, stop, end. Each keeps the ledger, the timeline and the back end in step."""

from collections import deque
from collections.abc import Sequence

from dibs.core.accounting.books import book
from dibs.core.events import TimelineEvent
from dibs.core.explaining.contact import is_in_contact, out_of_contact
from dibs.core.jobs.ids import Dependency, JobId, Outcome
from dibs.core.jobs.model import FINISHED, NO_CONTROLLER, Attempt, Job, JobState, Preempt, StopCause, Submission, Wanted
from dibs.core.jobs.waiting import dequeue, give_up_place, has_succeeded, is_met, line_up, set_unmet
from dibs.core.nodes.model import Node
from dibs.core.reasons import Reason
from dibs.core.resources import Amount
from dibs.core.scheduling.guarantees import reclaimed_for
from dibs.core.scheduling.ranking import is_overdue, outranks_at_once, turn_ends
from dibs.core.services.model import Service
from dibs.core.services.replicas import Replica
from dibs.core.state.model import State, gang_of
from dibs.core.text.units import format_count, format_duration

_STATE_WHILE = {Wanted.RUN: JobState.RUNNING, Wanted.FREEZE: JobState.SUSPENDED, Wanted.STOP: JobState.STOPPING}


def unfinished_state(state: State, job: Job) -> JobState:
    attempt = job.live
    if attempt is not None:
        return _STATE_WHILE[attempt.wanted] if is_in_contact(state, attempt) else JobState.UNKNOWN
    if any(rank.live for rank in gang_of(state, job)):
        return JobState.STOPPING  # It has exited, and finishes when the other ranks do.
    return JobState.SUSPENDED if job.paused else JobState.PENDING


def move(state: State, job: Job, kind: str, reason: Reason) -> None:
    state.record(job, kind, reason, unfinished_state(state, job))


def note(state: State, job: Job, kind: str, reason: Reason) -> None:
    """Like `move`, but a job that is stopping goes on saying why it is."""
    if job.state is JobState.STOPPING:
        state.record(job, kind, reason)
    else:
        move(state, job, kind, reason)


def follow_contact(state: State, job: Job, regained: str | None = None) -> None:
    """Makes a live job unknown, or known again, if its node and controller now call for that."""
    assert job.live is not None
    if job.state is (due := unfinished_state(state, job)):
        return
    if job.replica:
        job.replica.extend_leases(state.now)
    state.wake(state.nodes[job.live.node])
    if due is JobState.UNKNOWN:
        move(state, job, "unknown", out_of_contact(state, job.live))
    else:
        move(state, job, "found", Reason("node_back", f"Contact with {regained or 'it'} is back."))


def launch(state: State, job: Job, node: Node, amount: Amount, controller: Node | None, pool: str | None) -> None:
    """Starts a new attempt, and charges its node and its controller together."""
    name, number = node.spec.name, job.attempt.number + 1 if job.attempt else 1
    attempt = Attempt(number, name, NO_CONTROLLER, amount, state.now, state.now, backend=node.spec.backend, pool=pool)
    if controller is not None:
        attempt.controller, attempt.cost = controller.spec.name, state.policy.control.cost
        message = f"{attempt.controller} controls it, for {format_count(attempt.cost, 'slot')}."
        details: dict[str, object] = {"controller": attempt.controller, "cost": attempt.cost}
        state.record(job, "controller_chosen", Reason("controller_chosen", message, details))
        message = f"It goes to {name}, in pool {pool}." if pool else f"It goes to {name}."
        state.record(job, "node_chosen", Reason("node_chosen", message, {"node": name, "pool": pool}))
    attempt.protected, attempt.metered = is_overdue(state, job), state.now
    dequeue(state, job)
    job.attempt, job.exit_code = attempt, None
    _run(state, job, attempt, "started", f"Attempt {number} started on {name}.")


def thaw(state: State, job: Job) -> None:
    attempt = job.live
    assert attempt is not None
    attempt.protected = is_overdue(state, job)
    dequeue(state, job)
    attempt.wanted, attempt.has_cpu, attempt.turn_started = Wanted.RUN, True, state.now
    if job.terms.preempt is Preempt.REQUEUE:
        state.wake(state.nodes[attempt.node])  # It can now give up what it kept while frozen.
    _run(state, job, attempt, "thawed", f"Attempt {attempt.number} carries on where it was frozen.")


def _run(state: State, job: Job, attempt: Attempt, kind: str, message: str) -> None:
    job.passed_over = False
    book(state, job, is_new=job.started is None)
    if job.started is None:
        job.started = state.now
    set_timers(state, job)
    details = {"attempt": attempt.number, "node": attempt.node, "controller": attempt.controller}
    move(state, job, kind, Reason("running", message, details | {"gpus": attempt.amount.device_indexes}))
    state.decisions.append(state.order_for(job))


def set_timers(state: State, job: Job) -> None:
    for moment in (job.deadline, job.not_before):
        if moment is not None:
            state.wake_at(moment, job)
    attempt = job.live
    if attempt is not None and attempt.wanted is Wanted.RUN and job.terms.preempt is not Preempt.NEVER:
        state.wake_at(turn_ends(state, job), job)


def on_timer(state: State, job: Job) -> None:
    deadline, attempt = job.deadline, job.live
    if deadline is not None and deadline <= state.now:
        stop(state, job, StopCause.TIME_LIMIT, out_of_time(job))
    elif attempt is not None:
        state.wake(state.nodes[attempt.node])  # Its quantum may have run out.
    elif job.not_before is not None and job.not_before <= state.now:
        job.not_before = None
        state.touch(job)
        line_up(state, job)


def freeze(state: State, job: Job, kind: str, reason: Reason) -> None:
    attempt = job.live
    assert attempt is not None
    attempt.ran_before += state.now - attempt.turn_started
    attempt.wanted, attempt.has_cpu = Wanted.FREEZE, False
    book(state, job)
    state.wake(state.nodes[attempt.node])
    move(state, job, kind, reason)
    state.decisions.append(state.order_for(job))
    line_up(state, job)


def stop(state: State, job: Job, cause: StopCause, reason: Reason) -> None:
    """Asks the processes to end. They stay charged until the back end says that they have."""
    attempt = job.live
    assert attempt is not None
    dequeue(state, job)
    already_asked = attempt.wanted is Wanted.STOP
    attempt.wanted, attempt.stop_cause = Wanted.STOP, cause
    move(state, job, "stopping", reason)
    state.review_service_of(job)  # On a lost node, its state does not change.
    if not already_asked:
        attempt.kill_at = state.now + state.policy.scheduling.grace
        state.wake(state.nodes[attempt.node])
        state.decisions.append(state.order_for(job))


def give_way(state: State, victims: Sequence[Job], waiter: Job) -> None:
    # All are judged first, since each that leaves changes which of the rest a guarantee covers.
    verdicts = [(job, outranks_at_once(state, waiter, job), _preempted(state, job, waiter)) for job in victims]
    for job, cut_short, reason in verdicts:
        job.preemptions += 1
        if not cut_short:
            job.waited = 0  # Otherwise it keeps its age, so that being cut short again and again leads to max_wait.
        job.doublings += not cut_short and job.terms.preempt is Preempt.REQUEUE
        if job.busy:
            job.as_replica.yielding = reason
            message = f"It gives way to {waiter.label} when its task ends."
            move(state, job, "yielding", Reason("yielding", message, reason.details))
            state.review_service_of(job)
        elif job.terms.preempt is Preempt.FREEZE:
            freeze(state, job, "frozen", reason)
        else:
            stop(state, job, StopCause.REQUEUE, reason)


def spare(state: State, job: Job) -> None:
    """For a replica that was to give way at the end of its task."""
    job.as_replica.yielding = None
    state.touch(job)
    state.wake_all()
    set_timers(state, job)  # Its quantum may have been doubled.
    if job.state is JobState.RUNNING and not job.as_replica.leaving:
        job.preemptions -= 1
        move(state, job, "kept", Reason("running", "It no longer has to give way."))


def _preempted(state: State, job: Job, waiter: Job) -> Reason:
    details: dict[str, object] = {"by": str(waiter.id)}
    if account := reclaimed_for(state, job, waiter):
        why, details["guarantee"] = f"which is within the guarantee of {account.label}", account.group
    else:
        why = "which has a higher priority" if outranks_at_once(state, waiter, job) else "after running for its quantum"
    return Reason("preempted", f"It gave way to {waiter.label}, {why}.", details)


def unhealthy(replica: Replica) -> Reason | None:
    if replica.broken:
        return Reason("unhealthy", replica.broken)
    if not replica.needs_a_restart:
        return None
    times = format_count(replica.failed_checks, "time")
    return Reason("unhealthy", f"Its health check failed {times} in a row: {replica.problem}.")


def out_of_time(job: Job) -> Reason:
    limit = job.terms.time_limit
    # The limit can be lifted in the moment between the order to stop and the exit.
    message = f"It reached its time limit of {format_duration(limit)}." if limit else "It reached its time limit."
    return Reason("time_limit", message, {"limit": limit})


def finish(state: State, job: Job, outcome: JobState, reason: Reason, at: float | None = None) -> None:
    """Ends a job that has no processes, and lets whatever depends on it go on or end too."""
    # A work list, not recursion: a chain of dependencies can be as long as the queue.
    ending = deque([(job, outcome, reason, state.now if at is None else at)])
    given_up: set[int] = set()
    while ending:
        job, outcome, reason, at = ending.popleft()
        if job.state in FINISHED:
            continue
        dequeue(state, job)
        job.finished, job.paused, job.not_before = at, False, None
        state.record(job, outcome.value, reason, outcome)
        give_up_place(state, job)
        if job.replica is not None or not state.dependents:
            continue
        for ended in dict.fromkeys((job.id, JobId(job.id.number))):
            doomed = _release_dependents(state, ended, given_up)
            ending.extend((other, JobState.CANCELLED, why, state.now) for other, why in doomed)
        submission = state.submissions[job.id.number]
        if submission.unmet and submission.finished:
            set_unmet(state, submission, ())


def conclude(state: State, service: Service) -> None:
    """It has come up, or stopped first. Whatever depends on any revision of it goes on, or ends."""
    awaited = [each for each in state.submissions.values() if each.service == service.id and each.came_up is None]
    for submission in awaited:
        submission.came_up = not service.stopped
        set_unmet(state, submission, ())
        for job in submission.jobs.values():
            line_up(state, job)
    for revision in sorted(JobId(submission.number) for submission in awaited):
        for job, why in _release_dependents(state, revision, set()):
            finish(state, job, JobState.CANCELLED, why)


def _release_dependents(state: State, job_id: JobId, given_up: set[int]) -> list[tuple[Job, Reason]]:
    """Returns the jobs that can now never run, and why, unless their number is in `given_up` already."""
    if job_id not in state.dependents or has_succeeded(state, job_id) is None:
        return []
    doomed: list[tuple[Job, Reason]] = []
    for submission in [each for each in state.dependents[job_id].values() if each.number not in given_up]:
        missed = next((each for each in submission.unmet if each.job == job_id and not is_met(state, each)), None)
        if missed and submission.service is not None:
            _give_up_service(state, submission, job_id)
            continue
        if missed:
            why = dependency_failed(missed)
            given_up.add(submission.number)
            doomed += ((job, why) for job in submission.jobs.values())
            continue
        set_unmet(state, submission, tuple(each for each in submission.unmet if each.job != job_id))
        for job in submission.jobs.values():
            line_up(state, job)
        if service := state.services.get(submission.service or 0):
            state.unreviewed[service.id] = service  # Its rollout may begin.
    return doomed


def _give_up_service(state: State, submission: Submission, failed: JobId) -> None:
    """Where an older revision is still serving, that stays, and the new one waits for the job to be retried."""
    service = state.services.get(submission.service or 0)
    if service is None or service.revision.number != submission.number or service.stopped:
        return
    if any(job.attempt and not job.as_replica.leaving for job in service.replicas.values()):
        return
    message = f"It depends on job {failed}, which did not succeed."
    service.last_wanted = service.wanted
    service.stopped, service.wanted = Reason("dependency_failed", message, {"after": str(failed)}), 0
    state.decisions.append(
        TimelineEvent(JobId(submission.number), state.now, "stopped", JobState.CANCELLED, service.stopped)
    )
    state.unreviewed[service.id] = service  # That retires its replicas.
    state.touch_service(service)
    conclude(state, service)


def dependency_failed(missed: Dependency) -> Reason:
    message = f"It depends on job {missed.job}, which did not succeed. Once that has been retried, retry this one."
    if missed.outcome is Outcome.FAILED:
        message = f"It was to run only if job {missed.job} failed, and that succeeded."
    return Reason("dependency_failed", message, {"after": str(missed.job)})
