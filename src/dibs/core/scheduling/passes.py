"""One scheduling pass. It looks only at the heads of the lines, and only at the nodes where something changed."""

import heapq
import math

from dibs.core import lifecycle
from dibs.core.events import Decision
from dibs.core.jobs import Job
from dibs.core.scaling.draining import meet_deadlines
from dibs.core.scaling.review import review_services
from dibs.core.scheduling import budgets, holds
from dibs.core.scheduling.giving_way import make_room, make_room_under_quotas
from dibs.core.scheduling.obstacles import obstacle
from dibs.core.scheduling.outlook import Outlooks, possible_nodes
from dibs.core.scheduling.queue import shape_of
from dibs.core.scheduling.quotas import Shortage, shortages
from dibs.core.scheduling.ranking import is_overdue, overdue_at, rank
from dibs.core.state import Node, State
from dibs.core.waiting import lend_age, set_claim

_KEPT_BACK = ("quota", "over_quota", "budget_spent")


def schedule(state: State, now: float) -> list[Decision]:
    state.advance(now)
    _fire_timers(state)
    meet_deadlines(state)
    review_services(state)
    changed: dict[str, Node] = {}
    while state.changed_nodes or state.queue.unexamined or state.queue.recalled:
        changed |= state.changed_nodes
        state.changed_nodes, state.queue.recalled = {}, False
        _Walk(state, list(changed.values())).run()
        review_services(state)
    while state.spenders:
        state.next_review = min(state.next_review, budgets.next_change(state, state.spenders.pop()))
    _log_changed_reasons(state)
    return state.take_decisions()


def _fire_timers(state: State) -> None:
    while state.timers and state.timers[0][0] <= state.now:
        job = state.job(heapq.heappop(state.timers)[1])
        if job is not None:
            lifecycle.on_timer(state, job)
    if state.next_review <= state.now:
        state.next_review = math.inf
        state.spenders.update(state.ledger.users)
        state.wake_all()


def _log_changed_reasons(state: State) -> None:
    outlooks = Outlooks(state)
    for job in state.unexplained.values():
        if job.queued:
            reason = obstacle(state, job, outlooks)
            if job.reason is None or job.reason.code != reason.code:
                state.record(job, "waiting", reason, job.state)
    state.unexplained = {}


class _Walk:
    """Goes down the queue once. It stops early if it frees something, since those in front have first call on that."""

    def __init__(self, state: State, changed: list[Node]) -> None:
        self.state = state
        self.changed = changed
        self.outlooks = Outlooks(state)

    def run(self) -> None:
        state, queue = self.state, self.state.queue
        holds.drop_hopeless_holds(state, self.outlooks, self.changed)
        holds.drop_holds_of_those_kept_back(state, self.outlooks)
        heads = queue.heads() if self.changed else queue.unexamined.values()
        heap = [(rank(state, job), job) for job in heads]
        heapq.heapify(heap)
        while heap and not (state.changed_nodes or queue.recalled):
            key, job = heapq.heappop(heap)
            # Each start adds to its user's load, which can move the user's other jobs back.
            if heap and (fresh := rank(state, job)) > key and fresh > heap[0][0]:
                heapq.heappush(heap, (fresh, job))
                continue
            shape, claim = None if job.id in queue.apart else shape_of(job), job.claim
            self._consider(job)
            if (job.claim is not claim or not job.queued) and state.accounts_of(job.user).capped:
                holds.drop_holds_of_those_kept_back(state, self.outlooks)
            line = queue.lines.get(shape)
            if line and line[0] is not job and line[0].id in queue.unexamined:
                heapq.heappush(heap, (rank(state, line[0]), line[0]))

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
        elif self._find_room(job, list(state.nodes.values()) if first_look else self.changed):
            return
        state.queue.unexamined.pop(job.id, None)
        if first_look or (job.reason is not None and (job.reason.code in _KEPT_BACK) != bool(spent or short)):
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

    def _find_room(self, job: Job, among: list[Node]) -> bool:
        """Whether it has started."""
        state, outlooks = self.state, self.outlooks
        nodes = [node for node in possible_nodes(job, among) if node.is_open_to(job)]
        if self._start(job, nodes):
            return True
        if not self._is_about_to_start(job) and not make_room(state, outlooks, job, nodes):
            if job.promised and job.claim:  # The promise has come to nothing, and frozen jobs must not wait for it.
                holds.drop_holds(state, outlooks, job)
            else:
                holds.hold(state, outlooks, job, nodes)
        if job.holds or job.claim:
            holds.revise_claim(state, job, [])
        return False

    def _start(self, job: Job, nodes: list[Node]) -> bool:
        """On the fullest node that has room, which leaves the large gaps and the GPUs to those who need them."""
        need = job.need
        free_enough = [node for node in nodes if node.spec.fits(need, node.free)]
        for node in sorted(free_enough, key=lambda node: (sum(node.free.gpus), node.free.cpu)):
            room = self.outlooks.of(node).room_now(job) if node.holders else node.free
            if node.spec.fits(need, room):
                lifecycle.start(self.state, job, node, node.spec.carve(need, room))
                self.outlooks.discard(node)
                if node.holders:
                    self.state.wake(node)
                return True
        if free_enough and job.reason is not None and job.reason.code == "insufficient_resources":
            self.state.unexplained[job.id] = job
        return False

    def _is_about_to_start(self, job: Job) -> bool:
        """Whether it waits only for jobs that are already stopping."""
        plans = holds.own_plans(self.state, self.outlooks, job).values()
        return any(plan.start <= self.state.now and not plan.victims for plan in plans)
