"""One scheduling pass. It looks only at the heads of the lines, and only at the nodes where something changed."""

import heapq
import math
from collections.abc import Hashable

from dibs.core import lifecycle
from dibs.core.events import Decision
from dibs.core.jobs import Job
from dibs.core.scheduling.obstacles import obstacle, possible_nodes
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.scheduling.plans import Plan
from dibs.core.scheduling.queue import age_order, shape_of
from dibs.core.scheduling.ranking import Key, gives_way_at, is_overdue, outranks_at_once, overdue_at, rank, standing
from dibs.core.scheduling.victims import cost_of_evicting
from dibs.core.state import Node, State
from dibs.core.waiting import drop_hold, grant_hold, lend_age


def schedule(state: State, now: float) -> list[Decision]:
    state.advance(now)
    _fire_timers(state)
    changed: dict[str, Node] = {}
    while state.changed_nodes or state.queue.unexamined:
        changed |= state.changed_nodes
        state.changed_nodes = {}
        _Walk(state, list(changed.values())).run()
    _log_changed_reasons(state)
    return state.take_decisions()


def _fire_timers(state: State) -> None:
    while state.timers and state.timers[0][0] <= state.now:
        job = state.job(heapq.heappop(state.timers)[1])
        if job is not None:
            lifecycle.on_timer(state, job)
    if state.next_overdue <= state.now:
        state.next_overdue = math.inf
        state.wake(*state.nodes.values())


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
        self._drop_hopeless_holds(self.changed)
        heads = queue.heads() if self.changed else queue.unexamined.values()
        heap = [(rank(state, job), job) for job in heads]
        heapq.heapify(heap)
        while heap and not state.changed_nodes:
            key, job = heapq.heappop(heap)
            # Each start adds to its user's load, which can move the user's other jobs back.
            if heap and (fresh := rank(state, job)) > key and fresh > heap[0][0]:
                heapq.heappush(heap, (fresh, job))
                continue
            shape = None if job.holds else shape_of(job)
            self._consider(job)
            line = queue.lines.get(shape)
            if line and line[0] is not job and line[0].id in queue.unexamined:
                heapq.heappush(heap, (rank(state, line[0]), line[0]))

    def _consider(self, job: Job) -> None:
        state = self.state
        first_look = job.id in state.queue.unexamined
        nodes = [
            node for node in possible_nodes(job, state.nodes.values() if first_look else self.changed) if node.reachable
        ]
        if self._start(job, nodes):
            return
        if not self._is_about_to_start(job) and not self._make_room(job, nodes):
            self._hold(job, nodes)
        state.queue.unexamined.pop(job.id, None)
        if first_look:
            state.unexplained[job.id] = job
        if not is_overdue(state, job):
            state.next_overdue = min(state.next_overdue, overdue_at(state, job))
        elif not state.changed_nodes:  # Otherwise its plans are out of date, and the next walk comes back to it.
            for plan in self._own_plans(job).values():
                for frozen in plan.frozen:
                    lend_age(state, job, frozen)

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

    def _own_plans(self, job: Job) -> dict[Node, Plan]:
        held = (self.state.nodes[name] for name in job.holds or ())
        return {node: plan for node in held if (plan := self.outlooks.of(node).plan_for(job))}

    def _is_about_to_start(self, job: Job) -> bool:
        """Whether it waits only for jobs that are already stopping."""
        return any(plan.start <= self.state.now and not plan.victims for plan in self._own_plans(job).values())

    def _make_room(self, job: Job, nodes: list[Node]) -> bool:
        """Tells others to give way, where that alone lets the job start."""
        state = self.state
        options = [
            (node, plan)
            for node in nodes
            if any(gives_way_at(state, tenant, job) <= state.now for tenant in node.tenants.values())
            and (plan := self.outlooks.of(node).plan_for(job))
            and plan.start <= state.now
        ]
        if not options or not all(plan.victims for _, plan in options):
            return False
        node, plan = min(options, key=lambda option: self._cost(option[1]))
        self._drop_holds(job, keeping=node)
        grant_hold(state, job, node, promised=plan.takes)
        if not all(outranks_at_once(job, victim) for victim in plan.victims):
            self._remember_who_was_passed_over(job)
        for victim in plan.victims:
            lifecycle.give_way(state, victim, job)
        return True

    def _cost(self, plan: Plan) -> Key:
        levels, losses = zip(*(cost_of_evicting(victim, self.state.now) for victim in plan.victims), strict=True)
        return max(levels), len(plan.victims), sum(losses)

    def _remember_who_was_passed_over(self, job: Job) -> None:
        """Turns go alternately by fair share and by age, so a stream of light users cannot keep one job out."""
        equals = (other for other in self.state.queue.heads() if other.terms.priority is job.terms.priority)
        oldest = min(equals, key=age_order)
        if oldest is not job and not job.passed_over:
            oldest.passed_over = True
            self.state.touch(oldest)

    def _hold(self, job: Job, nodes: list[Node]) -> None:
        """Has room gathered for the job on the node where it would start soonest."""
        state, own = self.state, self._own_plans(job)
        options = [
            (node, plan)
            for node in nodes
            if node not in own and self._may_hold(job, node) and (plan := self.outlooks.of(node).plan_for(job))
        ]
        if not options:
            return
        need = job.need
        node, plan = min(options, key=lambda option: (option[1].start, option[0].spec.distance(need, option[0].free)))
        soonest = min((plan.start for plan in own.values()), default=math.inf)
        if not own or plan.start < soonest:
            self._drop_holds(job)
            chosen = [node]
        elif soonest == math.inf and is_overdue(state, job):
            chosen = [node for node, _ in options]  # The work on its own node may never end.
        else:
            return
        for node in chosen:
            grant_hold(state, job, node)
            if any(standing(state, job) < standing(state, other) for other in node.holders.values()):
                state.wake(node)
            self.outlooks.discard(node)

    def _may_hold(self, job: Job, node: Node) -> bool:
        """One hold at a time among the jobs that compete for the same thing, so that the holder has first pick.

        A holder that may be stuck for ever does not count, or those behind it could starve over room that it spares.
        """
        state, lane, mine = self.state, _lane(job), standing(self.state, job)
        return not any(
            other is not job
            and _lane(other) == lane
            and standing(state, other) <= mine
            and possible_nodes(other, [node])
            and not self.outlooks.of(node).is_stuck(other)
            for other in state.queue.holders.values()
        )

    def _drop_holds(self, job: Job, keeping: Node | None = None) -> None:
        for node in [self.state.nodes[name] for name in job.holds or ()]:
            if node is not keeping:
                drop_hold(self.state, job, node)
                self.outlooks.discard(node)

    def _drop_hopeless_holds(self, nodes: list[Node]) -> None:
        for node in nodes:
            for job in self.outlooks.of(node).hopeless if node.holders else ():
                drop_hold(self.state, job, node)


def _lane(job: Job) -> Hashable:
    """A job that lacks a GPU may wait for days, and must not keep those that lack only CPU from holding room."""
    request = job.terms.request
    return job.frozen_on or (bool(request.gpu), request.gpu_model)
