"""Many numbers, said briefly."""

from collections.abc import Iterable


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
