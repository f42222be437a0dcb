"""What a job gets where it asks for nothing."""

from dibs.core.events import Changes
from dibs.core.jobs import Terms
from dibs.core.resources import Request
from dibs.core.state import State
from dibs.core.units import MIB, WHOLE
from dibs.core.updates import changed_terms

DEFAULT_REQUEST = Request(cpu=WHOLE, memory=512 * MIB)


def resolve_terms(state: State, name: str, asked: Changes) -> Terms:
    """Defaults are cut down to a node that has the rest: nobody is refused over a figure that they did not choose."""
    usual = changed_terms(Terms(name, DEFAULT_REQUEST), asked)
    cut_down = []
    for node in state.nodes.values():
        spec = node.spec
        default = Request(min(DEFAULT_REQUEST.cpu, spec.cpu), min(DEFAULT_REQUEST.memory, spec.memory))
        terms = changed_terms(Terms(name, default), asked)
        if default.cpu and default.memory and spec.could_ever_hold(terms.request):
            if terms == usual:
                return usual
            cut_down.append(terms)
    return max(cut_down, key=lambda terms: (terms.request.memory, terms.request.cpu), default=usual)
