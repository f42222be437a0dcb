"""All nodes in order of what they have free, so that a search passes over those that are too full."""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from dibs.core.nodes.model import Node
from dibs.core.resources import Request

Shelves = Iterable[Iterable[Node]]  # The nodes of one shelf differ only in their free memory, least first.
_Label = tuple[bool, int, int, tuple[int, ...]]
_Entry = tuple[int, int, Node]  # With its free memory and its position, to sort by.
_NODE = itemgetter(-1)


def _label_of(node: Node) -> _Label:
    """Hybrid nodes sort first, then the fullest, which leaves the large gaps and the GPUs to others."""
    free = node.free
    devices = tuple(sorted(share for share in free.gpus if share > 0)) if free.gpus else ()
    return not node.spec.controls, sum(devices), free.cpu, devices


def shelved(nodes: list[Node]) -> Shelves:
    """A few nodes, in the order that `Vacancies` would give them."""
    if len(nodes) < 2:
        return [nodes] if nodes else []
    in_order = sorted((_label_of(node), node.free.memory, node.position, node) for node in nodes)
    return [[each[-1] for each in shelf] for _, shelf in groupby(in_order, key=lambda each: each[0])]


class Vacancies:
    """It catches up when it is searched, so a small site, which never searches it, pays next to nothing."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.moved = set(nodes)
        self._labels: list[_Label] = []
        self._shelves: list[list[_Entry]] = []  # One for each label.
        self._places: dict[Node, tuple[_Label, _Entry]] = {}

    def forget(self, node: Node) -> None:
        self.moved.discard(node)
        self._take_down(node)

    def with_enough(self, need: Request) -> Iterator[Iterator[Node]]:
        """Shelves of the nodes that have the CPU, the memory and the sum of GPUs."""
        self._catch_up()
        labels, shelves, index = self._labels, self._shelves, 0
        least_cpu, least_memory, least_gpu = need.cpu, need.memory or -math.inf, need.gpu
        while index < len(labels):
            executes_only, gpu, cpu, _ = labels[index]
            if gpu < least_gpu or cpu < least_cpu:
                index = bisect_left(labels, (executes_only, max(gpu, least_gpu), least_cpu), index)
                continue
            shelf, index = shelves[index], index + 1
            if shelf[-1][0] >= least_memory:
                yield map(_NODE, map(shelf.__getitem__, range(bisect_left(shelf, (least_memory,)), len(shelf))))

    def nearest_first(self, need: Request) -> Iterator[Node]:
        """Shelf by shelf, by how much of the request its best node lacks; and on each, the most memory first."""
        self._catch_up()
        cpu, memory, gpu, count, share = need.cpu or 1, need.memory or 1, need.gpu, need.devices, need.per_device

        def covered(index: int) -> float:
            _, _, free_cpu, devices = self._labels[index]
            of_gpu = sum([min(free, share) for free in devices[-count:]]) / gpu if gpu and devices else 0
            return min(free_cpu / cpu, 1) + min(self._shelves[index][-1][0] / memory, 1) + of_gpu

        for index in sorted(range(len(self._labels)), key=covered, reverse=True):
            yield from map(_NODE, reversed(self._shelves[index]))

    def _catch_up(self) -> None:
        moved, self.moved = self.moved, set()
        for node in moved:
            self._take_down(node)
            label, entry = self._places[node] = _label_of(node), (node.free.memory, node.position, node)
            index = bisect_left(self._labels, label)
            if self._labels[index : index + 1] == [label]:
                insort(self._shelves[index], entry)
            else:
                self._labels.insert(index, label)
                self._shelves.insert(index, [entry])

    def _take_down(self, node: Node) -> None:
        if place := self._places.pop(node, None):
            label, entry = place
            shelf = self._shelves[index := bisect_left(self._labels, label)]
            del shelf[bisect_left(shelf, entry)]
            if not shelf:
                del self._shelves[index], self._labels[index]
