"""The site's settings, with the values that apply where a policy is silent."""

from dataclasses import dataclass
from enum import StrEnum

from dibs.core.units import DAY, GIB, HOUR, MIB


class QueueOrder(StrEnum):
    FAIR = "fair"
    FIFO = "fifo"


@dataclass(frozen=True, slots=True)
class Scheduling:
    order: QueueOrder = QueueOrder.FAIR
    quantum: float = HOUR
    max_wait: float = 48 * HOUR
    half_life: float = DAY
    grace: float = 10
    retry_delay: float = 2


@dataclass(frozen=True, slots=True)
class Reserve:
    """What a machine keeps for itself out of the capacity that was detected."""

    cpu: int = 0
    memory: int | None = None

    def memory_out_of(self, detected: int) -> int:
        return min(GIB, detected // 4) if self.memory is None else self.memory


@dataclass(frozen=True, slots=True)
class Logs:
    max_size: int = 64 * MIB


@dataclass(frozen=True, slots=True)
class Policy:
    scheduling: Scheduling = Scheduling()
    reserve: Reserve = Reserve()
    logs: Logs = Logs()
