"""Choosing who gives way."""

from collections.abc import Sequence

from dibs.core.jobs import PRIORITY_LEVEL, Job, Preempt
from dibs.core.resources import NodeSpec, Request
from dibs.core.scheduling.room import Freed, Room


def cost_of_evicting(job: Job, moment: float) -> tuple[int, float]:
    """Its priority, then the CPU time that would be lost. Freezing loses none."""
    assert job.attempt is not None
    ran = job.attempt.ran_before + moment - job.attempt.turn_started
    lost = ran * job.terms.request.cpu if job.terms.preempt is Preempt.REQUEUE else 0
    return PRIORITY_LEVEL[job.terms.priority], lost


def choose_victims(
    node: NodeSpec, need: Request, room: Room, candidates: Sequence[Freed], moment: float
) -> list[Freed]:
    """The lowest priorities that suffice; of those the fewest; of those the cheapest. All together must suffice."""
    if node.fits(need, room.amount):
        return []
    # Between equal costs, the longest turn ends first and then the newest job. Never the order in memory.
    pool = sorted(candidates, key=lambda freed: freed.job.id, reverse=True)
    pool.sort(key=lambda freed: (cost_of_evicting(freed.job, moment), _turn_started(freed.job)))
    for level in sorted(PRIORITY_LEVEL.values()):
        lowest = [freed for freed in pool if PRIORITY_LEVEL[freed.job.terms.priority] <= level]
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


def _turn_started(job: Job) -> float:
    assert job.attempt is not None
    return job.attempt.turn_started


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
