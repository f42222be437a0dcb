"""Lays a trace's jobs out on a list of nodes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dibs.core.events import Changes
from dibs.core.nodes.spec import NodeSpec
from dibs.core.text.units import LEAST_MEMORY, MIB, TIB, WHOLE

POOL = "machine"
AMPLE_MEMORY = TIB  # For each CPU: so much that it never holds a job back, nor is its largest share of the machine.


class Size(NamedTuple):
    """Of a whole job."""

    cpus: int
    memory: int | None = None
    gpus: int = 0
    nodes: int = 1

    def on_each_of(self, nodes: int) -> "Size":
        """Rounded up, since the ranks of a gang are all alike."""
        memory = self.memory and max(LEAST_MEMORY, -(-self.memory // (nodes * MIB)) * MIB)
        return Size(-(-self.cpus // nodes), memory, -(-self.gpus // nodes), nodes)


def pool_of(cpus: int) -> NodeSpec:
    return NodeSpec(POOL, cpus * WHOLE, cpus * AMPLE_MEMORY)


class Spreader:
    """A parallel job keeps its number of nodes if these can hold it so, and else gets the nearest that they can."""

    def __init__(self, nodes: Sequence[NodeSpec]) -> None:
        self._kinds = Counter((node.cpu, node.memory, len(node.gpus)) for node in nodes if node.executes)
        self._known: dict[Size, Size] = {}
        self.changed = 0

    def asked_by(self, size: Size, time_limit: float | None, *, is_parallel: bool) -> Changes:
        """What the trace does not say is left to the policy's defaults."""
        if is_parallel and size not in self._known:
            self._known[size] = self._nearest(size)
        each = self._known[size] if is_parallel else size.on_each_of(1)
        self.changed += each.nodes != size.nodes
        asked = Changes(cpu=each.cpus * WHOLE)
        if each.memory:
            asked["memory"] = each.memory
        if each.gpus:
            asked["gpu"] = each.gpus * WHOLE
        if each.nodes > 1:
            asked["nodes"] = each.nodes
        if time_limit:
            asked["time_limit"] = time_limit
        return asked

    def _nearest(self, size: Size) -> Size:
        if self._fits(as_it_was := size.on_each_of(size.nodes)):
            return as_it_was
        counts = sorted(range(1, min(size.cpus, self._kinds.total()) + 1), key=lambda nodes: abs(nodes - size.nodes))
        return next(filter(self._fits, map(size.on_each_of, counts)), as_it_was)

    def _fits(self, each: Size) -> bool:
        able = (
            count
            for (cpu, memory, gpus), count in self._kinds.items()
            if each.cpus * WHOLE <= cpu and (each.memory or 0) <= memory and each.gpus <= gpus
        )
        return sum(able) >= each.nodes
