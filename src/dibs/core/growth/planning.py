"""Which nodes are wanted. The real scheduler plays the queue on a fork that has them."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from dibs.core.explaining.forecast import fork_to_forecast
from dibs.core.growth.reasons import fitting_types, room_for_more
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.nodes.model import Node
from dibs.core.nodes.spec import NodeSpec
from dibs.core.resources import Request
from dibs.core.scheduling.caps import Caps
from dibs.core.scheduling.holds import is_kept_back
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.passes import schedule
from dibs.core.scheduling.placement import with_room
from dibs.core.scheduling.queue import shape_of
from dibs.core.scheduling.ranking import rank
from dibs.core.scheduling.reach import possible_nodes, teams
from dibs.core.state.model import State

MOST_AT_ONCE = 100  # The next plan adds more.


class Use(NamedTuple):
    """What would start on one node that is not there yet."""

    node_type: str
    number: int | None  # If it has been asked for already.
    jobs: list[JobId]
    request: Request


def plan(state: State) -> list[Use]:
    room = room_for_more(state)
    if not (state.comings.awaited or any(_types_for(state, job, room) for job in _waiting_for_room(state))):
        return []
    trial, prospects = _Trial(state), {spec.type: spec for spec in state.prospects}
    for each in state.comings.awaited:
        trial.add(prospects[each.node_type], each.number)
    schedule(trial.state, state.now)

    hopeless: set[Hashable] = set()
    while len(trial.added) < len(state.comings.awaited) + MOST_AT_ONCE:
        waiting = (job for job in _waiting_for_room(trial.state) if (shape_of(job), job.terms.nodes) not in hopeless)
        if (job := min(waiting, key=lambda job: rank(trial.state, job), default=None)) is None:
            break
        if not any(trial.starts_with_more_of(job, spec, room) for spec in _types_for(state, job, room)):
            hopeless.add((shape_of(job), job.terms.nodes))
    return [
        Use(node.spec.type, number, list(node.tenants), trial.state.ledger.on_node(node.spec.name).total)
        for node, number in trial.added.items()
        if node.tenants
    ]


def _waiting_for_room(state: State) -> Iterator[Job]:
    return (job for job in state.queue.heads() if not (job.live or job.promised or is_kept_back(state, job)))


def _types_for(state: State, job: Job, room: Counter[str]) -> list[NodeSpec]:
    return [
        spec for spec in fitting_types(state, job) if room[spec.type] > 0 and spec.type not in state.comings.setbacks
    ]


class _Trial:
    def __init__(self, state: State) -> None:
        self.state = fork_to_forecast(state)
        self.added: dict[Node, int | None] = {}
        self._names = (f"new node {number}" for number in count())  # No real one has a space in its name.

    def add(self, prospect: NodeSpec, number: int | None = None) -> Node:
        node = self.state.set_node(replace(prospect, name=next(self._names)))
        self.added[node] = number
        return node

    def starts_with_more_of(self, job: Job, prospect: NodeSpec, room: Counter[str]) -> bool:
        """Adds as few as let it start, or none."""
        new: list[Node] = []
        while len(new) < min(job.terms.nodes, room[prospect.type]):
            new.append(self.add(prospect))
            if self._could_start(job):
                schedule(self.state, self.state.now)
                room[prospect.type] -= len(new)
                return any(node.tenants for node in new)
        for node in new:
            del self.added[node]
            self.state.remove_node(node)
        return False

    def _could_start(self, job: Job) -> bool:
        state, outlooks = self.state, Outlooks(self.state)
        with_space = (
            node for node in state.nodes.values() if node.is_open_to(job) and node.spec.fits(job.need, node.free)
        )
        ready, caps = with_room(outlooks, job, possible_nodes(state, job, with_space)), Caps(state, outlooks, job)
        return any(not caps.route(team).full for team in teams(state.policy, job.terms, ready))
