"""Cutting a node into equal shares. Every figure is rounded down, so that n of a 1/n share always fit."""

from fractions import Fraction

from dibs.core.resources import Request
from dibs.core.units import GIB, WHOLE

# Room for the overhead to drift, where no margin is given.
USUAL_MARGIN = Fraction(2, 100)
MOST_CPU_MARGIN, MOST_MEMORY_MARGIN = WHOLE, 2 * GIB


def share_of(available: Request, count: int, margin: Fraction | None = None) -> dict[str, int]:
    """Memory is never overcommitted, and idle CPU is open to every share. GPUs are dealt out whole."""

    def usable(amount: int, most_margin: int) -> Fraction:
        return amount - (min(amount * USUAL_MARGIN, Fraction(most_margin)) if margin is None else amount * margin)

    cpu, memory = usable(available.cpu, MOST_CPU_MARGIN), usable(available.memory, MOST_MEMORY_MARGIN)
    gpu = available.gpu // WHOLE // count * WHOLE
    return {"cpu": cpu // count, "memory": memory // count, "gpu": gpu, "cpu_limit": int(cpu)}
