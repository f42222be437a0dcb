"""Control capacity: what a node has of it, and who takes over the jobs of a controller that is lost."""

from fractions import Fraction
from typing import NamedTuple

from dibs.core.accounting import books
from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import Job
from dibs.core.nodes.model import Node
from dibs.core.reasons import Reason
from dibs.core.resources import BackendName
from dibs.core.state.model import State, gang_of


class Slots(NamedTuple):
    total: int
    used: int
    percent_remaining: float  # To two decimals. 0 for a node that is full, overfull or has no slots.


def slots_of(state: State, node: Node) -> Slots:
    total, used = node.spec.slots, state.ledger.on_node(node.spec.name).slots
    return Slots(total, used, float(round(Fraction(100 * (total - used), total), 2)) if used < total else 0.0)


def can_be_adopted(job: Job) -> bool:
    return job.live is not None and job.live.backend is not BackendName.LOCAL


def adopt_orphans(state: State) -> None:
    """Oldest first, and a gang as a whole. Room is kept for a gang that waits, or new jobs would take it."""
    kept: dict[str, int] = {}
    for lost in [node for node in state.controllers.values() if not node.reachable and node.controlled]:
        for job in sorted(filter(can_be_adopted, lost.controlled.values()), key=lambda job: job.id):
            ranks = [rank for rank in gang_of(state, job) or [job] if rank.id in lost.controlled]
            if not ranks or ranks[0] is not job:
                continue
            cost = state.policy.control.cost * len(ranks)
            heir = _heir(state, cost)
            if heir is not None and _can_pay(heir, cost):
                for rank in ranks:
                    _adopt(state, rank, lost, heir)
                continue
            if heir is not None and not kept:
                kept[heir.spec.name] = cost
            for rank in ranks:
                lifecycle.follow_contact(state, rank)
    if kept != state.kept_for_orphans:
        state.kept_for_orphans = kept
        state.wake_all()


def _can_pay(node: Node, cost: int) -> bool:
    return cost <= max(0, node.free.slots)


def _heir(state: State, cost: int) -> Node | None:
    """A drained controller is better than none."""
    able = (node for node in state.controllers.values() if node.reachable and cost <= node.spec.slots)
    return max(able, key=lambda node: (_can_pay(node, cost), node.takes_new_work, node.free.slots), default=None)


def _adopt(state: State, job: Job, lost: Node, heir: Node) -> None:
    attempt = job.live
    assert attempt is not None
    del lost.controlled[job.id]
    attempt.controller, attempt.cost, attempt.adopted = heir.spec.name, state.policy.control.cost, True
    books.enter(state, job)
    state.recount(lost)
    state.wake(heir)
    details = {"controller": heir.spec.name, "from": lost.spec.name}
    reason = Reason(
        "adopted", f"{heir.spec.name} has taken over from {lost.spec.name}, which is out of contact.", details
    )
    state.record(job, "adopted", reason)
    lifecycle.follow_contact(state, job)
    state.decisions.append(state.order_for(job))
