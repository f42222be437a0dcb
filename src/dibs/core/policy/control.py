"""How much control capacity a node has, and what a job costs of it."""

from dataclasses import dataclass
from fractions import Fraction

from dibs.core.text.units import MIB, WHOLE


@dataclass(frozen=True, slots=True)
class Control:
    cost: int = 1
    slots_per_cpu: Fraction = Fraction(500)
    memory_per_slot: int = 2 * MIB
    reserved_memory: int = 0
    adjustment: Fraction = Fraction(0)  # From 0, for the smaller of the two figures, to 1 for the larger.

    def by_cpu(self, cpu: int) -> int:
        return max(1, cpu * self.slots_per_cpu // WHOLE)

    def by_memory(self, memory: int) -> int:
        return max(1, (memory - self.reserved_memory) // self.memory_per_slot)

    def slots(self, cpu: int, memory: int) -> int:
        """A node that offers nothing has none."""
        low, high = sorted((self.by_cpu(cpu), self.by_memory(memory)))
        return low + int((high - low) * self.adjustment) if cpu and memory else 0
