"""Which node types could take a job, and what to tell it meanwhile."""

from collections import Counter

from dibs.core.jobs.model import Job
from dibs.core.nodes.model import Node
from dibs.core.nodes.spec import NodeSpec
from dibs.core.reasons import Reason
from dibs.core.scheduling.reach import could_ever_start, could_hold, usable_pools
from dibs.core.state.model import State
from dibs.core.text.units import format_count, format_duration


def fitting_types(state: State, job: Job) -> list[NodeSpec]:
    """The cheapest first, within each level of its preference for pools."""

    def order(spec: NodeSpec) -> tuple[float, ...]:
        level = min(share.level for share in usable_pools(state.policy, job.terms, spec))
        return level, state.policy.sources[spec.type].type.price

    return sorted((spec for spec in state.prospects if could_hold(state, job.terms, spec)), key=order)


def room_for_more(state: State) -> Counter[str]:
    """By type. A node that is starting up counts once, as the raise that it will turn out to answer."""
    comings = state.comings
    room = Counter({name: source.type.most for name, source in state.policy.sources.items()})
    room.subtract(each.node_type for each in comings.raises.values())
    known = {each.node_type: each.known for each in comings.raises.values()}
    for name, node in state.nodes.items():
        if name not in comings.switched_off and name in known.get(node.spec.type, (name,)):
            room[node.spec.type] -= 1
    return room


def being_raised(state: State, job: Job) -> Reason | None:
    if (asked := state.comings.raises.get(state.comings.destined.get(job.id, 0))) is None or asked.overdue:
        return None
    source, ago = state.policy.sources.get(asked.node_type), format_duration(state.now - asked.since)
    which = "Nodes" if job.terms.nodes > 1 else "A node"
    message = f"{which} of type {asked.node_type} {'were' if job.terms.nodes > 1 else 'was'} asked for {ago} ago."
    details = {"node_type": asked.node_type, "pool": source and source.pool, "since": asked.since}
    return Reason("awaiting_node", f"It waits for the cluster to grow. {message}", details)


def not_yet_raised(state: State, job: Job, present: list[Node]) -> Reason | None:
    """For a job that none of the `present` nodes is open to. None if it is for those to say why."""
    types = [spec.type for spec in fitting_types(state, job)]
    if job.live or not types or not could_ever_start(state, job.terms):
        return None
    room, setbacks = room_for_more(state), state.comings.setbacks
    if usable := next((name for name in types if room[name] > 0 and name not in setbacks), None):
        message = f"No present node can take it. One of type {usable} is raised as soon as it could start there."
        return Reason("awaiting_node", message, {"node_type": usable})
    if failed := next((name for name in types if name in setbacks), None):
        until, message = setbacks[failed]
        message = (
            f"No present node can take it. {message} Dibs asks again in {format_duration(max(0, until - state.now))}."
        )
        return Reason("raise_failed", message, {"node_type": failed, "until": until})
    if present:
        return None
    source = state.policy.sources[types[0]]
    message = f"No present node can take it, and pool {source.pool} may have at most"
    message += f" {format_count(source.type.most, 'node')} of type {types[0]}."
    if overdue := sum(each.overdue and each.node_type == types[0] for each in state.comings.raises.values()):
        message += f" That counts, for a day, {overdue} that raise_command ordered and that never came."
    return Reason("pool_full", message, {"pool": source.pool, "node_type": types[0], "most": source.type.most})
