"""How much GPU a placement would leave useless to the kinds of job that this site runs.

It builds on the fragmentation measure of Weng et al., "Beware of Fragmentation", USENIX ATC 2023.
"""

from bisect import bisect_left
from collections import Counter
from functools import lru_cache
from itertools import groupby

from dibs.core.resources import Amount, Request
from dibs.core.text.units import WHOLE

Shape = tuple[int, int, int]  # CPU, memory and GPU.
Devices = tuple[int, ...]  # What each has free.

MOST_SHAPES, REMEMBERED = 128, 16384
ALWAYS_FRESH = 32  # With more GPU jobs than this, the gauge is made again only once a quarter of them have changed.
STRANDED = 0.4  # What a GPU counts for if it fits a job now, but the CPU or memory would run out before it is used.


@lru_cache(maxsize=REMEMBERED)
def _devices_before_and_after(free: Devices, gpu: int) -> tuple[Devices, Devices]:
    """Sorted, and without the full ones. A job takes the fullest that hold it."""
    before, request = sorted(share for share in free if share > 0), Request(0, 0, gpu)
    after, first = list(before), bisect_left(before, request.per_device)
    for index in range(first, first + request.devices):
        after[index] -= request.per_device
    return tuple(before), tuple(sorted(filter(None, after)))


class WasteGauge:
    def __init__(self, counts: Counter[Shape]) -> None:
        commonest = sorted(counts, key=lambda shape: (-counts[shape], shape))[:MOST_SHAPES]
        self._by_gpu = [
            (gpu, [(max(shape[0], 1), max(shape[1], 1), counts[shape]) for shape in shapes])
            for gpu, shapes in groupby(sorted(commonest, key=lambda shape: shape[2]), key=lambda shape: shape[2])
        ]
        self._waste = lru_cache(maxsize=REMEMBERED)(self._work_out_waste)

    def waste_added(self, need: Request, free: Amount) -> int:
        """It is negative where the job uses up what is of no use to others."""
        before, after = _devices_before_and_after(free.gpus, need.gpu)
        left = self._waste(free.cpu - need.cpu, free.memory - need.memory, after)
        return round(left - self._waste(free.cpu, free.memory, before))

    def _work_out_waste(self, cpu: int, memory: int, devices: Devices) -> float:
        """Summed over the running jobs: the free GPU that more jobs like that one could not use."""
        free, waste = sum(devices), 0.0
        for gpu, shapes in self._by_gpu if devices else ():
            usable = sum(devices[bisect_left(devices, min(gpu, WHOLE)) :])
            crumbs = free - usable if usable >= gpu else free
            for their_cpu, their_memory, count in shapes:
                copies = by_cpu if (by_cpu := cpu / their_cpu) < (by_memory := memory / their_memory) else by_memory
                unfed = free - gpu * copies
                waste += count * ((crumbs if copies >= 1 else free) + (STRANDED * unfed if unfed > 0 else 0))
        return waste


class Mix:
    """The shapes of the GPU jobs that are running, which stand for those to come."""

    def __init__(self) -> None:
        self.jobs = 0
        self._counts: Counter[Shape] = Counter()
        self._gauge, self._changes = WasteGauge(self._counts), 0

    def copy(self) -> "Mix":
        other = Mix()
        other.jobs, other._counts = self.jobs, self._counts.copy()
        other._gauge, other._changes = self.gauge, self._changes
        return other

    def count(self, shape: Shape, change: int) -> None:
        self.jobs += change
        self._changes += 1
        if left := self._counts.pop(shape, 0) + change:
            self._counts[shape] = left

    @property
    def gauge(self) -> WasteGauge:
        if self._changes > (0 if self.jobs <= ALWAYS_FRESH else self.jobs // 4):
            self._gauge, self._changes = WasteGauge(self._counts), 0
        return self._gauge
