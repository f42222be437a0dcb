"""Searches through the nodes, made once for all the jobs that ask for the same."""

import math
from collections.abc import Hashable

from dibs.core.jobs import PRIORITY_LEVEL, Job, Preempt
from dibs.core.scheduling.ranking import might_give_way
from dibs.core.scheduling.reach import all_possible_nodes, possible_nodes
from dibs.core.state import Node, State


def _kind(job: Job) -> Hashable:
    return job.terms.request, job.terms.nodes, job.id if job.live else None


class Survey:
    """Of some nodes, or of all. It stays true while jobs start, and until anything else changes."""

    def __init__(self, state: State, among: list[Node] | None = None) -> None:
        self._state, self._among = state, among
        self._open: dict[Hashable, list[Node]] = {}
        self._with_space: dict[Hashable, list[Node]] = {}
        self._nearest: dict[Hashable, Node] = {}
        self._suspects: dict[float, set[Node]] = {}

    def open_to(self, job: Job) -> list[Node]:
        if (kind := _kind(job)) not in self._open:
            state, among = self._state, self._among
            possible = all_possible_nodes(state, job) if among is None else possible_nodes(state, job, among)
            self._open[kind] = [node for node in possible if node.is_open_to(job)]
        return self._open[kind]

    def with_space_for(self, job: Job) -> list[Node]:
        """Of those, the ones with enough that is free, held or not."""
        kind, need = _kind(job), job.need
        nodes = self._with_space[kind] if kind in self._with_space else self.open_to(job)
        self._with_space[kind] = [node for node in nodes if node.spec.fits(need, node.free)]
        return self._with_space[kind]

    def nearest_to(self, job: Job) -> Node:
        """The open node that comes closest to having space."""
        if (kind := _kind(job)) not in self._nearest:
            need = job.need
            self._nearest[kind] = min(self.open_to(job), key=lambda node: node.spec.distance(need, node.free))
        return self._nearest[kind]

    def might_make_room_for(self, job: Job) -> set[Node]:
        """On any other node, nobody gives way to it now."""
        state = self._state
        level = math.inf if state.accounts_of(job.user).guaranteed else PRIORITY_LEVEL[job.terms.priority]
        if level not in self._suspects:
            self._suspects[level] = {
                node
                for node in (state.nodes.values() if self._among is None else self._among)
                if node.spec.controls
                or node.controlled
                or any(might_give_way(state, other, level) for other in node.tenants.values())
            }
        return self._suspects[level]

    def note_start(self, job: Job, nodes: list[Node]) -> None:
        self._nearest.clear()
        for suspects in self._suspects.values() if job.terms.preempt is not Preempt.NEVER else ():
            suspects.update(nodes)
