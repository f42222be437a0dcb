"""What stands between a queued job and a start, in words. It reads the same plans that the pass decides by."""

from dibs.core.explaining.contact import node_lost, out_of_contact
from dibs.core.growth.reasons import being_raised, not_yet_raised
from dibs.core.jobs.model import FINISHED, Job, JobState
from dibs.core.jobs.waiting import closed_gate
from dibs.core.nodes.model import Node
from dibs.core.reasons import Reason, jobs_listing
from dibs.core.resources import Request
from dibs.core.scheduling.budgets import budget_reason, spent_budget
from dibs.core.scheduling.cap_reasons import cap_reason, short_of_control
from dibs.core.scheduling.caps import Caps
from dibs.core.scheduling.outlook import Outlook, Outlooks
from dibs.core.scheduling.placement import ways_to_start, with_room
from dibs.core.scheduling.quotas import making_room, quota_reason, shortages
from dibs.core.scheduling.ranking import rank
from dibs.core.scheduling.reach import all_possible_nodes, crews, possible_nodes, teams
from dibs.core.scheduling.refusals import why_never
from dibs.core.scheduling.survey import by_position
from dibs.core.state.model import State, gang_of
from dibs.core.text.units import format_bytes, format_count, format_cpu, format_gpu

_NEXT = Reason("next", "There is room for it, and it starts with the next pass.")


def reason_now(state: State, job: Job, outlooks: Outlooks) -> Reason | None:
    """The reason that goes with the job's present state."""
    if job.state is JobState.UNKNOWN and job.live:
        return out_of_contact(state, job.live)
    if job.state in FINISHED or job.state in (JobState.RUNNING, JobState.STOPPING):
        return job.reason
    job = gang_of(state, job)[0] if job.follows else job
    return closed_gate(state, job) or obstacle(state, job, outlooks)


def _nearest(job: Job, nodes: list[Node]) -> Node:
    """The node that is held for the job, or else the one that comes closest to having room."""
    held, need = [node for node in nodes if job.id in node.holders], job.need
    return min(held or nodes, key=lambda node: (not node.is_open_to(job), node.spec.distance(need, node.free)))


def obstacle(state: State, job: Job, outlooks: Outlooks) -> Reason:
    policy, terms, survey = state.policy, job.terms, outlooks.survey
    if reason := being_raised(state, job):
        return reason
    if not any(teams(policy, terms, survey.any_open_to(job))):
        nodes = all_possible_nodes(state, job)
        if reason := not_yet_raised(state, job, nodes):
            return kept_back(state, job) or reason
        if not any(teams(policy, terms, nodes)):
            return why_never(state, terms)
        return _shut_out(_nearest(job, [node for node in nodes if not node.is_open_to(job)]))
    if reason := kept_back(state, job):
        return reason
    caps = Caps(state, outlooks, job)
    routes = []
    for _, route in ways_to_start(state, outlooks, caps, survey):
        if not route.full:
            return _NEXT
        routes.append(route)
    if routes:
        return cap_reason(state, caps, routes)
    if terms.nodes == 1:
        held = possible_nodes(state, job, sorted((state.nodes[name] for name in job.holds or ()), key=by_position))
        return _lack_of_room(state, job, outlooks.of(_nearest(job, held) if held else survey.nearest_to(job)))

    ready = list(with_room(outlooks, job, survey.with_space_for(job)))
    crew = max(crews(policy, terms, survey.open_to(job)), key=lambda crew: _promise_of(job, crew, ready))
    reason = _lack_of_room(state, job, outlooks.of(_nearest(job, [node for node in crew if node not in ready])))
    count = sum(node in ready for node in crew)
    message = f"It needs {terms.nodes} nodes at once, and {count or 'none'} {'have' if count > 1 else 'has'} room now."
    details = {**reason.details, "nodes": terms.nodes, "nodes_with_room": count}
    return Reason(reason.code, f"{message} {reason.message}", details)


def _promise_of(gang: Job, crew: list[Node], ready: list[Node]) -> tuple[int, ...]:
    return len(crew) >= gang.terms.nodes, sum(gang.id in node.holders for node in crew), len({*crew} & {*ready})


def _shut_out(node: Node) -> Reason:
    name = node.spec.name
    if not node.reachable:
        return node_lost(node)
    if node.drain:
        note = f" ({node.drain.note})" if node.drain.note else ""
        message = f"{node.drain.by} has drained {name}{note}, and no other node can take it."
        return Reason("node_drained", f"{message} It waits for `dibs node resume {name}`.", {"node": name})
    message = f"Nothing new can start on {name}, and no other node can take it. {node.spec.closed}"
    return Reason("node_closed", message, {"node": name})


