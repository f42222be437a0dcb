"""Being out of contact with a job's node or its controller, in words."""

from dataclasses import replace

from dibs.core.jobs.model import Attempt, Wanted
from dibs.core.nodes.model import Node
from dibs.core.reasons import Reason
from dibs.core.resources import BackendName
from dibs.core.state.model import State


def is_in_contact(state: State, attempt: Attempt) -> bool:
    controller = state.nodes.get(attempt.controller)
    return state.nodes[attempt.node].reachable and (controller is None or controller.reachable)


def node_lost(node: Node) -> Reason:
    name, why = node.spec.name, f" {node.why_lost}" if node.why_lost else ""
    message = f"Dibs has lost contact with {name}.{why} Work there keeps its resources."
    return Reason("node_lost", message, {"node": name})


def out_of_contact(state: State, attempt: Attempt) -> Reason:
    reason = _what_is_lost(state, attempt)
    if attempt.wanted is not Wanted.STOP:
        return reason
    return replace(reason, message=f"{reason.message} It has been told to stop, and will when contact is back.")


def _what_is_lost(state: State, attempt: Attempt) -> Reason:
    node = state.nodes[attempt.node]
    if not node.reachable:
        return node_lost(node)
    until = "that returns" if attempt.backend is BackendName.LOCAL else "another has the control capacity to adopt it"
    message = f"Dibs has lost contact with its controller, {attempt.controller}. It keeps its resources until {until}."
    return Reason("controller_lost", message, {"controller": attempt.controller})
