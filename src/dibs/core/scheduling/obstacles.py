"""What stands between a queued job and a start, in words. It reads the same plans that the pass decides by."""

from dibs.core.jobs import FINISHED, Job, JobState
from dibs.core.reasons import Reason, Refusal, jobs_listing, listing
from dibs.core.resources import ANYWHERE, Amount, NodeSpec, PoolShare, Request, on_devices
from dibs.core.scheduling.budgets import budget_reason, spent_budget
from dibs.core.scheduling.outlook import Outlook, Outlooks, possible_nodes
from dibs.core.scheduling.quotas import making_room, quota_reason, shortages
from dibs.core.scheduling.ranking import rank
from dibs.core.state import Node, State
from dibs.core.units import WHOLE, format_bytes, format_cpu, format_gpu
from dibs.core.waiting import closed_gate


def reason_now(state: State, job: Job, outlooks: Outlooks) -> Reason | None:
    """The reason that goes with the job's present state."""
    if job.state is JobState.UNKNOWN and job.live:
        return node_lost(state.nodes[job.live.node])
    if job.state in FINISHED or job.state in (JobState.RUNNING, JobState.STOPPING):
        return job.reason
    return closed_gate(state, job) or obstacle(state, job, outlooks)


def nearest_node(state: State, job: Job) -> Node | None:
    """The node that is held for the job, or else the one that comes closest to having room."""
    held = [state.nodes[name] for name in job.holds or ()]
    nodes = held or possible_nodes(job, state.nodes.values())
    need = job.need
    return min(nodes, key=lambda node: (not node.is_open_to(job), node.spec.distance(need, node.free)), default=None)


def obstacle(state: State, job: Job, outlooks: Outlooks) -> Reason:
    node = nearest_node(state, job)
    if node is None:
        return too_large(state, job.terms.request)
    if not node.reachable:
        return node_lost(node)
    if node.drain and not node.is_open_to(job):
        name, note = node.spec.name, f" ({node.drain.note})" if node.drain.note else ""
        message = f"{node.drain.by} has drained {name}{note}, and no other node can take it."
        return Reason("node_drained", f"{message} It waits for `dibs node resume {name}`.", {"node": name})
    return kept_back(state, job) or _lack_of_room(state, job, outlooks.of(node))


def kept_back(state: State, job: Job) -> Reason | None:
    """By a quota or a budget."""
    short, spent = shortages(state, job), spent_budget(state, job)
    if spent and all(shortage.waiting_helps for shortage in short):
        return budget_reason(spent)
    return quota_reason(state, job, short) if short else None


def _lack_of_room(state: State, job: Job, outlook: Outlook) -> Reason:
    node, need, name = outlook.node, job.need, outlook.node.spec.name
    short = node.spec.shortfall(need, node.free)
    details: dict[str, object] = {"node": name, "short": short.in_json()}
    message = f"{name} is short of {short.describe()}: {_asked_and_free(need, short, node)}." if any(short[:3]) else ""
    if crowded := node.spec.seats_short(need, node.free):
        others = sorted(node.tenants)
        if need.place.dedicated:
            message = f"It needs {name} to itself, and {jobs_listing(others)} must leave first."
        else:
            message = f"{name} is dedicated to {node.tenants[others[0]].label}."
    if job.frozen_on:
        message = f"It is frozen, and keeps its memory and GPUs. {message}"
    if outlook.is_promised(job) and (reason := making_room(message, details, node.tenants.values())):
        return reason
    if not (crowded or any(short[:3])):
        return _held_for_another(state, job, outlook)
    if job.id in node.holders:
        return Reason("holding", f"{message} Room is being held for it as it frees up.", details)
    holder = next((plan.job for plan in outlook.plans_before(job)), None)
    if holder is not None:
        message += f" Room is being held for {holder.label} first."
        details["held_for"] = str(holder.id)
    elif paused := [tenant for tenant in node.tenants.values() if tenant.paused]:
        message += f" Suspended {paused[0].label} keeps its memory and GPUs until it is resumed or cancelled."
    return Reason("insufficient_resources", message, details)


