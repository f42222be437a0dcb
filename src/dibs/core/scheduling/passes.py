"""One scheduling pass. It looks only at the heads of the lines, and only at the nodes where something changed."""

import heapq
import math

from dibs.core.events import Decision
from dibs.core.explaining.shared_reasons import log_changed_reasons
from dibs.core.jobs import lifecycle
from dibs.core.jobs.model import Job
from dibs.core.jobs.reports import let_gone_nodes_go
from dibs.core.jobs.waiting import lend_age, set_claim
from dibs.core.nodes.control import adopt_orphans
from dibs.core.nodes.draining import meet_deadlines
from dibs.core.nodes.model import Node
from dibs.core.scheduling import budgets, holds
from dibs.core.scheduling.caps import Caps, has_caps
from dibs.core.scheduling.giving_way import make_room, make_room_under_quotas
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.placement import start_on, ways_to_start
from dibs.core.scheduling.quotas import Shortage, shortages
from dibs.core.scheduling.ranking import is_overdue, overdue_at
from dibs.core.scheduling.reach import teams
from dibs.core.scheduling.sifting import CAPPED, KEPT_BACK, Sieve
from dibs.core.scheduling.survey import FEW_NODES, Survey
from dibs.core.scheduling.turns import Turns
from dibs.core.services.review import review_services
from dibs.core.state.model import State


def schedule(state: State, now: float) -> list[Decision]:
    state.advance(now)
    adopt_orphans(state)
    if state.leaving:
        let_gone_nodes_go(state)
    _fire_timers(state)
    meet_deadlines(state)
    review_services(state)
    changed: dict[str, Node] = {}
    while state.changed_nodes or state.queue.unexamined or state.queue.recalled:
        _spread_changes(state)
        changed |= state.changed_nodes
        state.changed_nodes, state.queue.recalled, state.obstacles = {}, False, {}
        if state.queue.tasks_of:
            _Walk(state, changed).run()
        review_services(state)
    while state.spenders:
        state.next_review = min(state.next_review, budgets.next_change(state, state.spenders.pop()))
    _drop_stale_timers(state)
    log_changed_reasons(state)
    return state.take_decisions()


def _spread_changes(state: State) -> None:
    """A cap ties all nodes together, and a gang ties those that it holds."""
    if state.capped and state.changed_nodes:
        state.capped = False
        state.wake_all()
    for gang in state.queue.holders.values():
        if gang.terms.nodes > 1 and not state.changed_nodes.keys().isdisjoint(gang.holds or ()):
            state.wake(*(state.nodes[name] for name in gang.holds or ()))


def _fire_timers(state: State) -> None:
    while state.timers and state.timers[0][0] <= state.now:
        job = state.job(heapq.heappop(state.timers)[1])
        if job is not None:
            lifecycle.on_timer(state, job)
    if state.next_review <= state.now:
        state.next_review = math.inf
        state.spenders.update(state.ledger.users)
        state.wake_all()


def _drop_stale_timers(state: State) -> None:
    """Most jobs end long before their time limit, which is then no reason to wake."""
    timers = state.timers
    while timers and ((job := state.job(timers[0][1])) is None or job.finished is not None):
        heapq.heappop(timers)


