"""The holds on one node, each with its plan, and so what any job may take there now."""

import math
from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

from dibs.core.jobs.model import Job, Preempt
from dibs.core.nodes.model import Node
from dibs.core.resources import Amount
from dibs.core.scheduling.plans import Plan, make_plan
from dibs.core.scheduling.ranking import Key, precedence_at, standing
from dibs.core.scheduling.reach import could_run_on
from dibs.core.scheduling.room import Bound, Freed, Room
from dibs.core.scheduling.survey import Survey
from dibs.core.state.model import State

_DEADLINE = attrgetter("deadline")


def _soonest_start(state: State, gang: Job) -> float:
    """Until the last of its nodes is ready, the others are open to work that ends by then."""
    held = (state.nodes[name] for name in gang.holds or ())
    plans = (make_plan(state, node, gang, Room((Bound(node.free),))) for node in held)
    moments = sorted(plan.open_until for plan in plans if plan)
    return moments[gang.terms.nodes - 1] if len(moments) >= gang.terms.nodes else -math.inf


class Outlook:
    """True of one moment: make a new one after anything on the node changes."""

    def __init__(self, state: State, node: Node, gang_starts: dict[Job, float] | None = None) -> None:
        self._state, self.node = state, node
        gang_starts = {} if gang_starts is None else gang_starts
        self.plans: list[Plan] = []
        self.hopeless: list[Job] = []  # Holders for whom no room is left behind the holds in front.
        holders = node.holders.values()
        for job in sorted(holders, key=self._precedence) if len(holders) > 1 else holders:
            plan = self.plan_for(job) if node.is_open_to(job) and could_run_on(state, job, node) else None
            if plan is None:
                self.hopeless.append(job)
            elif job.terms.nodes > 1:
                if job not in gang_starts:
                    gang_starts[job] = _soonest_start(state, job)
                self.plans.append(plan._replace(open_until=max(plan.open_until, gang_starts[job])))
            else:
                self.plans.append(plan)

    def is_promised(self, job: Job) -> bool:
        hold = job.holds.get(self.node.spec.name) if job.holds else None
        return hold is not None and hold.promised

    def _lets_frozen_by(self, holder: Job) -> bool:
        hold = holder.holds.get(self.node.spec.name) if holder.holds else None
        return hold is not None and hold.lets_frozen_by

    def _precedence(self, holder: Job) -> Key:
        assert holder.holds is not None
        hold = holder.holds[self.node.spec.name]
        return precedence_at(self._state, holder, hold.sequence, is_promised=hold.promised)

    def plans_before(self, job: Job) -> Iterator[Plan]:
        """The plans that the job must not delay."""
        for plan in self.plans:
            if plan.job is job:
                return
            if job in plan.frozen or (job.live and self._lets_frozen_by(plan.job)):
                continue  # Or each would wait for the other.
            if self.is_promised(plan.job) or standing(self._state, plan.job) <= standing(self._state, job):
                yield plan

    def plans_in_the_way(self, job: Job) -> list[Plan]:
        """Of those, the ones that could start before the job would end if it started now."""
        left = job.time_left
        ends = math.inf if left is None else self._state.now + left
        return [plan for plan in self.plans_before(job) if ends > plan.open_until]

    def is_indifferent_to(self, job: Job) -> bool:
        """Whether every plan would stand if it started now, since it would have ended first."""
        if job.live or job.terms.time_limit is None or job.terms.preempt is not Preempt.NEVER:
            return False
        return all(self._state.now + job.terms.time_limit <= plan.start < math.inf for plan in self.plans)

    def room_now(self, job: Job) -> Amount:
        room = self.node.free
        for plan in self.plans_in_the_way(job):
            room = room.at_most(plan.spare.amount)
        own = self.plan_for(job) if self.is_promised(job) else None
        if own and own.takes and own.start <= self._state.now and not own.victims:
            room = room.at_most(own.takes)  # A promise puts it in front only for what was promised.
        return room

    def plan_for(self, job: Job) -> Plan | None:
        for plan in self.plans:
            if plan.job is job:
                return plan
        return make_plan(self._state, self.node, job, self._room_for(job))

    def plan_after(self, job: Job, departures: list[Freed]) -> Plan | None:
        """Its plan if these gave way now in any case."""
        gone = {freed.job.id for freed in departures}
        bounds = self._room_for(job).after(departures).bounds
        return make_plan(self._state, self.node, job, Room(tuple(Bound(b.amount, b.counted | gone) for b in bounds)))

    def _room_for(self, job: Job) -> Room:
        spared = [plan.spare for plan in self.plans_before(job)] if self.plans else []
        return Room((Bound(self.node.free), *spared))


class Outlooks:
    """Outlooks made when first needed, for as long as the state stands still."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.survey = Survey(state)
        self._made: dict[Node, Outlook] = {}
        self._gang_starts: dict[Job, float] = {}

    @cached_property
    def vacating(self) -> list[Job]:
        """The jobs that are leaving their nodes altogether."""
        return [job for job in self._state.live_jobs() if job.is_vacating]

    def of(self, node: Node) -> Outlook:
        if node not in self._made:
            self._made[node] = Outlook(self._state, node, self._gang_starts)
        return self._made[node]

    def is_stuck(self, holder: Job, node: Node) -> bool:
        """Its plan waits for a job that may never end."""
        if node not in self._made and all(map(_DEADLINE, node.tenants.values())) and not node.controlled:
            return False
        return any(plan.stuck for plan in self.of(node).plans if plan.job is holder)

    def discard(self, node: Node) -> None:
        self._made.pop(node, None)
