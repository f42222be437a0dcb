"""Choosing who gives way."""

from collections.abc import Sequence

from dibs.core.jobs.model import PRIORITY_LEVEL, Job, Preempt
from dibs.core.nodes.spec import NodeSpec
from dibs.core.resources import Amount, Request
from dibs.core.scheduling.guarantees import covers
from dibs.core.scheduling.room import Freed, Room
from dibs.core.state.model import State


def freed_by_giving_way(job: Job) -> Freed:
    assert job.attempt is not None
    charge = job.attempt.charge
    return Freed(job, Amount(charge.cpu) if job.terms.preempt is Preempt.FREEZE else charge)


def cost_of_evicting(state: State, job: Job, moment: float) -> tuple[int, float]:
    """Its level, then the CPU time that would be lost. Freezing loses none.

    The level is its priority, with work in a guarantee above that, and above all a busy replica, which goes only later.
    """
    assert job.attempt is not None
    ran = job.attempt.ran_before + moment - job.attempt.turn_started
    lost = ran * job.terms.request.cpu if job.terms.preempt is Preempt.REQUEUE else 0
    return PRIORITY_LEVEL[job.terms.priority] + len(PRIORITY_LEVEL) * (bool(covers(state, job)) + 2 * job.busy), lost


def eviction_order(state: State, job: Job, moment: float) -> tuple[float, ...]:
    """Between equal costs, the longest turn ends first and then the newest job. Never the order in memory."""
    assert job.attempt is not None
    return *cost_of_evicting(state, job, moment), job.attempt.turn_started, -job.id.number, -job.id.task


def choose_victims(
    state: State, node: NodeSpec, need: Request, room: Room, candidates: Sequence[Freed], moment: float
) -> list[Freed]:
    """The lowest priorities that suffice; of those the fewest; of those the cheapest. All together must suffice."""
    if node.fits(need, room.amount):
        return []
    order = {freed.job: eviction_order(state, freed.job, moment) for freed in candidates}
    pool = sorted(candidates, key=lambda freed: order[freed.job])
    for level in sorted({key[0] for key in order.values()}):
        lowest = [freed for freed in pool if order[freed.job][0] <= level]
        if node.fits(need, room.after(lowest).amount):
            pool = lowest
            break

    chosen = _fewest(node, need, room, pool)
    room = room.after(chosen)
    # Later choices can make an earlier one needless, or let a cheaper job stand in for it. Spare the dearest first.
    for freed in [freed for freed in reversed(pool) if freed in chosen]:
        spared = room.without(freed)
        cheaper = _one_of_each_size([other for other in pool[: pool.index(freed)] if other not in chosen], room)
        for stand_in in ([], *([other] for other in cheaper)):
            if node.fits(need, spared.after(stand_in).amount):
                chosen, room = [other for other in chosen if other is not freed] + stand_in, spared.after(stand_in)
                break
    return chosen


def _fewest(node: NodeSpec, need: Request, room: Room, pool: list[Freed]) -> list[Freed]:
    """Again and again, the job whose leaving helps most."""
    chosen: list[Freed] = []
    left = list(pool)
    while not node.fits(need, room.amount):
        sizes = _one_of_each_size(left, room)
        distances = [node.distance(need, room.after([freed]).amount) for freed in sizes]
        chosen.append(sizes[distances.index(min(distances))])
        left.remove(chosen[-1])
        room = room.after(chosen[-1:])
    return chosen


def _one_of_each_size(pool: list[Freed], room: Room) -> list[Freed]:
    """The first of those that would free the same, since a large node mostly runs many jobs of a few sizes."""
    firsts: dict[object, Freed] = {}
    for freed in pool:
        firsts.setdefault((freed.amount, *(freed.job.id in bound.counted for bound in room.bounds)), freed)
    return list(firsts.values())
