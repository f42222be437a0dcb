"""Having running jobs give way, for room on a node or under a quota. Nobody does unless the waiter can then start."""

from dibs.core import lifecycle
from dibs.core.jobs import Job, Preempt, QuotaKey, Wanted
from dibs.core.ledger import Tally
from dibs.core.scheduling.holds import drop_holds, is_kept_back
from dibs.core.scheduling.outlook import Outlooks, possible_nodes
from dibs.core.scheduling.plans import Plan
from dibs.core.scheduling.queue import age_order
from dibs.core.scheduling.quotas import Shortage, exceeds_a_quota, missing_after_stops
from dibs.core.scheduling.ranking import Key, gives_way_at, outranks_at_once
from dibs.core.scheduling.victims import cost_of_evicting, eviction_order, freed_by_giving_way
from dibs.core.state import Node, State
from dibs.core.waiting import grant_hold

_Option = tuple[Node, Plan, tuple[Job, ...]]  # With everyone who would give way.


def make_room(state: State, outlooks: Outlooks, job: Job, nodes: list[Node]) -> bool:
    options = [
        (node, plan, plan.victims)
        for node in nodes
        if any(gives_way_at(state, tenant, job) <= state.now for tenant in node.tenants.values())
        and (plan := outlooks.of(node).plan_for(job))
        and plan.start <= state.now
    ]
    return all(victims for _, _, victims in options) and _take_cheapest(state, outlooks, job, options)


def make_room_under_quotas(state: State, outlooks: Outlooks, job: Job, short: list[Shortage]) -> bool:
    if not all(other.promised for shortage in short for other in shortage.claimants):
        return False
    charged = {other for key in {shortage.account.key for shortage in short} for other in state.ledger.jobs_in(key)}
    candidates = [other for other in charged if _would_give_way(state, outlooks, other, job)]
    if not candidates:
        return False
    missing = {shortage.key: amount for shortage in short if (amount := missing_after_stops(state, shortage)) > 0}
    if not missing or _enough_of(state, candidates, missing) is None:
        return False

    order = {other: eviction_order(state, other, state.now) for other in candidates}
    options: list[_Option] = []
    for node in (node for node in possible_nodes(job, state.nodes.values()) if node.is_open_to(job)):
        # One that is on the node makes room there as well.
        candidates.sort(key=lambda other: (order[other][0], other.id not in node.tenants, order[other]))
        victims = _enough_of(state, candidates, missing) or []
        here = [freed_by_giving_way(other) for other in victims if other.id in node.tenants]
        if (plan := outlooks.of(node).plan_after(job, here)) and plan.start <= state.now:
            options.append((node, plan, (*victims, *plan.victims)))
    return _take_cheapest(state, outlooks, job, options)


def _would_give_way(state: State, outlooks: Outlooks, running: Job, waiter: Job) -> bool:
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


def _enough_of(state: State, candidates: list[Job], missing: dict[QuotaKey, int]) -> list[Job] | None:
    """The first that together free what is missing, less any that later ones make needless."""

    def helps(job: Job, quota: QuotaKey) -> int:
        account, resource = quota
        tally = state.ledger.of_job(job)
        freed = Tally(tally.cpu) if job.terms.preempt is Preempt.FREEZE else tally
        return freed.of(resource) if account in state.accounts_of(job.user).keys else 0

    chosen, left = [], dict(missing)
    for job in candidates:
        if any(amount > 0 and helps(job, quota) for quota, amount in left.items()):
            chosen.append(job)
            left = {quota: amount - helps(job, quota) for quota, amount in left.items()}
    if max(left.values()) > 0:
        return None
    for job in chosen[::-1]:
        without = {quota: amount + helps(job, quota) for quota, amount in left.items()}
        if max(without.values()) <= 0:
            chosen.remove(job)
            left = without
    return chosen


def _take_cheapest(state: State, outlooks: Outlooks, job: Job, options: list[_Option]) -> bool:
    if not options:
        return False
    node, plan, victims = min(options, key=lambda option: _cost(state, option[2]))
    drop_holds(state, outlooks, job, keeping=node)
    grant_hold(state, job, node, promised=plan.takes)
    state.wake(node)
    if not all(outranks_at_once(state, job, victim) for victim in victims):
        _remember_who_was_passed_over(state, job)
    lifecycle.give_way(state, victims, job)
    return True


def _cost(state: State, victims: tuple[Job, ...]) -> Key:
    levels, losses = zip(*(cost_of_evicting(state, victim, state.now) for victim in victims), strict=True)
    return max(levels), len(victims), sum(losses)


def _remember_who_was_passed_over(state: State, job: Job) -> None:
    """Turns go alternately by fair share and by age, so a stream of light users cannot keep one job out."""
    equals = (other for other in state.queue.heads() if other.terms.priority is job.terms.priority)
    oldest = min((other for other in equals if other is job or not is_kept_back(state, other)), key=age_order)
    if oldest is not job and not job.passed_over:
        oldest.passed_over = True
        state.touch(oldest)
