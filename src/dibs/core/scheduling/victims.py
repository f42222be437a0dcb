"""Choosing who gives way."""

from collections.abc import Sequence

from dibs.core.jobs import PRIORITY_LEVEL, Job, Preempt
from dibs.core.resources import NodeSpec, Request
from dibs.core.scheduling.room import Freed, Room


def cost_of_evicting(job: Job, now: float) -> tuple[int, float]:
    """Its priority, then the CPU time that would be lost. Freezing loses none."""
    assert job.attempt is not None
    ran = job.attempt.ran_before + now - job.attempt.turn_started
    lost = ran * job.terms.request.cpu if job.terms.preempt is Preempt.REQUEUE else 0
    return PRIORITY_LEVEL[job.terms.priority], lost


def choose_victims(node: NodeSpec, need: Request, room: Room, candidates: Sequence[Freed], now: float) -> list[Freed]:
    """The lowest priorities that suffice; of those the fewest; of those the cheapest. All together must suffice."""
    pool = sorted(candidates, key=lambda freed: cost_of_evicting(freed.job, now))
    for level in sorted(PRIORITY_LEVEL.values()):
        lowest = [freed for freed in pool if PRIORITY_LEVEL[freed.job.terms.priority] <= level]
        if node.fits(need, room.after(lowest).amount):
            pool = lowest
            break

    chosen: list[Freed] = []
    while not node.fits(need, room.amount):
        distances = [node.distance(need, room.after([freed]).amount) for freed in pool]
        chosen.append(pool.pop(distances.index(min(distances))))
        room = room.after(chosen[-1:])

    # Later choices can make an earlier one needless. Spare the dearest first.
    for freed in sorted(chosen, key=lambda freed: cost_of_evicting(freed.job, now), reverse=True):
        if node.fits(need, room.without(freed).amount):
            chosen.remove(freed)
            room = room.without(freed)
    return chosen
