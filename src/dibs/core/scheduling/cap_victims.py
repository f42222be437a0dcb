"""Choosing who gives way, wherever they run, so that a job can pass a pool's cap or have a controller."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property

from dibs.core.jobs.model import Job, Preempt, Wanted
from dibs.core.scheduling.caps import Caps, Kind, drawn_by, has_caps
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.quotas import exceeds_a_quota
from dibs.core.scheduling.ranking import gives_way_at
from dibs.core.scheduling.reach import Team
from dibs.core.scheduling.victims import eviction_order
from dibs.core.state.model import State


def would_give_way(state: State, outlooks: Outlooks, running: Job, waiter: Job) -> bool:
    attempt = running.attempt
    assert attempt is not None
    node = state.nodes[attempt.node]
    if attempt.wanted is not Wanted.RUN or not node.reachable or gives_way_at(state, running, waiter) > state.now:
        return False
    if running.is_vacating:
        return False
    if exceeds_a_quota(state, running):
        return False  # It could never start again, so tightening the quota would have killed it.
    # Freezing a job puts off its end, which a hold may be counting on.
    freezes = running.terms.preempt is Preempt.FREEZE
    return not (freezes and any(running.id in plan.spare.counted for plan in outlooks.of(node).plans))


class VictimsUnderCaps:
    """Only a job that is requeued gives up its part of a cap."""

    def __init__(self, state: State, outlooks: Outlooks, caps: Caps) -> None:
        self._state, self._outlooks, self._caps = state, outlooks, caps

    @cached_property
    def _candidates(self) -> list[Job]:
        state = self._state
        tenants = (job for name in state.ledger.preemptible for job in state.nodes[name].tenants.values())
        requeued = (job for job in tenants if job.terms.preempt is Preempt.REQUEUE)
        willing = (job for job in requeued if would_give_way(state, self._outlooks, job, self._caps.job))
        return sorted(willing, key=lambda job: eviction_order(state, job, state.now))

    def beside(self, team: Team, victims: Sequence[Job]) -> list[Job] | None:
        """Who else must go. None if that would not do, or if a job in front has first call on what they free."""
        going = [job for job in victims if job.terms.preempt is Preempt.REQUEUE]
        full = self._caps.route_after_stops(team, going).full if has_caps(self._state) else []
        if not full:
            return []

        def is_enough(more: Iterable[Job]) -> bool:
            return not self._caps.route_after_stops(team, [*going, *more]).full

        if any(each.kept_for and not each.kept_for.promised for each in full):
            return None
        any_will_do = any(each.cap[0] is Kind.CONTROL for each in full)
        others = (job for job in self._candidates if job not in going)
        helpful = [job for job in others if any_will_do or any(drawn_by(job, each.cap) for each in full)]
        if not helpful or not is_enough(helpful):
            return None
        chosen = helpful[: bisect_left(range(len(helpful)), True, key=lambda count: is_enough(helpful[:count]))]
        for job in chosen[-2::-1]:
            if is_enough(other for other in chosen if other is not job):
                chosen.remove(job)
        return chosen
