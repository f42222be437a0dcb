"""What a job gets where it asks for nothing."""

from dibs.core.events import Changes
from dibs.core.jobs import Terms
from dibs.core.resources import Request
from dibs.core.state import State
from dibs.core.units import MIB, WHOLE
from dibs.core.updates import changed_terms

DEFAULT_REQUEST = Request(cpu=WHOLE, memory=512 * MIB)


def resolve_terms(state: State, name: str, asked: Changes) -> Terms:
    """A default is cut down to the largest node: nobody is refused over a figure that they did not choose."""
    specs = [node.spec for node in state.nodes.values()]
    cpu = min(DEFAULT_REQUEST.cpu, max((spec.cpu for spec in specs), default=0) or DEFAULT_REQUEST.cpu)
    memory = min(DEFAULT_REQUEST.memory, max((spec.memory for spec in specs), default=0) or DEFAULT_REQUEST.memory)
    return changed_terms(Terms(name, Request(cpu, memory)), asked)
