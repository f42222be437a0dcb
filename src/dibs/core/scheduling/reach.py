"""Where a job could ever run, however busy the nodes are, and which sets of nodes could make up its gang."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from dibs.core.jobs import Job, Terms
from dibs.core.policy.model import Policy, Pool
from dibs.core.resources import NodeSpec, PoolShare
from dibs.core.state import Node, State

REQUESTS_REMEMBERED = 256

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
    key = terms.request, terms.nodes
    if key not in state.able_nodes:
        if len(state.able_nodes) >= REQUESTS_REMEMBERED:
            del state.able_nodes[next(iter(state.able_nodes))]
        able = (name for name, node in state.nodes.items() if could_hold(state, terms, node.spec))
        state.able_nodes[key] = frozenset(able)
    return state.able_nodes[key]


def could_run_on(state: State, job: Job, node: Node) -> bool:
    return bool(possible_nodes(state, job, [node]))


def possible_nodes(state: State, job: Job, nodes: Iterable[Node]) -> list[Node]:
    if frozen_on := job.frozen_on:
        return [node for node in nodes if node.spec.name == frozen_on]
    if (able := state.able_nodes.get((job.terms.request, job.terms.nodes))) is not None:
        return [node for node in nodes if node.spec.name in able]
    return [node for node in nodes if could_hold(state, job.terms, node.spec)]


def all_possible_nodes(state: State, job: Job) -> list[Node]:
    able = [job.frozen_on] if job.frozen_on else names_that_could_hold(state, job.terms)
    return [node for name, node in state.nodes.items() if name in able]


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
    return any(teams(state.policy, terms, conceivable_nodes(state, terms)))
