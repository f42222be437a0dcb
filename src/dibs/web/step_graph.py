"""Lays a project's steps out in columns, each to the right of all that it comes after. Sizes are in pixels."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

BOX_HEIGHT, LANE_HEIGHT, ROW_GAP, COLUMN_GAP, MARGIN = 52, 4, 12, 56, 4
PADDING, LETTER_WIDTH = 14, 7.9  # Names are set in a fixed-width font.
FEWEST_LETTERS, MOST_LETTERS = 18, 28
MOST_LINES = 5000  # Beyond this nobody could follow one, and the scheduler would wait for the drawing.

Graph = Mapping[str, Sequence[str]]  # What each step comes after.


class Box(NamedTuple):
    step: str
    label: str
    x: int
    y: int
    width: int
    height: int = BOX_HEIGHT


class Line(NamedTuple):
    """From one column to the next. It runs on level until `x3`, unless it has arrived at a step."""

    x1: int
    y1: int
    x2: int
    y2: int
    x3: int

    @property
    def path(self) -> str:
        middle = (self.x1 + self.x2) // 2
        return f"M{self.x1} {self.y1}C{middle} {self.y1} {middle} {self.y2} {self.x2 - 8} {self.y2}H{self.x3}"


class Layout(NamedTuple):
    width: int
    height: int
    boxes: list[Box]  # Column by column, from the top, which is the order for a keyboard.
    lines: list[Line]

    @property
    def path(self) -> str:
        return "".join(line.path for line in self.lines)


class _Slot(NamedTuple):
    """A step in its own column. In a later one, the lane that all its lines share to get past."""

    step: str
    column: int


def lay_out(graph: Graph) -> Layout | None:
    """None if it has too many lines to draw."""
    column_of = _columns_of(graph)
    if (feeders := _feeders(graph, column_of)) is None:
        return None
    middles: dict[_Slot, int] = {}
    boxes, lines, left, bottom = [], [], MARGIN, 0
    for column in _in_order(feeders):
        labels = {slot: shortened(slot.step) for slot in column if slot.column == column_of[slot.step]}
        width = 2 * PADDING + round(LETTER_WIDTH * max(FEWEST_LETTERS, *map(_letters, labels.values())))
        free = MARGIN
        for slot in column:
            half = (BOX_HEIGHT if slot in labels else LANE_HEIGHT) // 2
            y = middles[slot] = max(free + half, min((middles[each] for each in feeders[slot]), default=0))
            free = y + half + ROW_GAP
            end = left if slot in labels else left + width
            lines += [Line(left - COLUMN_GAP, middles[each], left, y, end) for each in feeders[slot]]
            if slot in labels:
                boxes.append(Box(slot.step, labels[slot], left, y - half, width))
        left, bottom = left + width + COLUMN_GAP, max(bottom, free - ROW_GAP)
    return Layout(left - COLUMN_GAP + MARGIN, bottom + MARGIN, boxes, lines)


def _columns_of(graph: Graph) -> dict[str, int]:
    columns: dict[str, int] = {}
    for step in TopologicalSorter(graph).static_order():
        columns[step] = max((columns[other] + 1 for other in graph[step]), default=0)
    first_needed: dict[str, int] = {}
    for step, after in graph.items():
        first_needed |= {other: min(columns[step], first_needed.get(other, columns[step])) for other in after}
    # A step that waits for nothing stands beside the first that needs it, which spares a long line.
    return columns | {step: column - 1 for step, column in first_needed.items() if not graph[step]}


def _feeders(graph: Graph, column_of: Mapping[str, int]) -> dict[_Slot, list[_Slot]] | None:
    """For each slot, those in the column before that have a line to it."""
    feeders: dict[_Slot, list[_Slot]] = {}
    lines = 0
    for step, after in graph.items():
        column = column_of[step]
        feeders[_Slot(step, column)] = [_Slot(other, column - 1) for other in after]
        for other in after:
            for passed in range(column - 1, column_of[other], -1):
                if _Slot(other, passed) in feeders:
                    break
                feeders[_Slot(other, passed)] = [_Slot(other, passed - 1)]
                lines += 1
            if (lines := lines + 1) > MOST_LINES:
                return None
    return feeders


def _in_order(feeders: Mapping[_Slot, list[_Slot]]) -> list[list[_Slot]]:
    """Few lines cross if each slot is near the mean of its neighbours. Ties stay in the order of the file."""
    columns: list[list[_Slot]] = [[] for _ in range(1 + max(slot.column for slot in feeders))]
    fed = defaultdict(list)
    for slot, sources in feeders.items():
        columns[slot.column].append(slot)
        for source in sources:
            fed[source].append(slot)
    for sweep, neighbours in (columns, feeders), (columns[::-1], fed), (columns, feeders):
        for settled, column in pairwise(sweep):
            _sort_beside(settled, column, neighbours)
    return columns


def _sort_beside(settled: list[_Slot], column: list[_Slot], neighbours: Mapping[_Slot, list[_Slot]]) -> None:
    rows = {slot: row for row, slot in enumerate(settled)}

    def mean_row(slot: _Slot) -> float:
        return sum(rows[each] for each in neighbours[slot]) / len(neighbours[slot]) if neighbours[slot] else len(rows)

    column.sort(key=mean_row)


def shortened(name: str) -> str:
    """Keeps both ends, since names in a series differ at one or the other."""
    label, kept = name, MOST_LETTERS // 2
    while _letters(label) > MOST_LETTERS:
        label, kept = f"{name[:kept]}…{name[1 - kept :]}", kept - 1
    return label


def _letters(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
