"""Replacing the replicas of older revisions, a few at a time, so that a broken one cannot take the service down."""

from dibs.core.jobs import Job
from dibs.core.reasons import Reason
from dibs.core.replicas import Leave
from dibs.core.scaling.choosing import Standing, choose, is_up, standing_of
from dibs.core.scaling.moves import retire
from dibs.core.services import Service
from dibs.core.state import State

SETTLES_IN = 3  # A replica with no health check has to stay up this long to be taken for working.
AT_ONCE = 4  # One in this many, and at least one.


def is_outdated(service: Service, job: Job) -> bool:
    return job.id.number != service.revision.number


def proven_at(job: Job) -> float | None:
    if job.live is None or not is_up(job):
        return None
    return job.live.started + (0 if job.as_replica.check else SETTLES_IN)


def is_proven(state: State, service: Service, job: Job) -> bool:
    """Has the service reviewed again when only time is lacking."""
    moment = proven_at(job)
    if moment is not None and moment > state.now:
        state.review_at(moment, service)
    return moment is not None and moment <= state.now


def roll(state: State, service: Service, staying: list[Job], asking: Job | None) -> None:
    outdated = [job for job in staying if is_outdated(service, job)]
    if not outdated:
        return
    up = sum(is_up(job) if is_outdated(service, job) else is_proven(state, service, job) for job in staying)
    may_go = max(1, service.wanted // AT_ONCE) - max(0, min(service.wanted, service.floor) - up)
    down = sum(standing_of(job) < Standing.IDLE for job in outdated)
    forced = service.rollout_deadline is not None and service.rollout_deadline <= state.now
    for job, why in choose(state, service, outdated, down + max(0, may_go), forced=forced, asking=asking):
        reason = Reason("replaced", f"Revision {service.revision.number} replaces it. {why}")
        retire(state, job, Leave(reason), forced=forced)
