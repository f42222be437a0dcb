"""Where a job could ever run, however busy the nodes are, and which sets of nodes could make up its gang."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from operator import attrgetter

from dibs.core.jobs.model import Job, Terms
from dibs.core.nodes.model import Node
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy, Pool
from dibs.core.resources import PoolShare
from dibs.core.state.model import State

REQUESTS_REMEMBERED = 8192
_BUILD = attrgetter("cpu", "memory", "gpus", "role", "backend", "lacks", "pools", "slots", "own_cost")

Team = list[Node]  # A node for each rank. A plain job's is one node.


def is_within_caps(pool: Pool, terms: Terms) -> bool:
    asked = (terms.nodes, pool.max_jobs), (terms.nodes * terms.request.slots, pool.max_slots)
    return all(most is None or amount <= most for amount, most in asked)


def usable_pools(policy: Policy, terms: Terms, spec: NodeSpec) -> list[PoolShare]:
    """A pool with a cap takes a gang whole or not at all."""
    shares, capped = spec.pools_for(terms.request), policy.capped_pools
    if not capped or terms.request.place.housekeeping:
        return shares
    return [each for each in shares if each.pool not in capped or is_within_caps(capped[each.pool], terms)]


def could_be_paid_for(state: State, terms: Terms) -> bool:
    """On execution nodes. A hybrid node that pays for a gang may have to run one of its ranks too."""
    cost = state.policy.control.cost * terms.nodes
    if terms.nodes == 1 or not state.controllers:
        return cost <= state.most_control
    specs = (node.spec for node in state.controllers.values())
    return any(cost + terms.request.slots * spec.executes <= spec.slots for spec in specs)


def could_hold(state: State, terms: Terms, spec: NodeSpec) -> bool:
    return (
        spec.could_ever_hold(terms.request)
        and (spec.controls or could_be_paid_for(state, terms))
        and (not state.policy.capped_pools or bool(usable_pools(state.policy, terms, spec)))
    )


def names_that_could_hold(state: State, terms: Terms) -> frozenset[str]:
    key, known = (terms.request, terms.nodes), state.able_nodes.by_request
    names = known.get(key)
    if names is None:
        if len(known) >= REQUESTS_REMEMBERED:
            known.clear()
            state.able_nodes.unions.clear()
        names = known[key] = _find_names(state, terms)
    return names


def _find_names(state: State, terms: Terms) -> frozenset[str]:
    """Requests that fit the same nodes share one set, which saves memory and makes comparing them instant."""
    place, unions = terms.request.place, state.able_nodes.unions
    if place.node or place.node_type or place.labels:
        names = frozenset(name for name, node in state.nodes.items() if could_hold(state, terms, node.spec))
        return unions.setdefault((names,), names)
    parts = tuple(names for spec, names in nodes_alike(state) if could_hold(state, terms, spec))
    if parts not in unions:
        unions[parts] = frozenset().union(*parts)
    return unions[parts]


def nodes_alike(state: State) -> list[tuple[NodeSpec, frozenset[str]]]:
    """One node of each kind that differs in more than names and labels, with the names of all of that kind."""
    if state.able_nodes.alike is None:
        kinds: dict[Hashable, list[NodeSpec]] = defaultdict(list)
        for node in state.nodes.values():
            kinds[_BUILD(node.spec)].append(node.spec)
        state.able_nodes.alike = [(specs[0], frozenset(spec.name for spec in specs)) for specs in kinds.values()]
    return state.able_nodes.alike


def names_for(state: State, job: Job) -> frozenset[str]:
    frozen_on = job.attempt and job.frozen_on
    return frozenset((frozen_on,)) if frozen_on else names_that_could_hold(state, job.terms)


def could_run_on(state: State, job: Job, node: Node) -> bool:
    return node.spec.name in names_for(state, job)


def possible_nodes(state: State, job: Job, nodes: Iterable[Node]) -> list[Node]:
    able = names_for(state, job)
    return [node for node in nodes if node.spec.name in able]


def all_possible_nodes(state: State, job: Job) -> list[Node]:
    return possible_nodes(state, job, state.nodes.values())


def crews(policy: Policy, terms: Terms, nodes: Iterable[Node]) -> list[list[Node]]:
    """Nodes that could work together, in the order given: those of each pool, then those of all pools with no cap."""
    found: dict[tuple[float, str, str], list[Node]] = defaultdict(list)
    for node in nodes:
        shares = usable_pools(policy, terms, node.spec)
        for share in shares:
            found[share.level, share.pool, node.spec.backend].append(node)
        if any(share.pool not in policy.capped_pools for share in shares):
            found[math.inf, "", node.spec.backend].append(node)
    return [found[key] for key in sorted(found)]


def teams(policy: Policy, terms: Terms, nodes: Iterable[Node]) -> Iterator[Team]:
    """Out of possible nodes, given best first."""
    if terms.nodes == 1:
        return ([node] for node in nodes)
    return (team for crew in crews(policy, terms, nodes) for team in _teams_in(crew, terms.nodes))


def _teams_in(crew: list[Node], ranks: int) -> Iterator[Team]:
    """A hybrid node may be able to pay for the gang only if it runs no rank itself."""
    if len(crew) < ranks:
        return
    yield crew[:ranks]
    executing = [node for node in crew if not node.spec.controls][:ranks]
    if len(executing) == ranks and executing != crew[:ranks]:
        yield executing


def conceivable_nodes(state: State, terms: Terms) -> Iterator[Node]:
    """Those that could hold a rank, and as many such as could be raised for it."""
    yield from (node for node in state.nodes.values() if could_hold(state, terms, node.spec))
    for spec in (spec for spec in state.prospects if could_hold(state, terms, spec)):
        present = sum(node.spec.type == spec.type for node in state.nodes.values())
        yield from (Node(spec) for _ in range(min(terms.nodes, state.policy.sources[spec.type].type.most - present)))


def could_ever_start(state: State, terms: Terms) -> bool:
    if terms.nodes == 1 and names_that_could_hold(state, terms):
        return True
    return any(teams(state.policy, terms, conceivable_nodes(state, terms)))
