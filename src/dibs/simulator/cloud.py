"""Where a simulated site's new nodes come from, and go back to."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from dibs.core.events import NodeGone, NodeSeen
from dibs.core.growth.model import is_given_back
from dibs.core.policy.model import Policy
from dibs.core.resources import Request
from dibs.core.state.model import State


def with_nodes_given_back(policy: Policy) -> Policy:
    """There is no autoscaler to remove empty nodes, so Dibs gives them back as if each pool had a command for it."""
    pools = {
        name: replace(pool, growth=replace(pool.growth, release_command=("release",)))
        if pool.growth.node_types
        else pool
        for name, pool in policy.pools.items()
    }
    return replace(policy, pools=pools)


class Cloud:
    def __init__(self, state: State, raise_takes: float) -> None:
        self._state, self._raise_takes = state, raise_takes
        self._made: Counter[str] = Counter()
        self._capacities = [(0.0, state.capacity)]  # From each moment on.

    @property
    def next_moment(self) -> float:
        drains, awaited = self._state.drains, self._state.comings.awaited
        if drains and any(map(is_given_back, drains.values())):
            return self._state.now
        return min(each.since for each in awaited) + self._raise_takes if awaited else math.inf

    def offered(self, first: float, last: float) -> Iterator[tuple[float, float, Request]]:
        """What all the nodes came to, from when to when, between two moments."""
        ends = [*(moment for moment, _ in self._capacities[1:]), last]
        for (start, capacity), end in zip(self._capacities, ends, strict=True):
            if max(start, first) < min(end, last):
                yield max(start, first), min(end, last), capacity

    def reports(self) -> Iterator[NodeSeen | NodeGone]:
        """Each must be sent before the next is taken."""
        state = self._state
        yield from [NodeGone(name) for name, drain in state.drains.items() if is_given_back(drain)]
        for asked in state.comings.awaited:
            if asked.since + self._raise_takes <= state.now:
                self._made[asked.node_type] += 1
                prospect = next(spec for spec in state.prospects if spec.type == asked.node_type)
                yield NodeSeen(replace(prospect, name=f"{asked.node_type}-{self._made[asked.node_type]}"))
        if state.capacity != self._capacities[-1][1]:
            self._capacities.append((state.now, state.capacity))
