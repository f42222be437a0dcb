"""When a waiting job should start. The real scheduler plays the queue forward on a fork of the state."""

import math
from itertools import islice
from typing import NamedTuple

from dibs.core.events import Order
from dibs.core.jobs import Job, JobId, Preempt, Wanted
from dibs.core.playback import Playback, Script
from dibs.core.reasons import listing
from dibs.core.restore import fork, front_of
from dibs.core.scheduling.budgets import spent_budget
from dibs.core.scheduling.quotas import shortages
from dibs.core.scheduling.reach import could_ever_start, possible_nodes, teams
from dibs.core.state import State
from dibs.core.units import MAX_DURATION, format_duration

MOST_JOBS = 2000  # A forecast copies at most about this many jobs,
MOST_EFFORT = 20_000  # and stops once its passes have weighed about this many waiting jobs against running ones.


class Forecast(NamedTuple):
    start: float | None
    message: str


TOO_FAR = Forecast(None, "Its start cannot be estimated yet: too much has to happen first.")


def _is_small(state: State) -> bool:
    return next(islice(state.jobs(), MOST_JOBS, None), None) is None


def _depth(state: State) -> int:
    return 1 + MOST_JOBS // (1 + len(state.queue.lines))


def jobs_to_forecast(state: State) -> list[Job]:
    return list(state.jobs()) if _is_small(state) else front_of(state, _depth(state))


def forecast(state: State, job: Job) -> Forecast:
    """With every job running to its time limit, and nothing new arriving."""
    nodes = possible_nodes(state, job, state.nodes.values())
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
    whole = _is_small(state)
    if not whole and not job.queued:
        return TOO_FAR  # What it waits behind would be missing from the fork.
    trial = fork(state, jobs_to_forecast(state), also=[job.id])
    twin = trial.job(job.id)
    assert twin is not None
    # Once a line that was cut short could have run dry, the fork no longer stands for the real queue.
    starts_left = math.inf if whole else _depth(state)
    playback = Playback(trial, lambda other: Script(other.terms.time_limit or math.inf, stops_in=math.inf))
    now, effort = state.now, 0
    while now < math.inf:
        playback.report_exits(now)
        started = [each.job for each in playback.schedule(now) if isinstance(each, Order) and each.wanted is Wanted.RUN]
        starts_left -= len(started)
        if job.id in started and starts_left >= 0:
            wait = format_duration(now - state.now)
            return Forecast(now, f"It should start within {wait}, unless new work goes ahead of it.")
        if blockers := _endless_blockers(trial, twin) or _endless_under_a_quota(trial, twin):
            return _unknown(blockers)
        effort += _effort_of_a_pass(trial)
        now = playback.next_moment
        # Endless jobs that keep doubling their quanta would soon take the clock past all meaning.
        if starts_left < 0 or effort > MOST_EFFORT or state.now + MAX_DURATION < now < math.inf:
            return TOO_FAR
    running = [other for node in trial.nodes.values() for other in node.tenants.values() if not other.frozen_on]
    near = {job_id for node in possible_nodes(trial, twin, trial.nodes.values()) for job_id in node.tenants}
    return _unknown([other for other in running if other.id in near] or running)


def _effort_of_a_pass(state: State) -> int:
    tenants = sum(len(node.tenants) for node in state.nodes.values())
    return (1 + len(state.queue.lines) + len(state.queue.apart)) * (4 + tenants)


def _is_endless(job: Job) -> bool:
    running = job.live is not None and job.live.wanted is Wanted.RUN
    stays = job.terms.preempt is Preempt.NEVER or job.busy or bool(job.replica and job.replica.protected)
    return running and job.terms.time_limit is None and stays


def _endless_under_a_quota(state: State, job: Job) -> list[Job]:
    for shortage in shortages(state, job):
        charged = (other for other in state.ledger.jobs_in(shortage.account.key) if _is_endless(other))
        kept = {other: amount for other in charged if (amount := state.ledger.of_job(other).of(shortage.resource))}
        if sum(kept.values()) + shortage.asked > shortage.limit:
            return list(kept)
    return []


def _endless_blockers(state: State, job: Job) -> list[Job]:
    """The jobs that neither end nor give way, if they alone keep this one off every node."""
    blockers: list[Job] = []
    for node in possible_nodes(state, job, state.nodes.values()):
        endless = {other: other.live.charge for other in node.tenants.values() if other.live and _is_endless(other)}
        room = node.spec.available
        for charge in endless.values():
            room -= charge
        if node.spec.fits(job.need, room):
            return []
        gap = node.spec.distance(job.need, room)
        blockers += [other for other in endless if node.spec.distance(job.need, room + endless[other]) < gap] or endless
    return blockers


def _unknown(endless: list[Job]) -> Forecast:
    if not endless:
        return Forecast(None, "Its start cannot be known: nothing that is running will make room for it.")
    labels = [job.label for job in sorted(endless, key=lambda job: job.id)[:3]]
    verb = "has" if len(endless) == 1 else "have"
    return Forecast(None, f"Its start cannot be known: {listing(labels, total=len(endless))} {verb} no time limit.")


def forecasts(state: State, jobs: list[Job]) -> dict[JobId, Forecast]:
    return {job.id: forecast(state, job) for job in jobs}
