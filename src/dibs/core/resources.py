"""What work asks for and what nodes have, in millicores, bytes and thousandths of a GPU."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import NamedTuple

from dibs.core.reasons import listing
from dibs.core.text.units import WHOLE, as_number, format_bytes, format_count, format_cpu, format_gpu

RESOURCES = ("cpu", "memory", "gpu")
DEFAULT_POOL, CONTROL_PLANE = "default", "controlplane"

# A job has one seat on its node from start to end, frozen or not. A dedicated job has them all.
SEATS = 1_000_000_000

Labels = tuple[tuple[str, str], ...]  # Sorted.


class Role(StrEnum):
    CONTROL = "control"
    EXECUTION = "execution"
    HYBRID = "hybrid"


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


class Gpu(NamedTuple):
    device: int
    model: str | None = None


@lru_cache(maxsize=1024)
def _model_matches(wanted: str, model: str) -> bool:
    """By whole words: 'a100' matches 'NVIDIA A100-SXM4-40GB', and 'A10' does not. 'T4|A10' is either."""
    choices = (set(re.findall(r"\w+", choice)) for choice in wanted.casefold().split("|"))
    return any(words and words <= set(re.findall(r"\w+", model.casefold())) for words in choices)


@dataclass(frozen=True)
class NodeSpec:
    """What a node offers, and the arithmetic of fitting a request into some part of that."""

    name: str
    cpu: int
    memory: int
    gpus: tuple[Gpu, ...] = ()
    node_type: str | None = None
    labels: Labels = ()
    role: Role = Role.EXECUTION  # A control or hybrid node is a server, and has that server's name.
    backend: BackendName = BackendName.LOCAL
    lacks: frozenset[Feature] = frozenset()
    address: str | None = None  # Where the other ranks of a gang find it.
    others: Amount = NOTHING  # What is taken just now by work that is not ours. What is always taken is not offered.
    most_jobs: int | None = None  # How many of our jobs its engine would let it have just now.
    closed: str | None = None  # Why its engine starts nothing new on it, as a sentence.

    # The state sets these from the policy.
    pools: tuple[str, ...] = (DEFAULT_POOL,)
    slots: int = 0
    own_cost: int = 0  # The slots that it pays to control a job that it also executes.

    @cached_property
    def controls(self) -> bool:
        return self.role is not Role.EXECUTION

    @cached_property
    def executes(self) -> bool:
        return self.role is not Role.CONTROL

    @property
    def type(self) -> str:
        """A node that was given no type is the only one of its kind."""
        return self.node_type or self.name

    def has_labels(self, labels: Labels) -> bool:
        return all(label in self.labels for label in labels)

    def shares_for(self, place: Place) -> list[PoolShare]:
        """The pools through which a job could come here, the most preferred first."""
        if not (self.controls if place.housekeeping else self.executes) or place.node not in (None, self.name):
            return []
        if (place.node_type and place.node_type != self.type) or (place.labels and not self.has_labels(place.labels)):
            return []
        if place.housekeeping:
            return [PoolShare(CONTROL_PLANE)]
        if not place.pools:
            return [PoolShare(pool) for pool in self.pools if pool != CONTROL_PLANE]
        return [each for each in place.pools if each.pool in self.pools]

    def _part(self, share: PoolShare, place: Place) -> Request:
        """A share of the GPUs is rounded up."""
        part, whole = (1, 1) if place.dedicated else share[1:3]
        devices = -(-len(self.gpus) * part // whole)
        return Request(self.cpu * part // whole, self.memory * part // whole, devices * WHOLE)

    def widest_share(self, place: Place) -> PoolShare | None:
        return max(self.shares_for(place), key=lambda each: each.numerator / each.denominator, default=None)

    def allowance(self, place: Place) -> Request | None:
        """The most that one job may have here; None if it may not run here."""
        share = self.widest_share(place) if self.lacks.isdisjoint(place.needs) else None
        return None if share is None else self._part(share, place)

    def pools_for(self, request: Request) -> list[PoolShare]:
        """Those of its pools whose max_node_share allows the request."""
        shares = self.shares_for(request.place)
        return [each for each in shares if each.numerator == each.denominator or self._allows(each, request)]

    def _allows(self, share: PoolShare, request: Request) -> bool:
        most = self._part(share, request.place)
        return request.cpu <= most.cpu and request.memory <= most.memory and request.gpu <= most.gpu

    @cached_property
    def capacity(self) -> Amount:
        return Amount(self.cpu, self.memory, on_devices((gpu.device for gpu in self.gpus), WHOLE), SEATS, self.slots)

    @cached_property
    def available(self) -> Amount:
        """What its engine leaves to our jobs just now."""
        return self.capacity - self.others - Amount(seats=0 if self.most_jobs is None else SEATS - self.most_jobs)

    def slots_for(self, request: Request) -> int:
        """A frozen job, which asks for no memory, has its slots already."""
        return request.slots + self.own_cost if request.memory else 0

    def _seats_for(self, request: Request) -> int:
        return request.seats if self.most_jobs is None else min(request.seats, self.most_jobs or 1)

    def seats_short(self, request: Request, room: Amount) -> int:
        return max(0, self._seats_for(request) - max(0, room.seats))

    def devices_for(self, request: Request) -> list[int]:
        wanted = request.gpu_model
        return [gpu.device for gpu in self.gpus if wanted is None or _model_matches(wanted, gpu.model or "")]

    def fits(self, request: Request, room: Amount) -> bool:
        if request.cpu > room.cpu:
            return False
        if request.memory:
            slots = request.slots + self.own_cost
            if request.memory > room.memory or (slots > room.slots and slots):
                return False
            if (room.seats < 1 or request.place.dedicated) and self.seats_short(request, room):
                return False
        return not (request.gpu and self._gpu_shortfall(request, room))

    def could_ever_hold(self, request: Request) -> bool:
        place = request.place
        allowed = self.executes if place == ANYWHERE else bool(self.pools_for(request))
        return allowed and self.lacks.isdisjoint(place.needs) and self.fits(request, self.capacity)

    def shortfall(self, request: Request, room: Amount) -> Request:
        memory = max(0, request.memory - room.memory) if request.memory else 0
        slots = max(0, asked - room.slots) if (asked := self.slots_for(request)) else 0
        gpu = self._gpu_shortfall(request, room)
        return Request(max(0, request.cpu - room.cpu), memory, gpu, request.gpu_model, ANYWHERE, slots)

    def distance(self, request: Request, room: Amount) -> float:
        """How far from fitting, as one number: 0 when it fits, and 1 for each resource that is wholly missing."""
        cpu, memory, gpu = request[:3]
        distance = (cpu - room.cpu) / cpu if cpu and cpu > room.cpu else 0.0
        if memory and memory > room.memory:
            distance += (memory - room.memory) / memory
        if gpu:
            distance += self._gpu_shortfall(request, room) / gpu
        if memory and (slots := request.slots + self.own_cost) and slots > room.slots:
            distance += (slots - room.slots) / slots
        if memory and request.seats > room.seats:
            distance += self.seats_short(request, room) / self._seats_for(request)
        return distance

    def _gpu_shortfall(self, request: Request, room: Amount) -> int:
        if not request.gpu:
            return 0
        is_any = request.gpu_model is None and len(room.gpus) == len(self.gpus) == len(self.capacity.gpus)
        emptiest = sorted(room.gpus if is_any else map(room.on_device, self.devices_for(request)), reverse=True)
        share = request.per_device
        return request.gpu - sum([min(free, share) for free in emptiest[: request.devices]])

    def carve(self, request: Request, room: Amount, *, sparing: Amount | None = None) -> Amount:
        """The part of `room` that a fitting request takes: the fullest devices, or those least free in `sparing`."""
        if not request.gpu:
            return Amount(request.cpu, request.memory, (), request.seats, self.slots_for(request))
        usable = [index for index in self.devices_for(request) if room.on_device(index) >= request.per_device]
        usable.sort(key=(sparing or room).on_device)
        gpus = on_devices(usable[: request.devices], request.per_device)
        return Amount(request.cpu, request.memory, gpus, request.seats, self.slots_for(request))

    def largest(self, request: Request, room: Amount) -> Request:
        """The most that one job of this GPU model could have of `room`."""
        free = [max(0, room.on_device(index)) for index in self.devices_for(request)]
        gpu = free.count(WHOLE) * WHOLE or max(free, default=0)
        return Request(max(0, room.cpu), max(0, room.memory), gpu, request.gpu_model)
