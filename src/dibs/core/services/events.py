"""What can happen to services, replicas and the nodes under them. A `deadline` is in seconds from now."""

from collections.abc import Collection
from dataclasses import dataclass

from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.policy.people import Audience
from dibs.core.services.model import Revision, Settings


@dataclass(frozen=True, slots=True)
class Declare:
    """Starts a service, or changes one. A revision with a new number rolls its replicas over."""

    service: int
    owner: str
    name: str
    by: str
    revision: Revision
    settings: Settings
    replicas: int | None = None
    deadline: float | None = None
    after: tuple[JobId, ...] = ()


@dataclass(frozen=True, slots=True)
class Scale:
    service: int
    by: str
    replicas: int
    remove: tuple[JobId, ...] = ()
    deadline: float | None = None


@dataclass(frozen=True, slots=True)
class StopService:
    service: int
    by: str
    deadline: float | None = None


@dataclass(frozen=True, slots=True)
class PushDemand:
    service: int
    demand: float


@dataclass(frozen=True, slots=True)
class Share:
    service: int
    by: str
    audience: Audience  # In place of the last.


@dataclass(frozen=True, slots=True)
class MarkReplica:
    service: int
    replica: JobId
    by: str
    protected: bool | None = None
    cost: int | None = None


@dataclass(frozen=True, slots=True)
class TakeLease:
    """Asking can itself be what retires the replica, so this never refuses: `leases.refusal` says how it went."""

    replica: AttemptId
    lease: str
    ttl: float


@dataclass(frozen=True, slots=True)
class RenewLease:
    replica: AttemptId
    lease: str
    connected: bool = False  # Its holder has a connection open, and it cannot expire until told otherwise.


@dataclass(frozen=True, slots=True)
class EndLease:
    replica: AttemptId
    lease: str


@dataclass(frozen=True, slots=True)
class Retire:
    """By the replica's own wish."""

    replica: AttemptId


@dataclass(frozen=True, slots=True)
class Observed:
    seen: Collection[AttemptId]
    computing: Collection[AttemptId] = ()
    visited: Collection[AttemptId] = ()


@dataclass(frozen=True, slots=True)
class Checked:
    replica: AttemptId
    problem: str | None = None


@dataclass(frozen=True, slots=True)
class SidecarEnded:
    replica: AttemptId
    how: str  # A sentence.


@dataclass(frozen=True, slots=True)
class DrainNode:
    node: str
    by: str
    deadline: float | None = None
    note: str | None = None


@dataclass(frozen=True, slots=True)
class ResumeNode:
    node: str


OperatorEvent = Declare | Scale | StopService | PushDemand | Share | MarkReplica | DrainNode | ResumeNode
ReplicaEvent = TakeLease | RenewLease | EndLease | Retire | Observed | Checked | SidecarEnded
ServiceEvent = OperatorEvent | ReplicaEvent