class _Walk:
    """Goes down the queue once. It stops early if it frees something, since those in front have first call on that."""

    def __init__(self, state: State, changed: dict[str, Node]) -> None:
        self.state = state
        self.changed = changed
        self.outlooks = Outlooks(state)
        self.everywhere = self.where_changed = self.outlooks.survey
        if len(changed) <= FEW_NODES and len(changed) < len(state.nodes):
            self.where_changed = Survey(state, changed)

    def run(self) -> None:
        state, queue = self.state, self.state.queue
        if queue.holders:
            holds.drop_hopeless_holds(state, self.outlooks, self.changed)
            holds.drop_holds_of_those_kept_back(state, self.outlooks)
        if state.changed_nodes or queue.recalled:
            return
        sieve = Sieve(state, self.outlooks, self.where_changed)
        turns = Turns(state, sieve.heads() if self.changed else queue.unexamined.values())
        for job in turns:
            if sieve.has_lost_its_chance(job):
                continue
            line, claim, granted = queue.line_of(job), job.claim, state.holds_granted
            self._consider(job)
            if not job.queued or state.holds_granted != granted:
                sieve.note_something_taken()
            if (job.claim is not claim or not job.queued) and state.accounts_of(job.user).capped:
                holds.drop_holds_of_those_kept_back(state, self.outlooks)
            if state.changed_nodes or queue.recalled:
                return
            if line and line[0] is not job and line[0].id in queue.unexamined:
                turns.add(line[0])

    def _consider(self, job: Job) -> None:
        state = self.state
        first_look = job.id in state.queue.unexamined
        spent, short = budgets.spent_budget(state, job), shortages(state, job)
        if spent:
            set_claim(state, job, ())
            state.queue.set_aside(job, spent.account.key)
            state.next_review = min(state.next_review, spent.renewed)
        elif short:
            self._wait_for_quota(job, short)
        elif self._find_room(job, self.everywhere if first_look or job.terms.nodes > 1 else self.where_changed):
            return
        state.queue.unexamined.pop(job.id, None)
        if first_look or (job.reason is not None and (job.reason.code in KEPT_BACK) != bool(spent or short)):
            state.unexplained[job.id] = job
        if not is_overdue(state, job):
            state.next_review = min(state.next_review, overdue_at(state, job))
        elif not state.changed_nodes:  # Otherwise its plans are out of date, and the next walk comes back to it.
            for plan in holds.own_plans(state, self.outlooks, job).values():
                for frozen in plan.frozen:
                    lend_age(state, job, frozen)

    def _wait_for_quota(self, job: Job, short: list[Shortage]) -> None:
        state = self.state
        if all(shortage.waiting_helps for shortage in short):
            if not job.promised:
                make_room_under_quotas(state, self.outlooks, job, short)
            holds.revise_claim(state, job, short)
        else:
            holds.drop_holds(state, self.outlooks, job)
            set_claim(state, job, ())
        for shortage in short:
            state.queue.set_aside(job, shortage.account.key)

    def _find_room(self, job: Job, survey: Survey) -> bool:
        """Whether it has started."""
        state, outlooks = self.state, self.outlooks
        caps, capped_on = Caps(state, outlooks, job), set[Node]()
        for team, route in ways_to_start(state, outlooks, caps, survey):
            if not route.full:
                start_on(state, outlooks, job, team, route)
                self.everywhere.note_start(job, team)
                self.where_changed.note_start(job, team)
                return True
            capped_on.update(team)
        self._note_what_stopped_it(job, survey, bool(capped_on))

        if not self._is_about_to_start(caps) and not make_room(state, outlooks, caps, survey, capped_on):
            if job.promised and (job.claim or job.terms.nodes > 1 or holds.is_capped(state, caps)):
                holds.drop_holds(state, outlooks, job)  # The promise has come to nothing, and must block nobody.
            else:
                holds.hold(state, outlooks, job, survey)
        if job.holds and has_caps(state):
            holds.revise_who_may_pass(state, outlooks, job)
        if job.holds or job.claim:
            holds.revise_claim(state, job, [])
        return False

    def _note_what_stopped_it(self, job: Job, survey: Survey, capped: bool) -> None:
        state, code = self.state, job.reason and job.reason.code
        for node in state.controllers.values():
            short = node.spec.slots_for(job.need) > node.free.slots
            if (short or node.holders) and survey.is_open_to(job, node):
                state.capped |= len(node.controlled) > len(node.tenants)  # Slots can come back from anywhere.
                capped |= short
        is_now_held_back = code == "insufficient_resources" and survey.has_space_for(job)
        if is_now_held_back or (code and capped != (code in CAPPED)):
            state.unexplained[job.id] = job

    def _is_about_to_start(self, caps: Caps) -> bool:
        """Whether it waits only for jobs that are already stopping."""
        if not caps.job.holds:
            return False
        state, plans = self.state, holds.own_plans(self.state, self.outlooks, caps.job)
        ready = [node for node, plan in plans.items() if plan.start <= state.now and not plan.victims]
        return bool(ready) and any(
            not caps.route_after_stops(team).full for team in teams(state.policy, caps.job.terms, ready)
        )
