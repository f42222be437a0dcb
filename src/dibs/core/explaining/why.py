"""The whole answer to "why is it waiting?". Estimates and suggestions are tried on a fork of the real state."""

import heapq
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

from dibs.core.admission.offers import offer_behind
from dibs.core.admission.places import groups_that_confine
from dibs.core.events import Submit
from dibs.core.explaining.forecast import Forecast, forecast, fork_to_forecast, is_too_large_to_play
from dibs.core.explaining.suggestions import Suggestion, suggestion_for
from dibs.core.handlers import handle
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, JobState
from dibs.core.jobs.waiting import drop_hold
from dibs.core.reasons import Reason, Refusal, jobs_listing, listing
from dibs.core.scheduling.caps import has_caps
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.passes import schedule
from dibs.core.scheduling.ranking import is_overdue, rank
from dibs.core.scheduling.sifting import KEPT_BACK
from dibs.core.scheduling.survey import Survey
from dibs.core.state.forking import fork_of_front
from dibs.core.state.model import State, gang_of
from dibs.core.text.units import format_duration

NAMED = 5  # How many of the jobs ahead are named.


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
    outlooks = Outlooks(state)
    reason = reason_now(state, job, outlooks)
    if job.state not in (JobState.PENDING, JobState.SUSPENDED) or job.paused:
        return Answer(job, reason)
    if not job.queued:
        return Answer(job, reason, forecast=forecast(state, job))
    ahead, first_ahead = _ahead_of(state, job)
    reason = reason and _with_standing(state, job, _with_confinement(state, job, reason))
    return Answer(job, reason, ahead, first_ahead, forecast(state, job), suggestion_for(state, outlooks, job))


def _with_standing(state: State, job: Job, reason: Reason) -> Reason:
    if not is_overdue(state, job):
        return reason
    max_wait = format_duration(state.policy.scheduling.max_wait)
    message = f"It is overdue, past the max_wait of {max_wait}, so only older overdue jobs go before it."
    return Reason(reason.code, f"{reason.message} {message}", {**reason.details, "overdue": True})


def _with_confinement(state: State, job: Job, reason: Reason) -> Reason:
    pools = [each.pool for each in job.terms.request.place.pools]
    if not pools or job.live or reason.code in KEPT_BACK:
        return reason
    offer = offer_behind(state, state.person(job.user), job.terms)
    if not (groups := groups_that_confine(state.policy, offer, job.terms)):
        return reason
    who = f"groups {listing(groups)} have" if len(groups) > 1 else f"group {groups[0]} has"
    message = f"It is kept to pool {listing(pools, word='or')}, since {who} fallback: false."
    return Reason(reason.code, f"{reason.message} {message}", {**reason.details, "confined_by": list(groups)})


def rehearse(state: State, event: Submit) -> tuple[State, list[Job]]:
    """What submitting would lead to, with the state left as it is. Refuses whatever a real submission would."""
    if state.is_settled and is_too_large_to_play(state):
        # The lines are stuck already. At most they could take room that the first task frees for the others.
        return _tried(fork_of_front(state, 0, also=_awaited_by(event), for_one_pass=True), event)
    return _tried(fork_to_forecast(state, also=_awaited_by(event), for_one_pass=True), event)


def _awaited_by(event: Submit) -> list[JobId]:
    return [each.job for each in event.after]


def _tried(trial: State, event: Submit) -> tuple[State, list[Job]]:
    handle(trial, event, trial.now)
    schedule(trial, trial.now)
    return trial, list(trial.submissions[event.number].jobs.values())


def check_starts_now(state: State, event: Submit) -> None:
    """The state must have had its pass, and must have another straight after the submission."""
    if _has_nothing_in_its_way(state, event):
        return
    trial, jobs = _tried(fork_to_forecast(state, also=_awaited_by(event), for_one_pass=True), event)
    waiting = next((job for job in jobs if job.state is not JobState.RUNNING), None)
    if waiting is None:
        return
    reason = _rehearsed_reason(trial, waiting)
    message = f"It cannot start now. {reason.message} Leave out --immediate to let it wait."
    raise Refusal("not_immediate", message, **reason.details)


def _has_nothing_in_its_way(state: State, event: Submit) -> bool:
    """The plainest case, which is not worth a copy of a large site."""
    accounts = state.accounts_of(event.user)
    if (
        state.queue.tasks_of
        or event.after
        or event.delay
        or event.suspended
        or len(event.tasks) * event.terms.nodes > 1
    ):
        return False
    if has_caps(state) or accounts.capped or accounts.budgeted:
        return False
    return Survey(state).has_space_for(Job(JobId(event.number), event.user, event.terms, state.now))


def why_rehearsed(trial: State, job: Job) -> Answer:
    answer = why(trial, job)
    return replace(answer, reason=_rehearsed_reason(trial, job)) if job.holds or job.paused else answer


def _rehearsed_reason(trial: State, job: Job) -> Reason:
    """Speaks of no id, hold or stop that the rehearsal alone has brought about."""
    if job.paused:
        return Reason("suspended", "It is to be suspended until it is resumed.")
    tenants = trial.live_jobs()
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
    rank_of, left_out = partial(rank, state), state.left_out or ()
    mine, count, fronts = rank_of(job), 0, []
    for line in (*([other] for other in state.queue.apart.values()), *state.queue.lines.values(), *left_out):
        if (first := rank_of(line[0])) < mine:
            position = len(line) if rank_of(line[-1]) < mine else bisect_left(line, mine, key=rank_of)
            count += position
            fronts.append((first, line[: min(position, NAMED)]))
    nearest = (other for _, front in heapq.nsmallest(NAMED, fronts, key=itemgetter(0)) for other in front)
    return count, tuple(heapq.nsmallest(NAMED, nearest, key=rank_of))
