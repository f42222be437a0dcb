"""Services and their replicas as JSON. The API and the simulator print the same shapes."""

from typing_extensions import TypedDict

from dibs.core.jobs.model import Job, JobState
from dibs.core.policy.model import Listen
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services.model import Service, TieBreak
from dibs.core.services.operating import ScalePlan
from dibs.core.services.replicas import Health
from dibs.core.services.status import ServiceState, state_of, status_of
from dibs.core.state.model import State
from dibs.documents.jobs.views import ReasonView, TermsView, reason_view, terms_view

ALL_REPLICAS = slice(None)


class ReplicaView(TypedDict):
    """Its `id` is also a job's. `since` is when it became busy or idle, and `computed` when it was last seen to."""

    id: str
    state: JobState
    busy: bool
    since: float | None
    leases: int
    protected: bool
    leaving: bool
    cost: int
    health: Health | None
    revision: int
    node: str | None
    gpus: list[int]
    attempts: int
    started: float | None
    computed: float | None
    reason: ReasonView | None


class AutoscaleView(TypedDict):
    min_replicas: int
    max_replicas: int
    per_replica: float
    busy_share: float | None
    cooldown: float
    demand: float | None


class ServiceView(TermsView):
    """`resources` is for each replica, with its side-cars. `reason` says what is not yet as wanted, and why."""

    id: str
    owner: str
    state: ServiceState
    reason: ReasonView
    wanted: int
    replicas: list[ReplicaView]
    revision: int
    started: float
    tie_break: TieBreak
    autoscale: AutoscaleView | None
    idle_timeout: float | None
    listen: Listen | None
    shared_with: list[str]


class GoingView(TypedDict):
    """It `waits` if it has a task to finish first."""

    id: str
    waits: bool
    why: str


class ScalePlanView(TypedDict):
    """`undecided` more go, each as its task ends or its protection is lifted."""

    going: list[GoingView]
    undecided: int
    taken_back: list[str]
    added: int


def replica_view(state: State, job: Job, outlooks: Outlooks) -> ReplicaView:
    replica, attempt, reason = job.as_replica, job.live, reason_now(state, job, outlooks)
    return {
        "id": str(job.id),
        "state": job.state,
        "busy": job.busy,
        "since": (attempt.started if replica.since is None else replica.since) if attempt else None,
        "leases": len(replica.leases) if job.busy else 0,
        "protected": replica.protected,
        "leaving": replica.leaving is not None,
        "cost": replica.cost,
        "health": replica.health if attempt else None,
        "revision": job.id.number,
        "node": attempt.node if attempt else None,
        "gpus": attempt.amount.device_indexes if attempt else [],
        "attempts": job.attempt.number if job.attempt else 0,
        "started": attempt.started if attempt else None,
        "computed": replica.computed_at,
        "reason": reason_view(reason) if reason else None,
    }


def service_view(state: State, service: Service, outlooks: Outlooks, listed: slice = ALL_REPLICAS) -> ServiceView:
    settings, replicas = service.settings, sorted(service.replicas)[listed]
    return {
        **terms_view(service.revision.terms),
        "id": str(service.id),
        "owner": service.owner,
        "state": state_of(service),
        "reason": reason_view(status_of(state, service, outlooks)),
        "wanted": service.wanted,
        "replicas": [replica_view(state, service.replicas[each], outlooks) for each in replicas],
        "revision": service.revision.number,
        "started": service.started,
        "tie_break": settings.tie_break,
        "autoscale": _autoscale_view(service),
        "idle_timeout": settings.idle_timeout,
        "listen": service.revision.listen,
        "shared_with": list(settings.shared_with),
    }


def _autoscale_view(service: Service) -> AutoscaleView | None:
    if (autoscale := service.settings.autoscale) is None:
        return None
    return {
        "min_replicas": autoscale.least,
        "max_replicas": autoscale.most,
        "per_replica": autoscale.per_replica,
        "busy_share": autoscale.busy_share,
        "cooldown": autoscale.cooldown,
        "demand": service.demand,
    }


def scale_plan_view(plan: ScalePlan, *, forced: bool) -> ScalePlanView:
    return {
        "going": [{"id": str(job.id), "waits": job.busy and not forced, "why": why} for job, why in plan.going],
        "undecided": plan.undecided,
        "taken_back": [str(job.id) for job in plan.taken_back],
        "added": plan.added,
    }
