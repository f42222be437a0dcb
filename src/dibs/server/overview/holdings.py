"""Who holds what on one node."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from dibs.core.jobs.model import Job
from dibs.core.nodes.model import Node
from dibs.core.resources import NOTHING, Amount, Request
from dibs.core.scheduling.fairness import dominant_share
from dibs.core.text.units import as_number
from dibs.documents.jobs.views import ResourcesView, reason_view, resources_view
from dibs.server.nodes.reading import node_view
from dibs.server.overview.idleness import Idle, idleness
from dibs.server.overview.views import HolderView, HoldView, NodePartView, OccupiedNodeView, ShareView, SlotsView
from dibs.server.writer.loop import Writer


def occupied_node(writer: Writer, node: Node, *, skip: int, limit: int) -> OccupiedNodeView:
    """`skip` and `limit` choose among its holders."""
    capacity, ledger = node.spec.capacity.total, writer.state.ledger
    idle = {job: found for job in node.tenants.values() if (found := idleness(writer.gauge, job))}
    by_user: dict[str, list[Job]] = defaultdict(list)
    for job in node.tenants.values():
        by_user[job.user].append(job)

    def size(job: Job) -> float:
        return dominant_share(ledger.of_job(job), capacity)

    holders = heapq.nsmallest(skip + limit, node.tenants.values(), key=lambda job: (-size(job), job.id))
    users = sorted(by_user, key=lambda user: (-sum(map(size, by_user[user])), user))
    return {
        **node_view(writer, node),
        "idle": _total(each.amount for each in idle.values()),
        "others_gpus": _shares(node.spec.others),
        "users": [_part(user, by_user[user], idle) for user in users],
        "holders": [_holder(writer, job, idle.get(job)) for job in holders[skip:]],
        "holds": _holds(node),
        "slots_by_user": _slots_by_user(node),
    }


def _charge(job: Job) -> Amount:
    assert job.attempt is not None
    return job.attempt.charge


def _total(amounts: Iterable[Amount]) -> ResourcesView:
    return resources_view(NOTHING.plus_all(amounts).total)


def _shares(amount: Amount) -> list[ShareView]:
    return [{"index": index, "share": as_number(share)} for index, share in enumerate(amount.gpus) if share]


def _part(user: str, jobs: list[Job], idle: dict[Job, Idle]) -> NodePartView:
    used, unused = NOTHING.plus_all(map(_charge, jobs)), NOTHING.plus_all(idle[j].amount for j in jobs if j in idle)
    return {
        "user": user,
        "jobs": len(jobs),
        "used": resources_view(used.total),
        "idle": resources_view(unused.total),
        "gpus": _shares(used),
        "idle_gpus": _shares(unused),
    }


def _holder(writer: Writer, job: Job, idle: Idle | None) -> HolderView:
    assert job.attempt is not None
    charge = job.attempt.charge
    return {
        "id": str(job.id),
        "name": job.terms.name,
        "user": job.user,
        "state": job.state,
        "service": job.terms.name if job.replica else None,
        "started": job.attempt.started,
        "resources": resources_view(charge.total),
        "gpus": _shares(charge),
        "measured": writer.gauge.has_measured(job),
        "idle": resources_view((idle.amount if idle else NOTHING).total),
        "why_idle": reason_view(idle.reason) if idle else None,
    }


def _holds(node: Node) -> list[HoldView]:
    """What is free goes to the oldest hold first, so that no room is shown twice."""
    holds: list[HoldView] = []
    room = node.free
    for job in sorted(node.holders.values(), key=lambda job: (job.holds or {})[node.spec.name].sequence):
        need, free = job.need, node.spec.largest(job.need, room)
        gathered = Request(min(need.cpu, free.cpu), min(need.memory, free.memory), min(need.gpu, free.gpu))
        gpus = node.spec.carve(gathered._replace(gpu_model=need.gpu_model), room).gpus
        room -= Amount(gathered.cpu, gathered.memory, gpus)
        holds.append(
            {
                "id": str(job.id),
                "name": job.terms.name,
                "user": job.user,
                "needs": resources_view(need),
                "gathered": resources_view(gathered),
                "gpus": _shares(Amount(gpus=gpus)),
            }
        )
    return holds


def _slots_by_user(node: Node) -> list[SlotsView]:
    """For the jobs that it runs, and for those that it only controls."""
    slots, jobs = defaultdict[str, int](int), defaultdict[str, int](int)
    for job in (node.controlled | node.tenants).values():
        assert job.attempt is not None
        if charged := job.attempt.amount.slots if job.attempt.node == node.spec.name else job.attempt.cost:
            slots[job.user] += charged
            jobs[job.user] += 1
    users = sorted(slots, key=lambda user: (-slots[user], user))
    return [{"user": user, "slots": slots[user], "jobs": jobs[user]} for user in users]
