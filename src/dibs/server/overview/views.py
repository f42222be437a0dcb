"""The overview as JSON. CPU is in cores, memory in bytes, GPUs in devices, and times in seconds."""

from typing_extensions import TypedDict

from dibs.core.jobs.model import JobState, Priority
from dibs.documents.jobs.views import ReasonView, ResourcesView, StartView
from dibs.server.nodes.reading import NodeView


class ShareView(TypedDict):
    index: int
    share: float


class HolderView(TypedDict):
    """`resources` is what it is charged, so a frozen job has no CPU. `idle` is the part that it is not using.

    The code of `why_idle` is frozen, idle_replica, quiet (all that it holds), quiet_cpu or quiet_gpus.
    """

    id: str
    name: str
    user: str
    state: JobState
    service: str | None
    started: float
    resources: ResourcesView
    gpus: list[ShareView]
    measured: bool
    idle: ResourcesView
    why_idle: ReasonView | None


class HoldView(TypedDict):
    """Room that is being gathered for a waiting job. `gathered` is the part of what it `needs` that is free so far."""

    id: str
    name: str
    user: str
    needs: ResourcesView
    gathered: ResourcesView
    gpus: list[ShareView]


class SlotsView(TypedDict):
    user: str
    slots: int
    jobs: int


class PartView(TypedDict):
    """All that one user holds, on a node or in the site. `idle` is part of `used`."""

    user: str
    jobs: int
    used: ResourcesView
    idle: ResourcesView


class NodePartView(PartView):
    gpus: list[ShareView]
    idle_gpus: list[ShareView]


class OccupiedNodeView(NodeView):
    """`users`, `holders` and `slots_by_user` begin with the largest. Of its `jobs`, only some may be in `holders`."""

    idle: ResourcesView
    others_gpus: list[ShareView]
    users: list[NodePartView]
    holders: list[HolderView]
    holds: list[HoldView]
    slots_by_user: list[SlotsView]


class TotalsView(TypedDict):
    """`offered` is of the nodes that execute jobs, and `slots` of those that control them."""

    offered: ResourcesView
    used: ResourcesView
    idle: ResourcesView
    others: ResourcesView
    slots: int
    slots_used: int
    jobs: int
    measured: int
    nodes: int
    states: dict[str, int]
    pools: dict[str, int]


class OccupancyView(TypedDict):
    """`totals` and `users` are of the whole site, whatever the filters. `matching` nodes are on all pages together."""

    totals: TotalsView
    users: list[PartView]
    user_count: int
    matching: int
    nodes: list[OccupiedNodeView]


class UseView(TypedDict):
    """Null is not measured, and `message` says why. `cpu` and `gpu_active` are of the last few seconds."""

    at: float | None
    cpu: float | None
    cpu_time: float | None
    memory: int | None
    peak_memory: int | None
    gpu_active: bool | None
    why_idle: ReasonView | None
    message: str | None


class WaitingView(TypedDict):
    """One task stands for its array: `tasks` of them are in the queue. A gang needs `resources` on each of `nodes`."""

    id: str
    name: str
    user: str
    state: JobState
    service: str | None
    priority: Priority
    resources: ResourcesView
    nodes: int
    time_limit: float | None
    tasks: int
    waiting_since: float
    reason: ReasonView
    expected_start: StartView


class QueueView(TypedDict):
    """As it was `at` that time. `total` counts every task; `not_yet_queued` wait for something other than a turn."""

    at: float
    total: int
    not_yet_queued: int
    jobs: list[WaitingView]


class PeriodView(TypedDict):
    """Means over the time in which a server was leading. `waiting` is what the jobs in the queue asked for."""

    start: float
    offered: ResourcesView
    used: ResourcesView
    waiting: ResourcesView
    running_jobs: float
    waiting_jobs: float


class HistoryView(TypedDict):
    """Oldest first, each `step` long. A period in which no server was leading is left out."""

    start: float
    end: float
    step: int
    periods: list[PeriodView]
