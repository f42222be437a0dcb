"""The jobs that neither end nor give way, and so may keep another waiting for ever."""

from dibs.core.jobs.model import Job, Preempt, Wanted
from dibs.core.scheduling.quotas import shortages
from dibs.core.scheduling.reach import all_possible_nodes
from dibs.core.state.model import State


def endless_blockers(state: State, job: Job) -> list[Job]:
    return _on_every_node(state, job) or _under_a_quota(state, job)


def _is_endless(job: Job) -> bool:
    running = job.live is not None and job.live.wanted is Wanted.RUN
    stays = job.terms.preempt is Preempt.NEVER or job.busy or bool(job.replica and job.replica.protected)
    return running and job.terms.time_limit is None and stays


def _under_a_quota(state: State, job: Job) -> list[Job]:
    for shortage in shortages(state, job):
        charged = (other for other in state.ledger.jobs_in(shortage.account.key) if _is_endless(other))
        kept = {other: amount for other in charged if (amount := state.ledger.of_job(other).of(shortage.resource))}
        if sum(kept.values()) + shortage.asked > shortage.limit:
            return list(kept)
    return []


def _on_every_node(state: State, job: Job) -> list[Job]:
    """If they alone keep it off all of them."""
    blockers: list[Job] = []
    for node in all_possible_nodes(state, job):
        endless = {other: other.live.charge for other in node.tenants.values() if other.live and _is_endless(other)}
        room = node.spec.available
        for charge in endless.values():
            room -= charge
        if node.spec.fits(job.need, room):
            return []
        gap = node.spec.distance(job.need, room)
        blockers += [other for other in endless if node.spec.distance(job.need, room + endless[other]) < gap] or endless
    return blockers
