"""Replacing the replicas of older revisions, a few at a time, so that a broken one cannot take the service down."""

from dibs.core.jobs.model import Job
from dibs.core.jobs.settling import STEADY_AFTER
from dibs.core.reasons import Reason
from dibs.core.services.choosing import choose, is_up
from dibs.core.services.model import Service
from dibs.core.services.moves import retire
from dibs.core.services.replicas import Leave
from dibs.core.state.model import State

SETTLES_IN = 3  # A replica with no health check has to stay up this long to be taken for working.
AT_ONCE = 4  # One in this many, and at least one.


def is_outdated(service: Service, job: Job) -> bool:
    return job.id.number != service.revision.number


def settled_at(job: Job) -> float | None:
    if job.live is None or not is_up(job):
        return None
    return job.live.started + (0 if job.as_replica.check else SETTLES_IN)


def proven_at(job: Job) -> float | None:
    """One that has crashed needs longer, or each of its short lives would cost a replica that works."""
    return job.live.started + STEADY_AFTER if job.failures and job.live and is_up(job) else settled_at(job)


def has_come(state: State, service: Service, moment: float | None) -> bool:
    """Has the service reviewed again when only time is lacking."""
    if moment is not None and moment > state.now:
        state.review_at(moment, service)
    return moment is not None and moment <= state.now


def roll(state: State, service: Service, staying: list[Job], asking: Job | None) -> None:
    outdated = [job for job in staying if is_outdated(service, job)]
    if not outdated or service.stopped or state.submissions[service.revision.number].unmet:
        return
    working, down = [job for job in outdated if is_up(job)], [job for job in outdated if not is_up(job)]
    new = (job for job in staying if not is_outdated(service, job))
    up = len(working) + sum(has_come(state, service, proven_at(job)) for job in new)
    if up > service.floor:
        service.floor = up
        state.touch_service(service)
    floor = min(service.wanted, service.floor)
    may_go = up - floor + max(1, floor // AT_ONCE)
    forced = has_come(state, service, service.rollout_deadline)
    going = choose(state, service, down, len(down), forced=forced, asking=asking)
    for job, why in going + choose(state, service, working, may_go, forced=forced, asking=asking):
        reason = Reason("replaced", f"Revision {service.revision.number} replaces it. {why}")
        retire(state, job, Leave(reason), forced=forced)
