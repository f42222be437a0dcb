"""Services and their replicas."""

from typing import Literal

from dibs.client.records.jobs import Grant, JobState, Reason
from dibs.client.records.record import Record

ServiceState = Literal["pending", "running", "stopping", "stopped"]
Listen = Literal["socket", "port"]


class Replica(Record):
    _brief = "id state busy"
    _columns = "id state busy health node started reason"
    id: str
    state: JobState
    reason: Reason | None
    busy: bool
    since: float | None
    leases: int
    protected: bool
    leaving: bool
    cost: int
    health: Literal["starting", "healthy", "unhealthy"] | None
    revision: int
    node: str | None
    gpus: list[int]
    attempts: int
    started: float | None
    computed: float | None


class Autoscale(Record):
    min_replicas: int
    max_replicas: int
    per_replica: float
    busy_share: float | None
    cooldown: float
    demand: float | None


class Sidecar(Record):
    name: str
    command: list[str] | None
    cpu: float
    memory: int


class HealthCheck(Record):
    command: list[str] | None
    path: str | None
    interval: float
    timeout: float
    failures: int
    start: float
    output: dict[str, str]


class Tally(Record):
    replicas: int
    running: int
    busy: int


class Service(Grant):
    _brief = "name state wanted"
    _columns = "name owner state wanted tally resources reason"
    id: str
    owner: str
    state: ServiceState
    reason: Reason
    wanted: int
    tally: Tally
    replicas: list[Replica]
    revision: int
    started: float
    tie_break: Literal["newest", "oldest", "empty-node"]
    autoscale: Autoscale | None
    idle_timeout: float | None
    listen: Listen | None
    shared_with: list[str]
    command: list[str] | None
    directory: str | None
    env: list[str] | None
    sidecars: list[Sidecar]
    health: HealthCheck | None
    url: str | None
    may_change: bool
    may_open: bool

    @property
    def notices(self) -> list[str]:
        """Only the answer to a start or a change has any."""
        return list(self.get("notices", ()))


class Going(Record):
    id: str
    waits: bool
    why: str


class ScalePlan(Record):
    going: list[Going]
    undecided: int
    taken_back: list[str]
    added: int


class ScaledService(Service):
    plan: ScalePlan
