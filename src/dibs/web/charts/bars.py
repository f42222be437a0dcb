"""A bar that is divided among those who hold something."""

from collections.abc import Iterable
from typing import NamedTuple

NARROWEST = 0.8  # Percent. A small job on a large node must still show.


class Part(NamedTuple):
    """`look` is solid, idle, outside or kept. `label` is written on the part where there is room."""

    amount: float
    colour: str
    title: str
    label: str = ""
    look: str = "solid"


class Segment(NamedTuple):
    left: float
    width: float
    part: Part


def segments(parts: Iterable[Part], capacity: float) -> list[Segment]:
    """From the left. Parts that come to more than the capacity share the bar in proportion."""
    shown = [part for part in parts if part.amount > 0]
    whole = max(capacity, sum(part.amount for part in shown))
    widths = [max(NARROWEST, 100 * part.amount / whole) for part in shown]
    squeeze = 100 / max(100, sum(widths))
    found, left = [], 0.0
    for part, width in zip(shown, widths, strict=True):
        found.append(Segment(round(left, 2), round(width * squeeze, 2), part))
        left += width * squeeze
    return found
