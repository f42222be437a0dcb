"""A full pool or a lack of control capacity, in words."""

from dibs.core.nodes.model import Node
from dibs.core.reasons import Reason, listing
from dibs.core.scheduling.caps import NO_CONTROLLER_OPEN, Caps, Full, Kind, Route, drawn_by, limit_and_use
from dibs.core.scheduling.quotas import making_room
from dibs.core.state.model import State
from dibs.core.text.units import format_count


def cap_reason(state: State, caps: Caps, routes: list[Route]) -> Reason:
    """Of the way that is nearest to open."""
    best = min(routes, key=lambda route: (len({each.cap[0] for each in route.full}), route.pools[0].level))
    full = best.full[0]
    if full.cap == NO_CONTROLLER_OPEN:
        return _no_controller(state, full)
    kind, name = full.cap
    if kind is Kind.CONTROL:
        code, (message, details) = "control_capacity", short_of_control(state, state.nodes[name], full.asked)
    else:
        code, (message, details) = "pool_full", _full_pool(state, full)
    going = (job for job in caps.vacating if any(drawn_by(job, each.cap) for each in best.full))
    if caps.job.promised and (reason := making_room(message, details, going)):
        return reason
    limit, in_use = limit_and_use(state, full.cap)
    if in_use < (limit or 0) and full.kept_for:
        message += f" What is free is kept for {full.kept_for.label} first."
        details["held_for"] = str(full.kept_for.id)
    elif in_use < (limit or 0) and kind is Kind.CONTROL and name in state.kept_for_orphans:
        message += " What is free is kept for a gang that has lost its controller."
    return Reason(code, message, details)


def short_of_control(state: State, node: Node, asked: int, own: int = 0) -> tuple[str, dict[str, object]]:
    name, total = node.spec.name, node.spec.slots
    used = state.ledger.on_node(name).slots
    parts = f" ({own} of its own, and {asked - own} for control)" if own else ""
    message = f"Control capacity is short: it needs {format_count(asked, 'slot')}{parts}, and {name} has "
    message += f"{max(0, total - used)} of {total} free, with {format_count(len(node.controlled), 'job')} to control."
    return message, {"controller": name, "asked": asked, "slots": total, "slots_used": used}


def _no_controller(state: State, full: Full) -> Reason:
    def trouble(node: Node) -> str:
        if node.takes_new_work:
            return f"has only {format_count(node.spec.slots, 'slot')}"
        return "takes no new jobs" if node.reachable else "is out of contact"

    troubles = listing([f"{name} {trouble(node)}" for name, node in state.controllers.items()])
    message = f"Control capacity is short: it needs {format_count(full.asked, 'slot')}, and {troubles}."
    return Reason("control_capacity", message, {"asked": full.asked})


def _full_pool(state: State, full: Full) -> tuple[str, dict[str, object]]:
    (kind, name), (limit, in_use) = full.cap, limit_and_use(state, full.cap)
    message = f"Pool {name} is full: its {kind} is {limit}, with {in_use} in use and {full.asked} asked."
    return message, {"pool": name, "cap": kind.value, "limit": limit, "in_use": in_use, "asked": full.asked}
