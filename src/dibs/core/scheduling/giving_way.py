"""Having running jobs give way, for room on a node, a quota or a cap. Nobody does unless the waiter can then start."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from dibs.core.accounting.ledger import Tally
from dibs.core.jobs import lifecycle
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, Preempt, QuotaKey
from dibs.core.jobs.waiting import grant_hold
from dibs.core.nodes.model import Node
from dibs.core.scheduling.cap_victims import VictimsUnderCaps, would_give_way
from dibs.core.scheduling.caps import Caps
from dibs.core.scheduling.holds import drop_holds, is_kept_back
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.plans import Plan
from dibs.core.scheduling.queue import age_order
from dibs.core.scheduling.quotas import Shortage, missing_after_stops
from dibs.core.scheduling.ranking import Key, gives_way_at, outranks_at_once
from dibs.core.scheduling.reach import teams
from dibs.core.scheduling.survey import Survey, by_position
from dibs.core.scheduling.victims import cost_of_evicting, eviction_order, freed_by_giving_way
from dibs.core.state.model import State


class _Option(NamedTuple):
    plans: dict[Node, Plan]  # One for each rank.
    victims: tuple[Job, ...]  # Everyone who would give way.


def make_room(state: State, outlooks: Outlooks, caps: Caps, survey: Survey, capped_on: set[Node]) -> bool:
    """`capped_on` are the nodes where it has its room already."""
    job = caps.job
    suspects = survey.might_make_room_for(job)
    if not (suspects or capped_on):
        return False

    def has_someone_to_go(others: dict[JobId, Job]) -> bool:
        return any(gives_way_at(state, other, job) <= state.now for other in others.values())

    def is_worth_a_plan(node: Node) -> bool:
        may_lack_control = node.controlled and (node.holders or node.spec.slots_for(job.need) > node.free.slots)
        return has_someone_to_go(node.controlled | node.tenants if may_lack_control else node.tenants)

    hopeful = sorted(capped_on.union(filter(is_worth_a_plan, suspects)), key=by_position)
    if not hopeful:
        return False
    plans = {
        node: outlooks.of(node).plan_for(job) for node in (survey.open_to(job) if job.terms.nodes > 1 else hopeful)
    }
    options = list(_options(state, outlooks, caps, plans))
    return all(option.victims for option in options) and _take_cheapest(state, outlooks, job, options)


def make_room_under_quotas(state: State, outlooks: Outlooks, job: Job, short: list[Shortage]) -> bool:
    if not all(other.promised for shortage in short for other in shortage.claimants):
        return False
    charged = {other for key in {shortage.account.key for shortage in short} for other in state.ledger.jobs_in(key)}
    candidates = [other for other in charged if would_give_way(state, outlooks, other, job)]
    if not candidates:
        return False
    missing = {shortage.key: amount for shortage in short if (amount := missing_after_stops(state, shortage)) > 0}
    if not missing or _enough_of(state, candidates, missing) is None:
        return False

    order = {other: eviction_order(state, other, state.now) for other in candidates}
    nodes = outlooks.survey.open_to(job)
    caps, options = Caps(state, outlooks, job), list[_Option]()
    for among in [nodes] if job.terms.nodes > 1 else ([node] for node in nodes):
        # One that is on the node makes room there as well.
        candidates.sort(
            key=lambda other: (order[other][0], all(other.id not in n.tenants for n in among), order[other])
        )
        victims = _enough_of(state, candidates, missing) or []
        options += _options(state, outlooks, caps, _plans_after(outlooks, job, among, victims), victims)
    return _take_cheapest(state, outlooks, job, options)


def _plans_after(
    outlooks: Outlooks, job: Job, nodes: Iterable[Node], victims: Sequence[Job]
) -> dict[Node, Plan | None]:
    return {
        node: outlooks.of(node).plan_after(job, [freed_by_giving_way(v) for v in victims if v.id in node.tenants])
        for node in nodes
    }


def _options(
    state: State, outlooks: Outlooks, caps: Caps, plans: Mapping[Node, Plan | None], going: Sequence[Job] = ()
) -> Iterator[_Option]:
    """The ways to start it now, given that those in `going` give way in any case."""
    job = caps.job
    now = {node: plan for node, plan in plans.items() if plan and plan.start <= state.now}
    cheapest_first = sorted(now, key=lambda node: _cost(state, now[node].victims)) if job.terms.nodes > 1 else now
    under_caps = VictimsUnderCaps(state, outlooks, caps)
    for team in teams(state.policy, job.terms, cheapest_first):
        victims = tuple(dict.fromkeys((*going, *(victim for node in team for victim in now[node].victims))))
        if (more := under_caps.beside(team, victims)) is not None:
            yield _Option({node: now[node] for node in team}, (*victims, *more))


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
    plans, victims = min(options, key=lambda option: _cost(state, option.victims))
    drop_holds(state, outlooks, job, keeping=plans)
    for node, plan in plans.items():
        grant_hold(state, job, node, promised=plan.takes)
        state.wake(node)
    if not all(outranks_at_once(state, job, victim) for victim in victims):
        _remember_who_was_passed_over(state, job)
    lifecycle.give_way(state, victims, job)
    return True


def _cost(state: State, victims: tuple[Job, ...]) -> Key:
    if not victims:
        return ()
    levels, losses = zip(*(cost_of_evicting(state, victim, state.now) for victim in victims), strict=True)
    return max(levels), len(victims), sum(losses)


def _remember_who_was_passed_over(state: State, job: Job) -> None:
    """Turns go alternately by fair share and by age, so a stream of light users cannot keep one job out."""
    equals = (other for other in state.queue.heads() if other.terms.priority is job.terms.priority)
    oldest = min((other for other in equals if other is job or not is_kept_back(state, other)), key=age_order)
    if oldest is not job and not job.passed_over:
        oldest.passed_over = True
        state.touch(oldest)
