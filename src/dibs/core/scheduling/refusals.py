"""Why a job could never start, however long it waited."""

from dataclasses import replace

from dibs.core.admission.features import lacked_by
from dibs.core.jobs.model import Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.reasons import Reason, Refusal, listing, suggestion_among
from dibs.core.resources import ANYWHERE, RESOURCES, Amount, PoolShare, Request, on_devices
from dibs.core.scheduling.reach import conceivable_nodes, could_ever_start, could_hold, crews, usable_pools
from dibs.core.state.model import State
from dibs.core.text.units import WHOLE, format_count


def check_could_fit(state: State, terms: Terms) -> None:
    if not could_ever_start(state, terms):
        reason = why_never(state, terms)
        raise Refusal(reason.code, reason.message, **reason.details)


def why_never(state: State, terms: Terms) -> Reason:
    request, specs = terms.request, state.all_specs()
    if any(could_hold(state, terms, spec) for spec in specs):
        return _too_few_nodes(state, terms)
    if large_enough := [spec for spec in specs if spec.could_ever_hold(request)]:
        in_a_pool = any(usable_pools(state.policy, terms, spec) for spec in large_enough)
        return _too_dear(state, terms) if in_a_pool else _over_a_cap(state, terms, large_enough[0])
    plain = request._replace(place=request.place._replace(needs=frozenset()))
    placed = [spec for spec in specs if spec.cpu and spec.shares_for(request.place)]
    lacking = [spec for spec in placed if spec.could_ever_hold(plain)] or placed
    if lacking and all(spec.lacks & request.place.needs for spec in lacking):
        return _lacked_by_each(lacking, terms)
    return _too_large(specs, request)


def _lacked_by_each(specs: list[NodeSpec], terms: Terms) -> Reason:
    """The back end that comes nearest first."""
    by_backend: dict[str, Reason] = {}
    for spec in sorted(specs, key=lambda spec: len(spec.lacks & terms.request.place.needs)):
        if spec.backend not in by_backend:
            by_backend[spec.backend] = lacked_by(spec, terms)
    reasons = list(by_backend.values())
    return replace(reasons[0], message=" ".join(reason.message for reason in reasons))


def _too_few_nodes(state: State, terms: Terms) -> Reason:
    nodes = list(conceivable_nodes(state, terms))
    most = max(map(len, crews(state.policy, terms, nodes)))
    message = f"It needs {terms.nodes} nodes at once, and {len(nodes)} could ever hold a rank of "
    message += f"{terms.request.describe()}."
    if most < len(nodes):
        message += f" A gang keeps to one back end, and to one pool if that has a cap, which leaves {most}."
    details = {"setting": "nodes", "nodes": terms.nodes, "most_nodes": most}
    return Reason("too_large", f"{message} Ask for fewer with --nodes.", details)


def _too_dear(state: State, terms: Terms) -> Reason:
    largest = max((node.spec for node in state.controllers.values()), key=lambda spec: spec.slots)
    cost = state.policy.control.cost * terms.nodes + (terms.request.slots if terms.nodes > 1 else 0) * largest.executes
    message = (
        f"No controller could ever pay for it: it needs {format_count(cost, 'slot')} of control capacity, and the "
        f"largest, {largest.name}, has {largest.slots}. An administrator can change the policy's control settings."
    )
    return Reason("too_large", message, {"controller": largest.name, "cost": cost, "slots": largest.slots})


def _over_a_cap(state: State, terms: Terms, spec: NodeSpec) -> Reason:
    name = spec.pools_for(terms.request)[0].pool
    pool = state.policy.pools[name]
    if pool.max_jobs is not None and terms.nodes > pool.max_jobs:
        cap, most, asked = "max_jobs", pool.max_jobs, format_count(terms.nodes, "job")
    else:
        cap, most, asked = "max_slots", pool.max_slots or 0, format_count(terms.nodes * terms.request.slots, "slot")
    message = f"It counts as {asked}, and the {cap} of pool {name} is {most}. Ask for less, or name another pool."
    return Reason("too_large", message, {"pool": name, "rule": f"{cap} of pool {name}", "most": most})


def _too_large(specs: list[NodeSpec], request: Request) -> Reason:
    """Names the largest job that the closest node could hold."""
    candidates = [spec for spec in specs if spec.executes or request.place.housekeeping]
    if not candidates:
        return Reason("too_large", "There is no node to run it on.")
    allowances = {spec: allowed for spec in candidates if (allowed := spec.allowance(request.place))}
    types = sorted({spec.type for spec in candidates})
    if (wanted := request.place.node_type) and wanted not in types:
        return Reason(
            "too_large", f"There is no node that is of type {wanted}. {suggestion_among(wanted, types, 'types')}"
        )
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
    if over := [name for name in RESOURCES if getattr(request, name) > getattr(largest, name)]:
        details["resource"] = over[0]
    if best.slots_for(request) > best.slots and not any(best.shortfall(unplaced, room_on(best))[:3]):
        paid = f", with {best.own_cost} for control" if best.own_cost else ""
        message = f"No node can ever hold it: it needs {format_count(best.slots_for(request), 'slot')}{paid}, and "
        most = max(spec.slots for spec in allowances if not any(spec.shortfall(unplaced, room_on(spec))[:3]))
        fix = "Ask for fewer with --slots." if request.slots else "An administrator can change control.cost."
        return Reason("too_large", f"{message}the most that one has is {most}. {fix}", {"slots": most})
    if allowances[best] != best.capacity.total:
        pool, part, whole, _ = best.widest_share(request.place) or PoolShare("")
        details["rule"] = rule = f"max_node_share of pool {pool}"
        message = f"No job may have {request.describe()}: the {rule} is {part / whole:.3g}. "
    else:
        which = (
            f" that {request.place.describe()}"
            if len(allowances) < len(candidates) and request.place.describe()
            else ""
        )
        message = f"No node{which} can ever hold {request.describe()}. "
    message += f"The largest job that fits {best.name} has "
    message += f"{largest.describe()}{' and no such GPU' if request.gpu and not largest.gpu else ''}."
    models = sorted({gpu.model for spec in allowances for gpu in spec.gpus if gpu.model})
    if request.gpu_model and models and not largest.gpu:
        message += f" The GPU models here are {listing(models)}."
    return Reason("too_large", message, details)
