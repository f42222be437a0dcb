"""What a job needs beyond room on its nodes: a pool that is under its caps, and a controller that can pay.

A holder whose room is ready reserves its part of these against those behind it, so narrow jobs cannot starve it.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from dibs.core.jobs.model import Job
from dibs.core.nodes.model import Node
from dibs.core.resources import Amount, PoolShare
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.ranking import Key, precedence_at
from dibs.core.scheduling.reach import Team, teams, usable_pools
from dibs.core.scheduling.room import Freed
from dibs.core.state.model import State


class Kind(StrEnum):
    JOBS = "max_jobs"
    SLOTS = "max_slots"
    CONTROL = "control"


Cap = tuple[Kind, str]  # Of a pool, or of a controller.
NO_CONTROLLER_OPEN: Cap = Kind.CONTROL, ""


class Full(NamedTuple):
    cap: Cap
    asked: int
    kept_for: Job | None = None  # A job in front that has some of what is left.


class Route(NamedTuple):
    """The way that a team would start, or if anything is full, the way that it waits for."""

    pools: list[PoolShare]  # For each node.
    controller: Node | None  # Of those that are execution nodes.
    draw: dict[Cap, int]
    full: list[Full]


class Reserved(NamedTuple):
    amounts: Counter[Cap]
    by: dict[Cap, Job]  # The last to reserve, which is a promised one only if they all are.


class _ControlRoom(NamedTuple):
    open_to_it: float
    unpromised: float  # Without what is promised to jobs behind it,
    unheld: float  # or even held for them.
    kept_for: Job | None

    def merit(self, cost: int) -> tuple[float, ...]:
        return self.open_to_it >= cost, self.unpromised >= cost, self.unheld


def has_caps(state: State) -> bool:
    return bool(state.controllers or state.policy.capped_pools)


def precedence(state: State, job: Job) -> Key:
    """One order for all caps, so that two holders cannot each wait for the other."""
    sequence = min((hold.sequence for hold in (job.holds or {}).values()), default=math.inf)
    return precedence_at(state, job, sequence, is_promised=job.promised)


def drawn_by(running: Job, cap: Cap) -> int:
    attempt, (kind, name) = running.attempt, cap
    assert attempt is not None
    if kind is Kind.CONTROL:
        return attempt.amount.slots if attempt.node == name else attempt.cost * (attempt.controller == name)
    return (attempt.pool == name) * (1 if kind is Kind.JOBS else running.terms.request.slots)


def limit_and_use(state: State, cap: Cap) -> tuple[int | None, int]:
    kind, name = cap
    if kind is Kind.CONTROL:
        return state.nodes[name].spec.slots, state.ledger.on_node(name).slots
    pool, used = state.policy.capped_pools[name], state.ledger.through_pool(name)
    return (pool.max_jobs, used.jobs) if kind is Kind.JOBS else (pool.max_slots, used.slots)


class Caps:
    """As one waiting job sees them, for as long as the state stands still."""

    def __init__(self, state: State, outlooks: Outlooks | None, job: Job, reserved: Reserved | None = None) -> None:
        """Without outlooks, it heeds only what is in use, and nobody's hold."""
        self._state, self._outlooks, self.job, self._reserved = state, outlooks, job, reserved

    @property
    def reserved(self) -> Reserved:
        if self._reserved is None:
            self._reserved = self._reserved_in_front()
        return self._reserved

    @cached_property
    def vacating(self) -> list[Job]:
        """The jobs whose leaving it may count on."""
        leaving = (self._outlooks or Outlooks(self._state)).vacating
        return [job for job in leaving if job.yields_to in (None, self.job.id)]

    def route(self, team: Team, leaving: Collection[Job] = ()) -> Route:
        if self.job.live:
            return Route([], None, {}, [])  # A frozen job has kept its part.
        if len(team) == 1 and not has_caps(self._state):
            return Route(team[0].spec.pools_for(self.job.terms.request)[:1], None, {}, [])
        pools, draw, full = self._pools(team, leaving)
        route = Route(pools, self._pay(team, leaving, draw, full) if self._state.controllers else None, draw, full)
        self._state.capped |= bool(full)
        return route

    def is_full_for_all_like(self, node: Node, route: Route) -> bool:
        """Whether no other execution node need be tried: controllers serve them all, and so does a job's only pool."""
        if node.spec.controls or self.job.setback:  # A node that let it down comes last, even if it is a hybrid.
            return False
        lacks_only_control = all(each.cap[0] is Kind.CONTROL for each in route.full)
        return lacks_only_control or len(self.job.terms.request.place.pools) == 1

    def route_after_stops(self, team: Team, leaving: Collection[Job] = ()) -> Route:
        route = self.route(team, leaving)
        return self.route(team, {*leaving, *self.vacating}) if route.full and self.vacating else route

    def _pools(self, team: Team, leaving: Collection[Job]) -> tuple[list[PoolShare], dict[Cap, int], list[Full]]:
        """The most preferred that has all the nodes and is not full; or else, for each node, one with no cap."""
        policy, terms = self._state.policy, self.job.terms
        each = [usable_pools(policy, terms, node.spec) for node in team]
        full: list[Full] = []
        first = None
        for share in (share for share in each[0] if all(share in shares for shares in each)):
            draw: dict[Cap, int] = {}
            if share.pool in policy.capped_pools and not terms.request.place.housekeeping:
                draw[Kind.JOBS, share.pool] = terms.nodes
                draw[Kind.SLOTS, share.pool] = terms.nodes * terms.request.slots
            short = [cap for cap, asked in draw.items() if asked and asked > self._left(cap, leaving)]
            if not short:
                return [share] * len(team), draw, []
            full += (Full(cap, draw[cap], self.reserved.by.get(cap)) for cap in short)
            first = first or ([share] * len(team), draw)
        uncapped = [[share for share in shares if share.pool not in policy.capped_pools] for shares in each]
        if all(uncapped):
            return [shares[0] for shares in uncapped], {}, []
        assert first is not None, "a team has a pool in common, or pools with no cap"
        return *first, full

    def _pay(self, team: Team, leaving: Collection[Job], draw: dict[Cap, int], full: list[Full]) -> Node | None:
        """Adds the control that it would draw, and returns the controller with the most room."""
        state, cost = self._state, 0
        for node in team:
            if not node.spec.controls:
                cost += state.policy.control.cost
                continue
            cap = Kind.CONTROL, node.spec.name
            asked = draw[cap] = node.spec.slots_for(self.job.need)
            # The node's own arithmetic has these slots already, and knows nothing of reservations.
            if asked and self.reserved.amounts[cap] and asked > self._left(cap, leaving):
                full.append(Full(cap, asked, self.reserved.by.get(cap)))
        if all(node.spec.controls for node in team):
            return None
        own = {node: draw.get((Kind.CONTROL, name), 0) for name, node in state.controllers.items()}
        able = [node for node in own if node.takes_new_work and cost + own[node] <= node.spec.slots]
        if not able:
            full.append(Full(NO_CONTROLLER_OPEN, cost))
            return None
        rooms = {node: self._room_on(node, leaving, own[node]) for node in able}
        best = max(able, key=lambda node: rooms[node].merit(cost))
        room, cap = rooms[best], (Kind.CONTROL, best.spec.name)
        if cost and cost > room.open_to_it:
            full.append(Full(cap, cost, room.kept_for))
        draw[cap] = draw.get(cap, 0) + cost
        return best

    def _left(self, cap: Cap, leaving: Collection[Job]) -> float:
        limit, in_use = limit_and_use(self._state, cap)
        if limit is None:
            return math.inf
        return limit - in_use - self.reserved.amounts[cap] + sum(drawn_by(job, cap) for job in leaving)

    def _room_on(self, controller: Node, leaving: Collection[Job], own: int) -> _ControlRoom:
        state, cap = self._state, (Kind.CONTROL, controller.spec.name)
        room = unpromised = unheld = self._left(cap, leaving)
        kept_for = self.reserved.by.get(cap)
        if controller.holders and self._outlooks is not None:
            mine, freed = precedence(state, self.job), [Freed(j, Amount(slots=drawn_by(j, cap))) for j in leaving]
            for plan in self._outlooks.of(controller).plans_in_the_way(self.job):
                spare = plan.spare.after(freed).amount.slots
                unheld = min(unheld, spare - self.reserved.amounts[cap])
                if plan.job.promised:
                    unpromised = min(unpromised, spare - self.reserved.amounts[cap])
                if spare < room and precedence(state, plan.job) < mine:
                    room, kept_for = spare, plan.job
        return _ControlRoom(room - own, unpromised - own, unheld - own, kept_for)

    def _reserved_in_front(self) -> Reserved:
        state, outlooks, reserved = self._state, self._outlooks, Reserved(Counter(), {})
        if outlooks is None:
            return reserved
        reserved.amounts.update({(Kind.CONTROL, name): slots for name, slots in state.kept_for_orphans.items()})
        others = [job for job in state.queue.holders.values() if job is not self.job and not job.live]
        mine = precedence(state, self.job) if others else ()
        for other in sorted(others, key=lambda job: precedence(state, job)):
            if precedence(state, other) >= mine:
                break
            caps = Caps(state, outlooks, other, reserved)
            find = caps.route_after_stops if other.promised else caps.route
            routes = (find(team) for team in teams(state.policy, other.terms, _ready_for(state, outlooks, other)))
            route = min(routes, key=lambda route: bool(route.full), default=None)
            if route is not None and all(each.cap != NO_CONTROLLER_OPEN for each in route.full):
                reserved.amounts.update(route.draw)
                reserved.by.update((cap, other) for cap, amount in route.draw.items() if amount)
        return reserved


def _ready_for(state: State, outlooks: Outlooks, holder: Job) -> Iterator[Node]:
    """The nodes on which it has its room, or could have it now."""
    for node in (state.nodes[name] for name in holder.holds or ()):
        if any(plan.job is holder and plan.start <= state.now for plan in outlooks.of(node).plans):
            yield node


def full_pools(state: State, job: Job, team: Team) -> set[Cap]:
    """The caps that keep it off these nodes, by what is running alone."""
    if not state.policy.capped_pools:
        return set()
    return {each.cap for each in Caps(state, None, job).route(team).full if each.cap[0] is not Kind.CONTROL}
