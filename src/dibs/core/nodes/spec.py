"""What a node offers, and whether a request fits there."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import NamedTuple

from dibs.core.resources import (
    ANYWHERE,
    CONTROL_PLANE,
    DEFAULT_POOL,
    NOTHING,
    SEATS,
    Amount,
    BackendName,
    Feature,
    Labels,
    Place,
    PoolShare,
    Request,
    on_devices,
)
from dibs.core.text.units import WHOLE


class Role(StrEnum):
    CONTROL = "control"
    EXECUTION = "execution"
    HYBRID = "hybrid"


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
