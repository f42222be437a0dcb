"""When a waiting job should start. The real scheduler plays the queue forward on a fork of the state."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from dibs.core.events import Order
from dibs.core.explaining.endless import endless_blockers
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import PRIORITY_LEVEL, Job, JobState, Preempt, Wanted
from dibs.core.playback import Playback, Script
from dibs.core.reasons import jobs_listing, listing
from dibs.core.scheduling.budgets import spent_budget
from dibs.core.scheduling.caps import Caps
from dibs.core.scheduling.holds import own_plans
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.quotas import shortages
from dibs.core.scheduling.ranking import might_give_way
from dibs.core.scheduling.reach import all_possible_nodes, could_ever_start, teams
from dibs.core.state.forking import fork, fork_of_front
from dibs.core.state.model import State
from dibs.core.text.units import LONGEST_DURATION, format_duration

MOST_JOBS = 2000  # A forecast copies at most about this many waiting jobs.
MOST_EFFORT = 15_000  # One is the effort of looking at a running job in a pass.
EFFORT_OF_A_COPY, EFFORT_OF_A_LINE, EFFORT_OF_A_VICTIM = 2, 8, 4


class Forecast(NamedTuple):
    start: float | None
    message: str


TOO_FAR = Forecast(None, "Its start cannot be estimated yet: too much has to happen first.")


def _is_whole(state: State) -> bool:
    """Whether a fork can have all its jobs, and they are all that there are."""
    return state.left_out is None and next(islice(state.jobs(), MOST_JOBS, None), None) is None


def _depth(state: State) -> int:
    return 1 + MOST_JOBS // (1 + len(state.queue.lines))


def _effort_to_play(state: State) -> int:
    """What a fork would leave, or 0 if that would not do for one pass."""
    left = MOST_EFFORT - EFFORT_OF_A_COPY * (state.ledger.total.jobs + min(MOST_JOBS, state.queue.needed.jobs))
    return left if left > 0 and left >= _effort_of_a_pass(state) else 0


def fork_to_forecast(state: State, also: Iterable[JobId] = (), *, for_one_pass: bool = False) -> State:
    if _is_whole(state):
        return fork(state, state.jobs(), also, for_one_pass=for_one_pass)
    return fork_of_front(state, _depth(state), also, for_one_pass=for_one_pass)


def is_too_large_to_play(state: State) -> bool:
    return not _effort_to_play(state)


def forecast(state: State, job: Job) -> Forecast:
    return forecasts(state, [job])[job.id]


def forecasts(state: State, jobs: Sequence[Job]) -> dict[JobId, Forecast]:
    """From one playback, with every job running to its time limit, and nothing new arriving."""
    found = {job.id: plain for job in jobs if (plain := _without_playing(state, job))}
    # What a job outside the queue waits behind would be missing from a fork of the front.
    to_play = [job for job in jobs if job.id not in found and (job.queued or _is_whole(state))]
    if to_play and (effort := _effort_to_play(state)):
        found |= _played(state, [job.id for job in to_play], effort)
    else:
        found |= {job.id: unknown for job in to_play if (unknown := _kept_out_for_ever(state, job))}
    outlooks = Outlooks(state)
    return {job.id: found.get(job.id) or _by_its_hold(state, outlooks, job) or TOO_FAR for job in jobs}


def _without_playing(state: State, job: Job) -> Forecast | None:
    nodes = all_possible_nodes(state, job)
    fits_none = not any(teams(state.policy, job.terms, nodes))
    if job.id in state.comings.destined or (fits_none and could_ever_start(state, job.terms)):
        return Forecast(None, "Its start depends on when a new node comes.")
    if fits_none:
        return Forecast(None, "It cannot start until it asks for less, or a larger node comes.")
    if not job.live and not any(teams(state.policy, job.terms, (n for n in nodes if not (n.drain or n.spec.closed)))):
        until = "is resumed" if any(node.drain for node in nodes) else "takes new work again"
        return Forecast(None, f"It cannot start until a node {until}.")
    if not any(teams(state.policy, job.terms, (node for node in nodes if node.reachable))):
        return Forecast(None, "It cannot start until contact with a node is back.")
    if not any(teams(state.policy, job.terms, (n for n in nodes if n.spec.fits(job.need, n.spec.available)))):
        return Forecast(None, "Its start cannot be known: other people's work, outside Dibs, has the room.")
    if not all(shortage.waiting_helps for shortage in shortages(state, job)):
        return Forecast(None, "It cannot start until it asks for less, or the quota is raised.")
    if (spent := spent_budget(state, job)) and spent.renewed == math.inf:
        return Forecast(None, "It cannot start until the budget is raised.")
    return None


def _played(state: State, ids: list[JobId], effort: int) -> dict[JobId, Forecast]:
    """Of those that it gets to with that much effort."""
    trial, found = fork_to_forecast(state, also=ids), dict[JobId, Forecast]()
    waiting = {twin.id: twin for twin in map(trial.job, ids) if twin}
    # Once a line that was cut short could have run dry, the fork no longer stands for the real queue.
    starts_left = math.inf if trial.left_out is None else _depth(state)
    playback = Playback(trial, lambda other: Script(other.terms.time_limit or math.inf, stops_in=math.inf))
    now = state.now
    while now < math.inf:
        playback.report_exits(now)
        started = [each.job for each in playback.schedule(now) if isinstance(each, Order) and each.wanted is Wanted.RUN]
        starts_left -= len(started)
        for job_id, twin in list(waiting.items()):
            has_started = job_id in started and starts_left >= 0
            if outcome := _starts_at(state, now) if has_started else _kept_out_for_ever(trial, twin):
                found[waiting.pop(job_id).id] = outcome
        effort -= _effort_of_a_pass(trial) + max(0, len(waiting) - 1)
        now = playback.next_moment
        # Endless jobs that keep doubling their quanta would soon take the clock past all meaning.
        if not waiting or starts_left < 0 or effort < 0 or state.now + LONGEST_DURATION < now < math.inf:
            return found
    return found | {job_id: _never_reached(trial, twin) for job_id, twin in waiting.items()}


def _effort_of_a_pass(state: State) -> int:
    """Each line is weighed against the running jobs that could give way now. Any that ever could makes plans dearer."""
    lines = 1 + len(state.queue.lines) + len(state.queue.apart)
    level = max((PRIORITY_LEVEL[job.terms.priority] for job in state.queue.heads()), default=0)
    could_give_way = sum(might_give_way(state, job, level) for job in state.live_jobs())
    tenants = sum(1 if job.terms.preempt is Preempt.NEVER else EFFORT_OF_A_VICTIM for job in state.live_jobs())
    with_few_running = lines * (4 + state.ledger.total.jobs) * 2 // 3
    return min(lines * (EFFORT_OF_A_LINE + could_give_way) + tenants, with_few_running)


def _by_its_hold(state: State, outlooks: Outlooks, job: Job) -> Forecast | None:
    """The scheduler's own plan for it, which nothing behind it may delay."""
    plans = own_plans(state, outlooks, job) if job.terms.nodes == 1 and not shortages(state, job) else {}
    starts = (
        plan.start + state.policy.scheduling.grace * bool(plan.victims or plan.start <= state.now)
        for node, plan in plans.items()
        if plan.start < math.inf and not Caps(state, None, job).route([node]).full
    )
    return None if (start := min(starts, default=None)) is None else _starts_at(state, max(start, state.now))


