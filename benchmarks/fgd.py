"""Fragmentation gradient descent (Weng et al., USENIX ATC 2023), as a yardstick. It shares no code with Dibs."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from dibs.core.resources import NodeSpec
from dibs.simulator.traces.alibaba import Pod

WHOLE = 1000


class Free(NamedTuple):
    cpu: int
    memory: int
    devices: tuple[int, ...]  # Sorted.


class Fgd:
    """It is told the whole list's mix of shapes beforehand."""

    def __init__(self, nodes: list[NodeSpec], pods: list[Pod]) -> None:
        self._nodes = Counter(Free(node.cpu, node.memory, (WHOLE,) * len(node.gpus)) for node in nodes)
        self._mix = Counter((pod.cpu, pod.gpu) for pod in pods)
        self._fragments, self._best_on = cache(self._work_out_fragments), cache(self._find_best_on)

    def place(self, pod: Pod) -> bool:
        roomy = (free for free in self._nodes if free.cpu >= pod.cpu and free.memory >= pod.memory)
        options = (self._best_on(free, pod.cpu, pod.memory, pod.gpu) for free in roomy)
        best = min(filter(None, options), default=None)
        if best is not None:
            *_, before, after = best
            self._nodes[after] += 1
            self._nodes[before] -= 1
            if not self._nodes[before]:
                del self._nodes[before]
        return best is not None

    def _find_best_on(self, free: Free, cpu: int, memory: int, gpu: int) -> tuple[int, int, Free, Free] | None:
        outcomes = (Free(free.cpu - cpu, free.memory - memory, left) for left in _ways_to_take(free.devices, gpu))
        now = self._fragments(free.cpu, free.devices)
        scored = ((self._fragments(each.cpu, each.devices) - now, sum(free.devices), free, each) for each in outcomes)
        return min(scored, default=None)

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
