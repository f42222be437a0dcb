"""How a pool grows and shrinks."""

from dataclasses import dataclass
from typing import NamedTuple

from dibs.core.resources import Labels
from dibs.core.text.units import MINUTE


class RaisableType(NamedTuple):
    name: str
    cpu: int
    memory: int
    price: float
    most: int
    gpu: int = 0  # Devices.
    gpu_model: str | None = None
    labels: Labels = ()
    keep: int = 0


@dataclass(frozen=True, slots=True)
class Growth:
    node_types: tuple[RaisableType, ...] = ()
    raise_command: tuple[str, ...] = ()  # With none, the engine's own autoscaler raises and removes nodes.
    release_command: tuple[str, ...] = ()
    raise_within: float = 10 * MINUTE
    idle_timeout: float = 10 * MINUTE


class Source(NamedTuple):
    """Where nodes of one type come from."""

    pool: str
    growth: Growth
    type: RaisableType
