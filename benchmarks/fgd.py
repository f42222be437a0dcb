"""Fragmentation gradient descent (Weng et al., USENIX ATC 2023), as a yardstick. It shares no code with Dibs."""

import heapq
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dibs.core.nodes.spec import NodeSpec
from dibs.simulator.traces.alibaba import Pod

WHOLE = 1000
TYPICAL = 0.95


class Free(NamedTuple):
    cpu: int
    memory: int
    devices: tuple[int, ...]  # Sorted.


class Fgd:
    """It is told the list's commonest shapes beforehand, and scores nodes from 0 to 100, as the paper's code does."""

    def __init__(self, nodes: list[NodeSpec], pods: list[Pod], seed: int) -> None:
        self._nodes: dict[Free, list[int]] = defaultdict(list)  # Heaps of the numbers that decide between equals.
        for number, node in enumerate(random.Random(seed).sample(nodes, len(nodes))):
            self._nodes[Free(node.cpu, node.memory, (WHOLE,) * len(node.gpus))].append(number)
        self._mix: Counter[tuple[int, int]] = Counter()
        for shape, count in Counter((pod.cpu, pod.gpu) for pod in pods).most_common():
            if self._mix.total() < TYPICAL * len(pods):
                self._mix[shape] = count
        self._fragments, self._best_on = cache(self._work_out_fragments), cache(self._find_best_on)

    def place(self, pod: Pod) -> bool:
        options = [
            (best[0], numbers[0], free, best[1])
            for free, numbers in self._nodes.items()
            if free.cpu >= pod.cpu and free.memory >= pod.memory and (best := self._best_on(free, *pod[1:4]))
        ]
        if options:
            *_, before, after = min(options)
            heapq.heappush(self._nodes[after], heapq.heappop(self._nodes[before]))
            if not self._nodes[before]:
                del self._nodes[before]
        return bool(options)

    def _find_best_on(self, free: Free, cpu: int, memory: int, gpu: int) -> tuple[int, Free] | None:
        """With its score, negated."""
        outcomes = (Free(free.cpu - cpu, free.memory - memory, left) for left in _ways_to_take(free.devices, gpu))
        now = self._fragments(free.cpu, free.devices)
        growths = [((self._fragments(each.cpu, each.devices) - now) / self._mix.total(), each) for each in outcomes]
        growth, outcome = min(growths, default=(0, None))
        return outcome and (-int(100 / (1 + math.exp(growth / WHOLE))), outcome)

    def _work_out_fragments(self, cpu: int, devices: tuple[int, ...]) -> int:
        """A pod can use none of a node that it does not fit, and elsewhere none of the devices that are too full."""
        usable = {
            gpu: sum(each for each in devices if each >= min(gpu, WHOLE)) for gpu in {gpu for _, gpu in self._mix}
        }
        free = sum(devices)
        return sum(
            count * (free - usable[gpu] if 0 < gpu <= usable[gpu] and their_cpu <= cpu else free)
            for (their_cpu, gpu), count in self._mix.items()
        )


def _ways_to_take(devices: tuple[int, ...], gpu: int) -> Iterator[tuple[int, ...]]:
    if gpu % WHOLE == 0:
        if devices.count(WHOLE) >= gpu // WHOLE:
            yield devices[: len(devices) - gpu // WHOLE]
        return
    for share in {share for share in devices if share >= gpu}:
        left = list(devices)
        left[left.index(share)] -= gpu
        yield tuple(sorted(filter(None, left)))
