"""Many numbers, said briefly."""

import re
from collections.abc import Iterable


def range_in(text: str) -> range | None:
    """From 3, 3-9 or 3-9:2. Empty if it runs backwards."""
    match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", text)
    return range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)) if match else None


def spans(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each unbroken run."""
    firsts: list[int] = []
    lasts: list[int] = []
    for number in numbers:
        if lasts and number == lasts[-1] + 1:
            lasts[-1] = number
        else:
            firsts.append(number)
            lasts.append(number)
    return list(zip(firsts, lasts, strict=True))
