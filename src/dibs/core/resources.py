"""What work asks for and what nodes have, in millicores, bytes and thousandths of a GPU."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from dibs.core.reasons import listing
from dibs.core.text.units import WHOLE, as_number, format_bytes, format_count, format_cpu, format_gpu

RESOURCES = ("cpu", "memory", "gpu")
DEFAULT_POOL, CONTROL_PLANE = "default", "controlplane"

# A job has one seat on its node from start to end, frozen or not. A dedicated job has them all.
SEATS = 1_000_000_000

Labels = tuple[tuple[str, str], ...]  # Sorted.


class BackendName(StrEnum):
    LOCAL = "local"
    KUBERNETES = "kubernetes"
    NOMAD = "nomad"


class Feature(StrEnum):
    """What some back ends cannot do."""

    IMAGE = "image"
    NO_IMAGE = "no_image"
    FREEZE = "freeze"
    GPU_SHARE = "gpu_share"
    MEMORY_LIMIT = "memory_limit"  # Above what is reserved.
    SOCKET = "socket"
    SIDECARS = "sidecars"
    HEALTH_COMMAND = "health_command"


class PoolShare(NamedTuple):
    """A pool, and the fraction of one of its nodes that a job may have."""

    pool: str
    numerator: int = 1
    denominator: int = 1
    level: int = 0  # Of preference. The lowest is tried first.


class Place(NamedTuple):
    """Where a job may run. It is settled when the job is let in, so a later policy cannot strand it."""

    pools: tuple[PoolShare, ...] = ()  # Empty: any pool, and the whole of any node.
    node_type: str | None = None
    labels: Labels = ()
    dedicated: bool = False
    needs: frozenset[Feature] = frozenset({Feature.NO_IMAGE})
    housekeeping: bool = False  # On the control plane, and through no pool.
    node: str | None = None

    def describe(self) -> str:
        parts = [
            self.housekeeping and "is a control or hybrid node",
            self.node and f"is called {self.node}",
            self.pools and f"is in pool {listing([each.pool for each in self.pools], word='or')}",
            self.node_type and f"is of type {self.node_type}",
            self.labels and f"has {listing([f'{key}={value}' for key, value in self.labels])}",
        ]
        return listing([part for part in parts if part])


ANYWHERE = Place()


class Request(NamedTuple):
    """What is reserved for a job."""

    cpu: int
    memory: int
    gpu: int = 0
    gpu_model: str | None = None
    place: Place = ANYWHERE
    slots: int = 0  # Its own, on the node that executes it.

    @property
    def devices(self) -> int:
        return -(-self.gpu // WHOLE)

    @property
    def per_device(self) -> int:
        return min(self.gpu, WHOLE)

    @property
    def seats(self) -> int:
        """A frozen job, which asks for no memory, has its seat already."""
        return SEATS if self.place.dedicated else min(self.memory, 1)

    def describe(self) -> str:
        return _describe(self)

    def in_json(self) -> dict[str, float]:
        return {"cpu": as_number(self.cpu), "memory": self.memory, "gpu": as_number(self.gpu)}


@lru_cache(maxsize=1024)
def _describe(request: Request) -> str:
    parts = [
        request.cpu and format_cpu(request.cpu),
        request.memory and f"{format_bytes(request.memory)} of memory",
        request.gpu and format_gpu(request.gpu, request.gpu_model),
        request.slots and format_count(request.slots, "slot"),
    ]
    return listing([part for part in parts if part])


@dataclass(slots=True, unsafe_hash=True)  # Never changed. A frozen one takes four times as long to make.
class Amount:
    """Resources on one node. Plans subtract freely, so a part may be negative; the ledger's never are."""

    cpu: int = 0
    memory: int = 0
    gpus: tuple[int, ...] = ()  # By device index. Devices past the end count as 0.
    seats: int = 0
    slots: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        gpus = tuple(a + b for a, b in self._devices_beside(other)) if other.gpus else self.gpus
        seats, slots = self.seats + other.seats, self.slots + other.slots
        return Amount(self.cpu + other.cpu, self.memory + other.memory, gpus, seats, slots)

    def __sub__(self, other: "Amount") -> "Amount":
        gpus = tuple(a - b for a, b in self._devices_beside(other)) if other.gpus else self.gpus
        seats, slots = self.seats - other.seats, self.slots - other.slots
        return Amount(self.cpu - other.cpu, self.memory - other.memory, gpus, seats, slots)

    def plus_all(self, others: Iterable["Amount"]) -> "Amount":
        """Like `sum`, without an object for each step: planning spends most of its time here."""
        cpu, memory, gpus, seats, slots = self.cpu, self.memory, self.gpus, self.seats, self.slots
        for other in others:
            cpu += other.cpu
            memory += other.memory
            seats += other.seats
            slots += other.slots
            if other.gpus:
                gpus = tuple(a + b for a, b in zip_longest(gpus, other.gpus, fillvalue=0))
        return Amount(cpu, memory, gpus, seats, slots)

    def at_most(self, other: "Amount") -> "Amount":
        gpus = tuple(min(a, b) for a, b in self._devices_beside(other)) if self.gpus or other.gpus else ()
        seats, slots = min(self.seats, other.seats), min(self.slots, other.slots)
        return Amount(min(self.cpu, other.cpu), min(self.memory, other.memory), gpus, seats, slots)

    def _devices_beside(self, other: "Amount") -> Iterable[tuple[int, int]]:
        return zip_longest(self.gpus, other.gpus, fillvalue=0)

    def on_device(self, index: int) -> int:
        return self.gpus[index] if index < len(self.gpus) else 0

    @property
    def device_indexes(self) -> list[int]:
        return [index for index, share in enumerate(self.gpus) if share] if self.gpus else []

    @property
    def total(self) -> Request:
        return Request(self.cpu, self.memory, sum(self.gpus))


NOTHING = Amount()


def on_devices(indexes: Iterable[int], share: int) -> tuple[int, ...]:
    chosen = set(indexes)
    return tuple(share if index in chosen else 0 for index in range(max(chosen, default=-1) + 1))
