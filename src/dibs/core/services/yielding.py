"""A busy replica gives way to another job only when its task ends. By then, that may no longer be needed."""

from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import Job, JobState, Wanted
from dibs.core.scheduling.ranking import gives_way_at
from dibs.core.services.model import Service
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE


def _waiter_for(state: State, job: Job) -> Job | None:
    waiter = job.yields_to and state.job(job.yields_to)
    return waiter if waiter and waiter.queued else None


def spare_if_needless(state: State, service: Service, job: Job) -> None:
    if job.as_replica.yielding is None or job.live is None or job.live.wanted is Wanted.STOP:
        return
    if (waiter := _waiter_for(state, job)) is None or job.as_replica.protected:
        lifecycle.spare(state, job)
    else:
        state.yielded_to.setdefault(waiter.id, set()).add(service.id)


def stand_in_for_a_twin(state: State, job: Job) -> None:
    """For a replica whose task has just ended. On one node it frees as much as its twin, unless they share GPUs."""
    replica = job.as_replica
    if job.live is None or job.state is not JobState.RUNNING or job.terms.request.gpu % WHOLE:
        return
    if job.busy or replica.yielding or replica.leaving:
        return
    for twin in state.nodes[job.live.node].tenants.values():
        waiter = twin.id.number == job.id.number and twin.busy and _waiter_for(state, twin)
        if waiter and gives_way_at(state, job, waiter) <= state.now:
            lifecycle.give_way(state, [job], waiter)
            lifecycle.spare(state, twin)
            return