def _starts_at(state: State, start: float) -> Forecast:
    wait = format_duration(start - state.now)
    return Forecast(start, f"It should start within {wait}, unless new work goes ahead of it.")


def _kept_out_for_ever(state: State, job: Job) -> Forecast | None:
    blockers = endless_blockers(state, job)
    return _unknown(blockers) if blockers else None


def _never_reached(trial: State, job: Job) -> Forecast:
    if job.state is JobState.CANCELLED:  # The playback did not end the other job in the way that it needs.
        return Forecast(None, "Whether it starts depends on how the jobs that it waits for end.")
    if unmet := trial.submissions[job.id.number].unmet:
        awaited = jobs_listing(list(dict.fromkeys(str(each.job) for each in unmet)))
        return Forecast(None, f"Its start cannot be known: there is no telling when {awaited} will end.")
    running = [other for other in trial.live_jobs() if not other.frozen_on]
    near = {job_id for node in all_possible_nodes(trial, job) for job_id in node.tenants}
    return _unknown([other for other in running if other.id in near] or running)


def _unknown(endless: list[Job]) -> Forecast:
    if not endless:
        return Forecast(None, "Its start cannot be known: nothing that is running will make room for it.")
    labels = [job.label for job in sorted(endless, key=lambda job: job.id)[:3]]
    verb = "has" if len(endless) == 1 else "have"
    return Forecast(None, f"Its start cannot be known: {listing(labels, total=len(endless))} {verb} no time limit.")