def _asked_and_free(need: Request, short: Request, node: Node) -> str:
    free = node.spec.largest(need, node.free)
    parts = [
        short.cpu and f"{format_cpu(need.cpu)} asked, {format_cpu(free.cpu)} free",
        short.memory and f"{format_bytes(need.memory)} asked, {format_bytes(free.memory)} free",
        short.gpu and f"{format_gpu(need.gpu)} asked, {format_gpu(free.gpu)} free",
    ]
    return "; ".join(part for part in parts if part)


def _held_for_another(state: State, job: Job, outlook: Outlook) -> Reason:
    spec = outlook.node.spec
    room = outlook.room_now(job)
    short = spec.shortfall(job.need, room)
    plans = outlook.plans_in_the_way(job)
    holders = [plan.job for plan in plans if not spec.fits(job.need, plan.spare.amount)] or [p.job for p in plans]
    if spec.fits(job.need, room):
        return Reason("next", "There is room for it, and it starts with the next pass.")
    holder = min(holders, key=lambda holder: rank(state, holder))
    # What the hold itself still lacks is not this job's shortfall.
    need = job.need
    short = Request(min(short.cpu, need.cpu), min(short.memory, need.memory), min(short.gpu, need.gpu), need.gpu_model)
    held = f"All of {spec.name}" if holder.terms.request.place.dedicated else f"Room on {spec.name}"
    message = f"{held} is being held for {holder.label}, and starting now could delay that job."
    if not spec.seats_short(need, room):
        message += f" What is not held is short of {short.describe()}."
    return Reason("capacity_held", message, {"node": spec.name, "short": short.in_json(), "held_for": str(holder.id)})


def node_lost(node: Node) -> Reason:
    name = node.spec.name
    return Reason("node_lost", f"Dibs has lost contact with {name}. Work there keeps its resources.", {"node": name})


def check_could_fit(state: State, request: Request) -> None:
    if not any(node.spec.could_ever_hold(request) for node in state.nodes.values()):
        reason = too_large(state, request)
        raise Refusal(reason.code, reason.message, **reason.details)


def too_large(state: State, request: Request) -> Reason:
    """Names the largest job that the closest node could hold."""
    if not state.nodes:
        return Reason("too_large", "There is no node to run it on.")
    allowances = {spec: allowed for spec in state.specs() if (allowed := spec.allowance(request.place))}
    if not allowances:
        return Reason("too_large", f"There is no node that {request.place.describe()}. `dibs nodes` lists them.")

    def room_on(spec: NodeSpec) -> Amount:
        allowed = allowances[spec]
        gpus = on_devices(spec.devices_for(request)[: allowed.devices], WHOLE)
        return Amount(allowed.cpu, allowed.memory, gpus, spec.capacity.seats, spec.slots)

    unplaced = request._replace(place=ANYWHERE)
    best = min(allowances, key=lambda spec: spec.distance(unplaced, room_on(spec)))
    largest = best.largest(unplaced, room_on(best))
    details: dict[str, object] = {"node": best.name, "largest": largest.in_json()}
    if allowances[best] != best.capacity.total:
        pool, part, whole, _ = best.widest_share(request.place) or PoolShare("")
        details["rule"] = rule = f"max_node_share of pool {pool}"
        message = f"No job may have {request.describe()}: the {rule} is {part / whole:.3g}. "
    else:
        which = f" that {request.place.describe()}" if len(allowances) < len(state.nodes) else ""
        message = f"No node{which} can ever hold {request.describe()}. "
    message += f"The largest job that fits {best.name} has "
    message += f"{largest.describe()}{' and no such GPU' if request.gpu and not largest.gpu else ''}."
    models = sorted({gpu.model for spec in allowances for gpu in spec.gpus if gpu.model})
    if request.gpu_model and models and not largest.gpu:
        message += f" The GPU models here are {listing(models)}."
    return Reason("too_large", message, details)
