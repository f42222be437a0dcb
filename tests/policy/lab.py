"""A policy and some nodes, with no server."""

from dibs.core.admission.requests import resolve_terms
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.state.model import State
from dibs.core.text.units import GIB
from dibs.documents.jobs.spec import ChoiceDocument
from dibs.documents.policy.spec import read_policy


def node(name="a", cpu=32, memory=128, gpus=0, **more):
    return NodeSpec(name, cpu * 1000, memory * GIB, tuple(map(Gpu, range(gpus))), **more)


def state_of(text, *nodes):
    state = State(read_policy(text, "policy.yaml"))
    for spec in nodes or [node()]:
        state.set_node(spec)
    return state


def terms_for(state, user="ada", **keys):
    asked = ChoiceDocument.model_validate(keys)
    return resolve_terms(state, state.person(user), "job", asked.changes(), asked.choice())
