"""When a node does not come, or does not go."""

from dibs.core.growth.model import RaiseFailed, RaiseSetback, ReleaseFailed, is_given_back
from dibs.core.nodes.model import Node
from dibs.core.state.model import State
from dibs.core.text.units import MINUTE

PASSED_OVER_FOR = 5 * MINUTE


def handle_setback(state: State, event: RaiseFailed | ReleaseFailed) -> None:
    if isinstance(event, RaiseFailed):
        give_up(state, event.number, event.why)
    elif event.node in state.nodes and is_given_back(state.nodes[event.node].drain):
        take_back(state, state.nodes[event.node])


def give_up(state: State, number: int, why: str) -> None:
    if asked := state.comings.raises.pop(number, None):
        state.comings.setbacks[asked.node_type] = RaiseSetback(state.now + PASSED_OVER_FOR, why)
        state.unsaved.raises = True


def take_back(state: State, node: Node) -> None:
    state.set_drain(node, None)
    state.comings.switched_off.discard(node.spec.name)
    state.comings.empty_since.pop(node.spec.name, None)
    state.wake_all()
