"""Plots over time. Paths are in a box of 100 by 100 with 0 at the top, which the page stretches to fit."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

COLUMN_FILL = 0.76
WIDEST_COLUMN = 8


class Tick(NamedTuple):
    at: float
    label: str


class Plateau(NamedTuple):
    """A value that held from `left` to `right`."""

    left: float
    right: float
    value: float


def round_values(most: float, intervals: int = 4) -> list[float]:
    """For an axis: from 0 to `most` or just past it, by 1, 2 or 5 times a power of ten."""
    least_step = (most or intervals) / intervals
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step * (1 - 1e-9))
    return [float(f"{index * step:.6g}") for index in range(math.ceil((most or step) / step - 1e-9) + 1)]


def short(value: float) -> str:
    """A figure in a few characters, as an axis needs."""
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{letter}"
    return f"{value:.6f}".rstrip("0").rstrip(".")


def depth(value: float, top: float) -> float:
    return round(100 - 100 * min(value, top) / top, 2)


def line(plateaus: Sequence[Plateau], top: float) -> str:
    """It breaks where a plateau does not begin at the end of the one before."""
    return "".join(f"M{run[0].left:g} {depth(run[0].value, top):g}{_along(run, top)}" for run in _runs(plateaus))


def area(plateaus: Sequence[Plateau], top: float) -> str:
    return "".join(f"M{run[0].left:g} 100{_along(run, top)}V100Z" for run in _runs(plateaus))


def _along(run: Sequence[Plateau], top: float) -> str:
    return "".join(f"V{depth(plateau.value, top):g}H{plateau.right:g}" for plateau in run)


def _runs(plateaus: Sequence[Plateau]) -> Iterator[list[Plateau]]:
    run: list[Plateau] = []
    for plateau in plateaus:
        if run and plateau.left != run[-1].right:
            yield run
            run = []
        same = run and run[-1].value == plateau.value
        run.append(run.pop()._replace(right=plateau.right) if same else plateau)
    if run:
        yield run


def middle_of(index: int, count: int) -> float:
    return round(100 * (index + 0.5) / count, 2)


def stacks(columns: Sequence[Sequence[float]], top: float) -> list[str]:
    """Each column has a value for each series, from the bottom up. Returns a path for each series."""
    width = min(WIDEST_COLUMN, COLUMN_FILL * 100 / len(columns))
    paths = [""] * len(columns[0])
    for index, values in enumerate(columns):
        left, below = round(middle_of(index, len(columns)) - width / 2, 2), 0.0
        for series, value in enumerate(values):
            if value > 0:
                paths[series] += f"M{left:g} {depth(below, top):g}V{depth(below + value, top):g}h{width:.2f}"
                paths[series] += f"V{depth(below, top):g}Z"
            below += value
    return paths


def spread(labels: Sequence[str], most: int) -> list[Tick]:
    """Labels for evenly spaced columns, counted back from the last."""
    every = math.ceil(len(labels) / most)
    indexes = range((len(labels) - 1) % every, len(labels), every)
    return [Tick(middle_of(index, len(labels)), labels[index]) for index in indexes]
