"""Who goes when there are too many. Nothing here changes the state, so a dry run and the real thing agree."""

import heapq
import math
from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from dibs.core.jobs.model import Job, JobState
from dibs.core.resources import BackendName
from dibs.core.services.model import Service, TieBreak
from dibs.core.services.replicas import Health
from dibs.core.state.model import State


class Standing(IntEnum):
    """The first to go come first."""

    NOT_RUNNING = 0
    UNHEALTHY = 1
    IDLE = 2
    ASKING = 3  # Busy, and asking for a further lease, which it can be refused.
    BUSY = 4
    PROTECTED = 5


class RemovalKey(NamedTuple):
    standing: Standing
    cost: int
    activity: float
    tie: tuple[object, ...]


class Going(NamedTuple):
    job: Job
    why: str


_BY_STANDING = {
    Standing.NOT_RUNNING: "It is {state}",
    Standing.UNHEALTHY: "It is not healthy",
    Standing.IDLE: "It is idle",
    Standing.ASKING: "It was the first to ask for another task",
    Standing.BUSY: "It is busy, but the order is to interrupt",
    Standing.PROTECTED: "It is protected, but the order is to interrupt",
}
_BY_TIE = {
    TieBreak.NEWEST: "it is newer than those that stay",
    TieBreak.OLDEST: "it is older than those that stay",
    TieBreak.EMPTY_NODE: "its going comes closest to emptying a node",
}


def is_up(job: Job) -> bool:
    return job.state is JobState.RUNNING and job.as_replica.health in (None, Health.HEALTHY) and not is_unseen(job)


def is_unseen(job: Job) -> bool:
    """On a cluster, it has yet to show that its engine has started it."""
    replica, attempt = job.as_replica, job.live
    if attempt is None or attempt.backend is BackendName.LOCAL:
        return False
    return not (replica.check or replica.passed or replica.since is not None)


def counted(service: Service, wanted: int | None = None) -> list[Job]:
    """Neither those that are leaving, nor those on a lost node, which may be dead, unless none at all is wanted."""
    lost_too = not (service.wanted if wanted is None else wanted)
    return [
        job
        for job in service.replicas.values()
        if job.as_replica.leaving is None and (lost_too or job.state is not JobState.UNKNOWN)
    ]


def standing_of(job: Job, asking: Job | None = None) -> Standing:
    replica = job.as_replica
    if replica.protected:
        return Standing.PROTECTED
    if job.busy:
        return Standing.ASKING if job is asking else Standing.BUSY
    if job.state is not JobState.RUNNING:
        return Standing.NOT_RUNNING
    return Standing.IDLE if replica.health in (None, Health.HEALTHY) else Standing.UNHEALTHY


def choose(
    state: State,
    service: Service,
    among: Iterable[Job],
    most: int,
    *,
    forced: bool = False,
    asking: Job | None = None,
    gone: Collection[Job] = (),
) -> list[Going]:
    """Fewer than `most` if too few may go. `gone` are taken to be leaving already."""
    if most <= 0:
        return []
    bar = Standing.PROTECTED if forced else Standing.ASKING
    free = {job: standing for job in among if (standing := standing_of(job, asking)) <= bar}
    tie_of = _tie_break(state, service.settings.tie_break, free, gone)
    ranked = [
        (RemovalKey(standing, job.as_replica.cost, _activity(job, standing), tie_of(job)), job)
        for job, standing in free.items()
    ]
    front = heapq.nsmallest(most + 1, ranked)
    first_to_stay = front.pop()[0] if len(front) > most else None
    return [Going(job, _why(service, job, key, first_to_stay)) for key, job in front]


def _activity(job: Job, standing: Standing) -> float:
    replica = job.as_replica
    if standing is Standing.BUSY:
        return -(replica.since or 0)  # The task that began last loses least.
    return -math.inf if replica.computed_at is None else replica.computed_at


def _tie_break(
    state: State, tie_break: TieBreak, free: Collection[Job], gone: Collection[Job]
) -> Callable[[Job], tuple[object, ...]]:
    def born(job: Job) -> float:
        """A restarted replica counts as new."""
        attempt = job.live
        return attempt.started if attempt else job.submitted

    if tie_break is TieBreak.OLDEST:
        return lambda job: (born(job), job.id.task)
    if tie_break is TieBreak.NEWEST:
        return lambda job: (-born(job), -job.id.task)

    @cache
    def crowd_on(node: str) -> tuple[int, int, str]:
        """How many would be left there at best, and how many are there now, less those on their way out."""
        tenants = state.nodes[node].tenants.values() if node else ()
        staying = [job for job in tenants if not (job in gone or _is_on_its_way_out(job))]
        return sum(job not in free for job in staying), len(staying), node

    def by_node(job: Job) -> tuple[object, ...]:
        attempt = job.live
        return crowd_on(attempt.node if attempt else ""), -born(job), -job.id.task

    return by_node


def _is_on_its_way_out(job: Job) -> bool:
    return job.state is JobState.STOPPING or bool(job.replica and job.replica.leaving)


def _why(service: Service, job: Job, key: RemovalKey, first_to_stay: RemovalKey | None) -> str:
    """Names the first thing that sets it apart from those that stay."""
    opening = _BY_STANDING[key.standing].format(state=job.state)
    if first_to_stay is None or key.standing != first_to_stay.standing:
        return f"{opening}."
    if key.cost != first_to_stay.cost:
        return f"{opening}, and its removal cost, {key.cost}, is lower than that of those that stay."
    if key.activity == first_to_stay.activity:
        return f"{opening}, and {_BY_TIE[service.settings.tie_break]}."
    if key.standing is Standing.BUSY:
        return f"{opening}, and its task began later than those of the rest."
    return f"{opening}, and those that stay have computed more recently."
