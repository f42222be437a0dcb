"""What is known of nodes that are on their way in or out."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.nodes.model import Drain
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.growth import RaisableType

_BY, _NOTE = "Dibs", "it is being given back"


class Raise(NamedTuple):
    """One node that has been asked for."""

    number: int
    node_type: str
    since: float
    known: frozenset[str]  # The nodes of that type that are not it.
    cpu: int  # What the work that it is for asks of it.
    memory: int
    gpu: int
    overdue: bool = False  # Nobody waits for it, but a command has ordered the machine, which may yet come.


class RaiseSetback(NamedTuple):
    until: float
    message: str


@dataclass(frozen=True, slots=True)
class RaiseFailed:
    number: int
    why: str  # A sentence.


@dataclass(frozen=True, slots=True)
class ReleaseFailed:
    node: str


@dataclass(slots=True)
class Comings:
    """Only `raises` is stored. A node that is on its way out has a drain."""

    raises: dict[int, Raise] = field(default_factory=dict)
    destined: dict[JobId, int] = field(default_factory=dict)  # The raise that each waiting job would start on.
    setbacks: dict[str, RaiseSetback] = field(default_factory=dict)  # By type.
    as_found: dict[RaisableType, NodeSpec] = field(default_factory=dict)  # Kept after the last such node has gone.
    empty_since: dict[str, float] = field(default_factory=dict)
    switched_off: set[str] = field(default_factory=set)  # Given back, and no longer answering.
    planned: float = -math.inf
    due: float = math.inf

    @property
    def awaited(self) -> list[Raise]:
        return [each for each in self.raises.values() if not each.overdue]


def giving_back(since: float) -> Drain:
    return Drain(_BY, since, note=_NOTE)


def is_given_back(drain: Drain | None) -> bool:
    return drain is not None and (drain.by, drain.note) == (_BY, _NOTE)
