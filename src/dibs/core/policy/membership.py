"""Which nodes are in which pools. It follows from the policy and the nodes alone, so a restart changes nothing."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Collection
from functools import lru_cache

from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy, Pool
from dibs.core.resources import CONTROL_PLANE, DEFAULT_POOL


def pools_of(policy: Policy, nodes: Collection[NodeSpec]) -> dict[str, tuple[str, ...]]:
    """By node. Lists and labels come first, then minimum counts, then percentages."""
    pools = {name: pool for name, pool in policy.pools.items() if name != CONTROL_PLANE}
    executing = [node for node in nodes if node.executes]
    members = {name: {node.name for node in executing if _is_named(node, pool)} for name, pool in pools.items()}
    eligible = [node.name for node in executing if node.cpu]
    named = Counter(node for each in members.values() for node in each)
    filled: Counter[str] = Counter()

    def fill(size_of: Callable[[Pool], int]) -> None:
        for name in sorted(pools, key=lambda name: (len(members[name]), name)):
            if (missing := size_of(pools[name]) - len(members[name])) > 0:
                outside = sorted((filled[n], named[n], _lot(name, n), n) for n in eligible if n not in members[name])
                chosen = [each[-1] for each in outside[:missing]]
                members[name].update(chosen)
                filled.update(chosen)

    fill(lambda pool: pool.min_nodes)
    fill(lambda pool: math.ceil(pool.percent * len(eligible) / 100))

    def of(node: NodeSpec) -> tuple[str, ...]:
        own = [name for name in pools if node.name in members[name]] or [DEFAULT_POOL] * node.executes
        return *own, *[CONTROL_PLANE] * node.controls

    return {node.name: of(node) for node in nodes}


def _is_named(node: NodeSpec, pool: Pool) -> bool:
    if any(kind.name == node.node_type for kind in pool.growth.node_types):
        return True
    return node.name in pool.nodes or (bool(pool.labels) and node.has_labels(pool.labels))


@lru_cache(maxsize=1 << 16)
def _lot(pool: str, node: str) -> bytes:
    """Each pool has its own fixed order of the nodes, so that one that comes or goes moves few others."""
    return hashlib.sha256(f"{pool} {node}".encode(errors="replace")).digest()
