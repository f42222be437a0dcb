"""Offering back the nodes that have stood empty. The drain comes first, so nothing can start on one as it goes."""

from collections import Counter
from collections.abc import Iterator

from dibs.core.growth.model import giving_back, is_given_back
from dibs.core.growth.setbacks import take_back
from dibs.core.nodes.model import Node
from dibs.core.policy.growth import Source
from dibs.core.state.model import State


def follow_those_given_back(state: State) -> None:
    """A machine that was only switched off comes back under its old name."""
    switched_off = state.comings.switched_off
    switched_off.intersection_update(state.nodes)
    for node in _given_back(state):
        if not node.reachable:
            switched_off.add(node.spec.name)
        elif node.spec.name in switched_off or state.now >= _gone_by(state, node):
            take_back(state, node)


def give_back_the_idle(state: State) -> None:
    comings, in_service = state.comings, [node for node in state.nodes.values() if node.reachable and not node.drain]
    typed = [(node, source) for node in in_service if (source := _source_of(state, node))]
    growing = {each.node_type for each in comings.awaited}  # Those that came first may be waiting for the rest.
    empty = [(node, source) for node, source in typed if _is_empty(node) and node.spec.type not in growing]
    comings.empty_since = {node.spec.name: comings.empty_since.get(node.spec.name, state.now) for node, _ in empty}
    left = Counter(source.type for _, source in typed)
    for node, source in empty:
        if (
            state.now >= comings.empty_since[node.spec.name] + source.growth.idle_timeout
            and left[source.type] > source.type.keep
        ):
            left[source.type] -= 1
            state.set_drain(node, giving_back(state.now))


def _is_empty(node: Node) -> bool:
    return not (node.tenants or node.holders or any(node.spec.others.total[:3]))


def deadlines(state: State) -> Iterator[float]:
    yield from (_gone_by(state, node) for node in _given_back(state) if node.reachable)
    for name, since in state.comings.empty_since.items():
        if (source := _source_of(state, state.nodes[name])) and since + source.growth.idle_timeout > state.now:
            yield since + source.growth.idle_timeout


def _source_of(state: State, node: Node) -> Source | None:
    """Only where Dibs itself gives nodes back."""
    source = state.policy.sources.get(node.spec.node_type or "")
    return source if source and source.growth.release_command and not node.spec.controls else None


def _given_back(state: State) -> list[Node]:
    return [state.nodes[name] for name, drain in state.drains.items() if is_given_back(drain) and name in state.nodes]


def _gone_by(state: State, node: Node) -> float:
    source = _source_of(state, node)
    return node.drain.since + source.growth.raise_within if source and node.drain else state.now
