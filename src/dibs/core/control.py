"""Control capacity: what a node has of it, and who takes over the jobs of a controller that is lost."""

from fractions import Fraction
from typing import NamedTuple

from dibs.core.state import Node, State


class Slots(NamedTuple):
    total: int
    used: int
    percent_remaining: float  # To two decimals. 0 for a node that is full, overfull or has no slots.


def slots_of(state: State, node: Node) -> Slots:
    total, used = node.spec.slots, state.ledger.on_node(node.spec.name).slots
    return Slots(total, used, float(round(Fraction(100 * (total - used), total), 2)) if used < total else 0.0)
