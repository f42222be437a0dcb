"""All nodes in order of what they have free, so that a search passes over those that are too full."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from dibs.core.resources import Request

if TYPE_CHECKING:
    from dibs.core.state import Node

Shelves = Iterable[Iterable["Node"]]  # The nodes of one shelf differ only in their free memory, least first.
_Label = tuple[bool, int, int, tuple[int, ...]]


class _Entry(NamedTuple):
    memory: int
    position: int
    node: "Node"


def _label_of(node: "Node") -> _Label:
    """Hybrid nodes sort first, then the fullest, which leaves the large gaps and the GPUs to others."""
    free = node.free
    devices = tuple(sorted(share for share in free.gpus if share > 0)) if free.gpus else ()
    return not node.spec.controls, sum(devices), free.cpu, devices


def shelved(nodes: list["Node"]) -> Shelves:
    """A few nodes, in the order that `Vacancies` would give them."""
    if len(nodes) < 2:
        return [nodes] if nodes else []
    in_order = sorted((_label_of(node), node.free.memory, node.position, node) for node in nodes)
    return [[each[-1] for each in shelf] for _, shelf in groupby(in_order, key=lambda each: each[0])]


class Vacancies:
    """It catches up when it is searched, so a small site, which never searches it, pays next to nothing."""

    def __init__(self, nodes: Iterable["Node"] = ()) -> None:
        self.moved = set(nodes)
        self._labels: list[_Label] = []
        self._shelves: dict[_Label, list[_Entry]] = {}
        self._places: dict[Node, tuple[_Label, _Entry]] = {}

    def forget(self, node: "Node") -> None:
        self.moved.discard(node)
        self._take_down(node)

    def with_enough(self, need: Request) -> Iterator[Iterator["Node"]]:
        """Shelves of the nodes that have the CPU, the memory and the sum of GPUs."""
        self._catch_up()
        labels, index, memory = self._labels, 0, (need.memory or -math.inf,)
        while index < len(labels):
            executes_only, gpu, cpu, _ = label = labels[index]
            if gpu < need.gpu or cpu < need.cpu:
                index = bisect_left(labels, (executes_only, max(gpu, need.gpu), need.cpu), index)
                continue
            shelf, index = self._shelves[label], index + 1
            if shelf[-1].memory >= memory[0]:
                yield _nodes_at(shelf, range(bisect_left(shelf, memory), len(shelf)))

    def most_memory_first(self) -> Iterator[Iterator["Node"]]:
        self._catch_up()
        return ((entry.node for entry in reversed(self._shelves[label])) for label in self._labels)

    def _catch_up(self) -> None:
        while self.moved:
            node = self.moved.pop()
            self._take_down(node)
            label, entry = self._places[node] = _label_of(node), _Entry(node.free.memory, node.position, node)
            if label not in self._shelves:
                self._shelves[label] = []
                insort(self._labels, label)
            insort(self._shelves[label], entry)

    def _take_down(self, node: "Node") -> None:
        if place := self._places.pop(node, None):
            label, entry = place
            shelf = self._shelves[label]
            del shelf[bisect_left(shelf, entry)]
            if not shelf:
                del self._shelves[label], self._labels[bisect_left(self._labels, label)]


def _nodes_at(shelf: list[_Entry], indexes: range) -> Iterator["Node"]:
    return (shelf[index].node for index in indexes)