def kept_back(state: State, job: Job) -> Reason | None:
    """By a quota or a budget."""
    short, spent = shortages(state, job), spent_budget(state, job)
    if spent and all(shortage.waiting_helps for shortage in short):
        return budget_reason(spent)
    return quota_reason(state, job, short) if short else None


def _lack_of_room(state: State, job: Job, outlook: Outlook) -> Reason:
    node, need, name = outlook.node, job.need, outlook.node.spec.name
    short = node.spec.shortfall(need, node.free)
    is_short, crowded = any(short[:3]) or bool(short.slots), node.spec.seats_short(need, node.free)
    details: dict[str, object] = {"node": name, "short": short.in_json()}
    message = f"{name} is short of {short.describe()}: {_asked_and_free(need, short, node)}." if is_short else ""
    lacks_control = bool(short.slots) and node.spec.controls and not (crowded or any(short[:3]))
    if lacks_control:
        message, details = short_of_control(state, node, node.spec.slots_for(need), own=need.slots)
    elif crowded:
        message = _crowded(node, need)
    elif any(lack and taken for lack, taken in zip(short[:3], node.spec.others.total[:3], strict=True)):
        message += f" Other people's work, outside Dibs, has {node.spec.others.total.describe()} of it."
        details["others"] = node.spec.others.total.in_json()
    if job.frozen_on:
        message = f"It is frozen, and keeps its memory and GPUs. {message}"
    in_the_way = (node.controlled if lacks_control else node.tenants).values()
    if outlook.is_promised(job) and (reason := making_room(message, details, in_the_way)):
        return reason
    if not (crowded or is_short):
        return _held_for_another(state, job, outlook)
    if job.id in node.holders:
        return Reason(
            "control_capacity" if lacks_control else "holding",
            f"{message} Room is being held for it as it frees up.",
            details,
        )
    holder = next((plan.job for plan in outlook.plans_before(job)), None)
    if holder is not None:
        message += f" Room is being held for {holder.label} first."
        details["held_for"] = str(holder.id)
    elif paused := [tenant for tenant in node.tenants.values() if tenant.paused]:
        message += f" Suspended {paused[0].label} keeps its memory and GPUs until it is resumed or cancelled."
    return Reason("control_capacity" if lacks_control else "insufficient_resources", message, details)


def _crowded(node: Node, need: Request) -> str:
    spec, others = node.spec, sorted(node.tenants)
    if need.place.dedicated and others:
        return f"It needs {spec.name} to itself, and {jobs_listing(others)} must leave first."
    if alone := next((job for job in node.tenants.values() if job.terms.request.place.dedicated), None):
        return f"{spec.name} is dedicated to {alone.label}."
    most = format_count(spec.most_jobs or 0, "job")
    return f"Its cluster lets {spec.name} have {most} of ours just now, and it has {len(others)}."


def _asked_and_free(need: Request, short: Request, node: Node) -> str:
    free = node.spec.largest(need, node.free)
    parts = [
        short.cpu and f"{format_cpu(need.cpu)} asked, {format_cpu(free.cpu)} free",
        short.memory and f"{format_bytes(need.memory)} asked, {format_bytes(free.memory)} free",
        short.gpu and f"{format_gpu(need.gpu)} asked, {format_gpu(free.gpu)} free",
        short.slots and f"{format_count(node.spec.slots_for(need), 'slot')} asked, {max(0, node.free.slots)} free",
    ]
    return "; ".join(part for part in parts if part)


def _held_for_another(state: State, job: Job, outlook: Outlook) -> Reason:
    spec = outlook.node.spec
    room = outlook.room_now(job)
    short = spec.shortfall(job.need, room)
    plans = outlook.plans_in_the_way(job)
    holders = [plan.job for plan in plans if not spec.fits(job.need, plan.spare.amount)] or [p.job for p in plans]
    if spec.fits(job.need, room):
        return _NEXT
    holder = min(holders, key=lambda holder: rank(state, holder))
    # What the hold itself still lacks is not this job's shortfall.
    need = job.need
    short = short._replace(cpu=min(short.cpu, need.cpu), memory=min(short.memory, need.memory))
    short = short._replace(gpu=min(short.gpu, need.gpu), slots=min(short.slots, spec.slots_for(need)))
    held = f"All of {spec.name}" if holder.terms.request.place.dedicated else f"Room on {spec.name}"
    message = f"{held} is being held for {holder.label}, and starting now could delay that job."
    if not spec.seats_short(need, room):
        message += f" What is not held is short of {short.describe()}."
    return Reason("capacity_held", message, {"node": spec.name, "short": short.in_json(), "held_for": str(holder.id)})
