"""Cutting a node into equal shares. Every figure is rounded down, so that n of a 1/n share always fit."""

from collections.abc import Iterable
from fractions import Fraction

from dibs.core.resources import Request
from dibs.core.text.units import GIB, LEAST_MEMORY, WHOLE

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


def most_shares(available: Request, margin: Fraction | None = None) -> int:
    """The largest n whose share is enough to run anything."""
    whole = share_of(available, 1, margin)
    return max(0, min(whole["cpu"], whole["memory"] // LEAST_MEMORY))


def smallest_of(totals: Iterable[Request]) -> Request:
    """Nodes of one type differ a little, and a share has to fit them all."""
    cpu, memory, gpu = map(min, zip(*(total[:3] for total in totals), strict=True))
    return Request(cpu, memory, gpu)
