"""Where a simulated site's new nodes come from, and go back to."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from dibs.core.events import NodeGone, NodeSeen
from dibs.core.growth.model import is_given_back
from dibs.core.policy.model import Policy
from dibs.core.state import State


def with_nodes_given_back(policy: Policy) -> Policy:
    """There is no autoscaler to remove empty nodes, so Dibs gives them back as if each pool had a command for it."""
    pools = {
        name: replace(pool, growth=replace(pool.growth, release_command=("release",)))
        if pool.growth.instance_types
        else pool
        for name, pool in policy.pools.items()
    }
    return replace(policy, pools=pools)


class Cloud:
    def __init__(self, state: State, raise_takes: float) -> None:
        self._state, self._raise_takes = state, raise_takes
        self._made: Counter[str] = Counter()
        self._cpus = [(0.0, state.capacity.cpu)]  # From each moment on.

    @property
    def next_moment(self) -> float:
        if any(map(is_given_back, self._state.drains.values())):
            return self._state.now
        return min((each.since + self._raise_takes for each in self._state.comings.awaited), default=math.inf)

    def cpu_time(self, first: float, last: float) -> float:
        """Of all the nodes that there were between two moments."""
        spans = zip(self._cpus, [*(moment for moment, _ in self._cpus[1:]), last], strict=True)
        return sum(cpu * max(0, min(end, last) - max(start, first)) for (start, cpu), end in spans)

    def reports(self) -> Iterator[NodeSeen | NodeGone]:
        """Each must be sent before the next is taken."""
        state = self._state
        yield from [NodeGone(name) for name, drain in state.drains.items() if is_given_back(drain)]
        for asked in state.comings.awaited:
            if asked.since + self._raise_takes <= state.now:
                self._made[asked.node_type] += 1
                prospect = next(spec for spec in state.prospects if spec.type == asked.node_type)
                yield NodeSeen(replace(prospect, name=f"{asked.node_type}-{self._made[asked.node_type]}"))
        if state.capacity.cpu != self._cpus[-1][1]:
            self._cpus.append((state.now, state.capacity.cpu))
