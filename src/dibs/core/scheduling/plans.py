"""How a blocked job will come to fit on a node, and what others may use meanwhile without delaying it."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple

from dibs.core.jobs.model import Job, Preempt, Wanted
from dibs.core.nodes.model import Node
from dibs.core.nodes.spec import NodeSpec
from dibs.core.resources import Amount, Request, on_devices
from dibs.core.scheduling.ranking import gives_way_at
from dibs.core.scheduling.room import Bound, Freed, Room
from dibs.core.scheduling.victims import choose_victims, freed_by_giving_way
from dibs.core.state.model import State


class Plan(NamedTuple):
    job: Job
    start: float  # Infinite when it waits for work that has no time limit.
    open_until: float  # Work that ends by then cannot delay it.
    spare: Bound  # Nor can work that fits in here, however long it runs.
    takes: Amount | None = None  # Known if `start` is.
    victims: tuple[Job, ...] = ()  # Who must give way at `start`.
    frozen: tuple[Job, ...] = ()  # It cannot start until some of these have carried on and ended.
    stuck: bool = False  # It waits for one particular job, which may never end.


@dataclass(slots=True)
class Tenant:
    """A live job, as one waiter sees it."""

    job: Job
    charge: Amount
    ends: float
    gives_way: float

    @property
    def on_ending(self) -> Freed:
        return Freed(self.job, self.charge)

    @property
    def on_giving_way(self) -> Freed:
        return self.on_ending if self.job.terms.preempt is Preempt.REQUEUE else freed_by_giving_way(self.job)


_ENDS, _GIVES_WAY = attrgetter("ends"), attrgetter("gives_way")


class _Moment(NamedTuple):
    at: float
    room: Amount
    victims: tuple[Job, ...] = ()


def make_plan(state: State, node: Node, job: Job, room: Room) -> Plan | None:
    """None if the job would not fit in `room` even after everyone who will ever leave has left."""
    need, spec = job.need, node.spec
    tenants = _tenants(state, node, job, room)
    if len(node.controlled) > len(node.tenants) and room.amount.slots < spec.slots_for(need):
        tenants += _controlled_elsewhere(state, node, job)
    is_plain = (
        len(room.bounds) == 1 and not room.counted and min(map(_GIVES_WAY, tenants), default=math.inf) == math.inf
    )
    moment = (_after_enough_ends if is_plain else _first_moment_with_room)(state, spec, need, room, tenants)
    if moment is None:
        return _open_ended_plan(spec, job, room, tenants)

    start, then, victims = moment
    gone = [tenant.job.id for tenant in tenants if tenant.ends <= start]
    hold = job.holds and job.holds.get(spec.name)
    sparing = Amount(gpus=on_devices(hold.devices, -1)) if hold and hold.devices else node.free
    takes = spec.carve(need, then, sparing=sparing)
    spare = Bound(then - takes, room.counted.union(gone, [victim.id for victim in victims]))
    return Plan(job, start, start, spare, takes, victims)


def _first_moment_with_room(
    state: State, spec: NodeSpec, need: Request, room: Room, tenants: list[Tenant]
) -> _Moment | None:
    def room_at(moment: float) -> Room:
        return room.after(tenant.on_ending for tenant in tenants if tenant.ends <= moment)

    def candidates_at(moment: float) -> list[Freed]:
        return [tenant.on_giving_way for tenant in tenants if tenant.gives_way <= moment < tenant.ends]

    def fits_at(moment: float) -> bool:
        return spec.fits(need, room_at(moment).after(candidates_at(moment)).amount)

    moments = sorted({state.now, *(t.ends for t in tenants), *(t.gives_way for t in tenants)} - {math.inf})
    first = bisect_left(moments, True, key=fits_at)
    if first == len(moments):
        return None
    start = moments[first]
    victims = choose_victims(state, spec, need, room_at(start), candidates_at(start), start)
    return _Moment(start, room_at(start).after(victims).amount, tuple(freed.job for freed in victims))


def _after_enough_ends(
    state: State, spec: NodeSpec, need: Request, room: Room, tenants: list[Tenant]
) -> _Moment | None:
    """The same in one sweep, for the common case: no hold in front, and nobody who gives way."""
    start, then = state.now, room.amount
    for tenant in sorted(tenants, key=_ENDS):
        if tenant.ends > start:
            if tenant.ends == math.inf or spec.fits(need, then):
                break
            start = tenant.ends
        then += tenant.charge
    return _Moment(start, then) if spec.fits(need, then) else None


def no_sooner_than(node: Node, need: Request) -> float:
    """No plan on this node starts before then. It is far cheaper than a plan."""
    leaving = []
    for job in node.tenants.values():
        assert job.attempt is not None
        may_go_now = job.terms.preempt is not Preempt.NEVER or job.is_vacating
        leaving.append((-math.inf if may_go_now else job.deadline or math.inf, job.attempt.amount))
    leaving.sort(key=itemgetter(0), reverse=True)
    moment, cpu, memory = -math.inf, node.free.cpu, node.free.memory
    gpu = sum(share for share in node.free.gpus if share > 0)
    while leaving and (need.cpu > cpu or (need.memory and need.memory > memory) or need.gpu > gpu):
        moment, amount = leaving.pop()
        cpu, memory, gpu = cpu + amount.cpu, memory + amount.memory, gpu + sum(amount.gpus)
    return moment


def _tenants(state: State, node: Node, waiter: Job, room: Room) -> list[Tenant]:
    tenants, counted = [], room.counted
    for job in node.tenants.values():
        attempt = job.attempt
        assert attempt is not None
        if attempt.wanted is Wanted.RUN and job.terms.preempt is Preempt.NEVER and not (job.replica or job.paused):
            tenants.append(Tenant(job, attempt.amount, job.deadline or math.inf, math.inf))
            continue
        ends = gives_way = math.inf
        if job.yields_to not in (None, waiter.id):
            # It stays if that job gets by without it, so nobody else may count on it.
            tenants.append(Tenant(job, attempt.charge, job.deadline or math.inf, math.inf))
            continue
        if job.is_vacating:
            ends = state.now
        elif job.paused or job is waiter:
            continue  # Nothing that the scheduler does will make it leave.
        elif attempt.wanted is Wanted.RUN:
            ends = job.deadline or math.inf
            # Freezing a job puts off its end, which a hold in front may be counting on.
            if job.terms.preempt is Preempt.REQUEUE or job.id not in counted:
                gives_way = gives_way_at(state, job, waiter)
        tenants.append(Tenant(job, attempt.charge, ends, gives_way))
    return tenants


def _controlled_elsewhere(state: State, node: Node, waiter: Job) -> Iterator[Tenant]:
    """Jobs that run on other nodes keep only slots here, frozen or not."""
    for job in node.controlled.values():
        attempt = job.attempt
        assert attempt is not None
        if job.id in node.tenants or (job.paused and not job.is_vacating):
            continue
        leaves = job.is_vacating and job.yields_to in (None, waiter.id)
        may_go = job.terms.preempt is Preempt.REQUEUE and attempt.wanted is Wanted.RUN and not job.is_vacating
        ends = state.now if leaves else job.deadline or math.inf
        yield Tenant(job, Amount(slots=attempt.cost), ends, gives_way_at(state, job, waiter) if may_go else math.inf)


def _open_ended_plan(node: NodeSpec, job: Job, room: Room, tenants: list[Tenant]) -> Plan | None:
    """Nobody knows who will leave first, so only what comes back in every case is counted on."""
    need = job.need
    emptied = room.after(tenant.on_ending for tenant in tenants)
    if not node.fits(need, emptied.amount):
        return None
    most = emptied.amount  # Most tenants are ruled out by this alone, without the sums for each bound.
    suspects = [t for t in tenants if not node.fits(need, most - t.charge)]
    in_the_way = [t for t in suspects if not node.fits(need, emptied.without(t.on_ending).amount)]

    def gives_enough_way(tenant: Tenant) -> bool:
        if tenant.gives_way == math.inf:
            return False
        return node.fits(need, emptied.without(tenant.on_ending).after([tenant.on_giving_way]).amount)

    certain = room.after(t.on_giving_way if gives_enough_way(t) else t.on_ending for t in in_the_way).amount
    counted = room.counted | {tenant.job.id for tenant in in_the_way}
    if missing := node.shortfall(need, certain).gpu:
        devices = node.devices_for(need)
        rivals = [t for t in tenants if t.job.id not in counted and any(map(t.charge.on_device, devices))]
        counted |= {tenant.job.id for tenant in rivals}
        off_limits = tuple(share if index in devices else 0 for index, share in enumerate(certain.gpus))
        spare = (
            certain
            + _freed_with_gpus(rivals, missing)
            - Amount(need.cpu, need.memory, off_limits, need.seats, node.slots_for(need))
        )
    else:
        spare = certain - node.carve(need, certain, sparing=room.amount)

    known = (min(tenant.ends, tenant.gives_way) for tenant in in_the_way)
    open_until = max((moment for moment in known if moment < math.inf), default=-math.inf)
    frozen = _frozen_in_the_way(node, need, room, tenants)
    stuck = any(tenant.ends == math.inf for tenant in in_the_way if not gives_enough_way(tenant))
    return Plan(job, math.inf, open_until, Bound(spare, counted), frozen=frozen, stuck=stuck)


def _freed_with_gpus(rivals: list[Tenant], missing: int) -> Amount:
    """The CPU and memory that must come back along with the missing GPUs, whichever rivals return those."""
    if not rivals:
        return Amount()
    fewest = -(-missing // max(sum(tenant.charge.gpus) for tenant in rivals))
    return Amount(
        sum(sorted(tenant.charge.cpu for tenant in rivals)[:fewest]),
        sum(sorted(tenant.charge.memory for tenant in rivals)[:fewest]),
        seats=sum(sorted(tenant.charge.seats for tenant in rivals)[:fewest]),
        slots=sum(sorted(tenant.charge.slots for tenant in rivals)[:fewest]),
    )


def _frozen_in_the_way(node: NodeSpec, need: Request, room: Room, tenants: list[Tenant]) -> tuple[Job, ...]:
    """The frozen jobs that keep some of what would still be short after everyone else had left."""
    frozen = [tenant for tenant in tenants if tenant.job.frozen_on]
    if not frozen:
        return ()
    rest = room.after(t.on_ending for t in tenants if not t.job.frozen_on).amount
    short, crowded = node.shortfall(need, rest), node.seats_short(need, rest)
    devices = node.devices_for(need) if short.gpu else []

    def keeps_some(charge: Amount) -> bool:
        in_the_way = (charge.memory and (short.memory or crowded)) or (charge.slots and short.slots)
        return bool(in_the_way) or any(map(charge.on_device, devices))

    return tuple(tenant.job for tenant in frozen if keeps_some(tenant.charge))
