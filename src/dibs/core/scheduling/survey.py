"""Searches through the nodes, made once for all the jobs that ask for the same."""

import heapq
import math
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter

from dibs.core.jobs.model import PRIORITY_LEVEL, Job, Preempt
from dibs.core.nodes.model import Node
from dibs.core.resources import Amount
from dibs.core.scheduling.ranking import might_give_way
from dibs.core.scheduling.reach import names_for
from dibs.core.scheduling.vacancies import Shelves, shelved
from dibs.core.state.model import State

FEW_NODES = 64  # Up to this many are looked at one by one. More are searched through the state's vacancies.

by_position = attrgetter("position")


def _kind(job: Job) -> Hashable:
    return job.terms.request, job.terms.nodes, job.id if job.live else None


class Survey:
    """Of a few nodes, or of all. It stays true while jobs start, and until anything else changes."""

    def __init__(self, state: State, among: dict[str, Node] | None = None) -> None:
        self._state, self.nodes = state, state.nodes if among is None else among
        self._is_small = len(self.nodes) <= FEW_NODES
        self._open: dict[Hashable, list[Node]] = {}
        self._nearest: dict[Hashable, Node] = {}
        self._reclaimable: dict[float, dict[Node, Amount]] = {}
        self._suspects: dict[Hashable, list[Node]] = {}

    def open_to(self, job: Job, names: frozenset[str] | None = None) -> list[Node]:
        """Of all that could hold it, or of those of them that are named."""
        names = names_for(self._state, job) if names is None else names
        key = (names, job.id) if job.attempt and job.live else names
        if (nodes := self._open.get(key)) is None:
            if len(names) < len(self.nodes):
                named = sorted((self.nodes[name] for name in names if name in self.nodes), key=by_position)
            else:
                named = [node for name, node in self.nodes.items() if name in names]
            nodes = self._open[key] = [node for node in named if node.is_open_to(job)]
        return nodes

    def any_open_to(self, job: Job) -> Iterator[Node]:
        """The same, for a caller that may need only the first."""
        return _open_among(self.nodes.values(), job, names_for(self._state, job))

    def is_open_to(self, job: Job, node: Node) -> bool:
        name = node.spec.name
        return name in self.nodes and name in names_for(self._state, job) and node.is_open_to(job)

    def shelves_for(self, job: Job, among: frozenset[str] | None = None) -> Shelves:
        """The open nodes with enough that is free, held or not."""
        names, need = names_for(self._state, job) if among is None else among, job.need
        if self._is_small or len(names) <= FEW_NODES:
            return shelved([node for node in self.open_to(job, names) if node.spec.fits(need, node.free)])
        return (
            (
                node
                for node in shelf
                if node.spec.name in names and node.is_open_to(job) and node.spec.fits(need, node.free)
            )
            for shelf in self._state.vacancies.with_enough(need)
        )

    def with_space_for(self, job: Job) -> Iterator[Node]:
        return chain.from_iterable(self.shelves_for(job))

    def has_space_for(self, job: Job) -> bool:
        need = job.need
        for node in self.open_to(job) if self._is_small else self.with_space_for(job):
            if node.spec.fits(need, node.free):
                return True
        return False

    def nearest(self, job: Job, names: frozenset[str], most: int) -> list[Node]:
        """The open nodes that come closest to having space, in no particular order."""
        if not (self._is_small or len(names) <= FEW_NODES):
            return list(islice(_open_among(self._state.vacancies.nearest_first(job.need), job, names), most))
        nodes, need = self.open_to(job, names), job.need
        if len(nodes) <= most:
            return nodes
        return heapq.nsmallest(most, nodes, key=lambda node: node.spec.distance(need, node.free))

    def nearest_to(self, job: Job) -> Node:
        """There must be an open node."""
        if (kind := _kind(job)) not in self._nearest:
            with_space = next(self.with_space_for(job), None)
            self._nearest[kind] = with_space or self.nearest(job, names_for(self._state, job), 1)[0]
        return self._nearest[kind]

    def might_make_room_for(self, job: Job) -> list[Node]:
        """On any other node, those who give way to it now would not free enough."""
        state = self._state
        if not (state.ledger.preemptible or state.controllers):
            return []
        level = math.inf if state.accounts_of(job.user).guaranteed else PRIORITY_LEVEL[job.terms.priority]
        if (key := (_kind(job), level)) not in self._suspects:
            need, names = job.need, names_for(state, job)
            roomy = {node for node, room in self._reclaimable_by(level).items() if node.spec.fits(need, room)}
            roomy.update(node for name, node in state.controllers.items() if name in self.nodes)
            self._suspects[key] = sorted(_open_among(roomy, job, names), key=by_position)
        return self._suspects[key]

    def _reclaimable_by(self, level: float) -> dict[Node, Amount]:
        """The most that could be had at once, on each node where someone might give way."""
        state = self._state
        if level not in self._reclaimable:
            found = self._reclaimable[level] = {}
            for node in (self.nodes[name] for name in self.nodes.keys() & state.ledger.preemptible.keys()):
                tenants = node.tenants.values()
                if any(might_give_way(state, job, level) for job in tenants):
                    going = (job for job in tenants if job.is_vacating or might_give_way(state, job, level))
                    found[node] = node.free.plus_all(job.attempt.amount for job in going if job.attempt)
        return self._reclaimable[level]

    def note_start(self, job: Job, nodes: list[Node]) -> None:
        self._nearest.clear()
        if job.terms.preempt is not Preempt.NEVER:
            self._suspects.clear()
            for found in self._reclaimable.values():
                found.update((node, node.spec.available) for node in nodes if node.spec.name in self.nodes)


def _open_among(nodes: Iterable[Node], job: Job, names: frozenset[str]) -> Iterator[Node]:
    return (node for node in nodes if node.spec.name in names and node.is_open_to(job))
