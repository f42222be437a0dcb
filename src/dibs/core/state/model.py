"""The working copy: unfinished jobs, the nodes, and the books that are kept about them."""

import heapq
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from dibs.core.accounting.accounts import Accounts, accounts_for
from dibs.core.accounting.ledger import Ledger
from dibs.core.accounting.metering import Meter
from dibs.core.events import Decision, Order, TimelineEvent
from dibs.core.growth.model import Comings
from dibs.core.growth.prospects import prospects_of
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import FINISHED, LEGAL_MOVES, Job, JobState, Submission
from dibs.core.nodes.model import AbleNodes, Drain, Node
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.membership import pools_of
from dibs.core.policy.model import Policy
from dibs.core.policy.people import Person
from dibs.core.reasons import Reason
from dibs.core.resources import Request
from dibs.core.scheduling.fairness import LOOK_AHEAD, Usage, dominant_share
from dibs.core.scheduling.queue import Queue, Shape
from dibs.core.scheduling.vacancies import Vacancies
from dibs.core.services.model import Service
from dibs.core.state.unsaved import Unsaved


def gang_of(state: "State", job: Job) -> list[Job]:
    """All its ranks in order, or none if it is no gang. They finish together, so a live rank's are all in memory."""
    if job.terms.nodes == 1:
        return []
    return [rank for _, rank in sorted(state.submissions[job.id.number].jobs.items())]


def _offered(spec: NodeSpec) -> Request:
    return spec.capacity.total if spec.executes else Request(0, 0)


class State:
    def __init__(self, policy: Policy, now: float = 0) -> None:
        self.policy = policy
        self.now = now
        self.nodes: dict[str, Node] = {}
        self.controllers: dict[str, Node] = {}  # The control and hybrid nodes.
        self.leaving: dict[str, Node] = {}  # Gone, and kept until the last job that they run or control is settled.
        self.most_control = math.inf  # The slots of the largest controller.
        self.kept_for_orphans: dict[str, int] = {}  # By controller: slots that a gang needs, to be adopted.
        self.capacity = Request(0, 0)  # Of the nodes that execute jobs.
        self.submissions: dict[int, Submission] = {}
        self.dependents: dict[JobId, dict[int, Submission]] = {}
        self.jobs_left: dict[str, int] = {}  # By user: how many more jobs they may have, at the least.
        self.services: dict[int, Service] = {}  # A stopped one leaves with its last replica.
        self.drains: dict[str, Drain] = {}
        self.comings = Comings()
        self._prospects: list[NodeSpec] | None = None
        self.ledger = Ledger()
        self.usage: dict[str, Usage] = {}  # By account: every user, and each group that has a share.
        self.loads: dict[str, float] = {}  # Worked out when first needed, and true of this moment only.
        self.meter = Meter()
        self.outside_groups: dict[str, frozenset[str]] = {}
        self.queue = Queue()
        self.left_out: list[list[Job]] | None = None  # Of a fork that has only the front: the rest of each line.
        self.holds_granted = 0  # And claims.
        self.accounts: dict[str, Accounts] = {}  # These two are worked out when first needed.
        self.covered: dict[str, set[JobId]] = {}
        self.able_nodes = AbleNodes()  # A fork shares it, so it is replaced and never emptied.
        self.vacancies = Vacancies()

        self.changed_nodes: dict[str, Node] = {}  # Where something happened that may let a waiting job in.
        self.capped = False  # A pool's cap or control has kept a job back, so a change anywhere may let it in.
        self.unexplained: dict[JobId, Job] = {}  # Queued jobs whose timeline may need a new reason.
        self.obstacles: dict[Shape, Reason] = {}  # Of the lines, since the last walk down the queue.
        self.logs_waits = True  # Not where nobody reads the timelines.
        self.spenders: set[str] = set()  # Users whose budgets may now run out at another time.
        self.next_review = math.inf  # When a job next becomes overdue, or a budget runs out or starts afresh.
        self.unreviewed: dict[int, Service] = {}  # Services in which something has happened.
        self.next_service_review = math.inf
        self.yielded_to: dict[JobId, set[int]] = {}  # By waiting job: the services that have a replica yielding to it.
        self.timers: list[tuple[float, JobId]] = []
        self.timers_kept = 0  # When the stale ones were last cleared out.
        self.unsaved = Unsaved()
        self.decisions: list[Decision] = []

    def advance(self, now: float) -> None:
        if now > self.now:
            self.now, self.loads = now, {}

    def person(self, user: str) -> Person:
        return self.policy.person(user, self.outside_groups.get(user, ()))

    def accounts_of(self, user: str) -> Accounts:
        if user not in self.accounts:
            self.accounts[user] = accounts_for(self.policy, self.person(user))
        return self.accounts[user]

    def specs(self) -> Iterator[NodeSpec]:
        """Of the nodes that execute jobs, and of those that could be raised."""
        return (spec for spec in self.all_specs() if spec.executes)

    def all_specs(self) -> list[NodeSpec]:
        return [*(node.spec for node in self.nodes.values()), *self.prospects]

    @property
    def prospects(self) -> list[NodeSpec]:
        """A node of each node type, as it would be."""
        if self._prospects is None:
            specs = [node.spec for node in self.nodes.values()] if self.policy.sources else []
            self._prospects = prospects_of(self.policy, specs, self.comings.as_found)
        return self._prospects

    def job(self, job_id: JobId) -> Job | None:
        submission = self.submissions.get(job_id.number)
        return None if submission is None else submission.jobs.get(job_id.task)

    def jobs(self) -> Iterator[Job]:
        for submission in self.submissions.values():
            yield from submission.jobs.values()

    def live_jobs(self) -> Iterator[Job]:
        return (job for node in self.nodes.values() for job in node.tenants.values())

    def job_during(self, attempt: AttemptId) -> Job | None:
        """None once that attempt is over."""
        job = self.job(attempt.job)
        return job if job and job.live and job.live.number == attempt.attempt else None

    def set_node(self, spec: NodeSpec) -> Node:
        self.set_nodes([spec])
        return self.nodes[spec.name]

    def set_nodes(self, specs: Collection[NodeSpec]) -> None:
        control, regrouped, self._prospects = self.policy.control, False, None
        for spec in specs:
            node = self.nodes.get(spec.name) or self._add_node(spec.name)
            old = node.spec
            self._change_capacity(_offered(old), _offered(spec))
            regrouped |= (old.role, old.labels, old.type, not old.cpu) != (
                spec.role,
                spec.labels,
                spec.type,
                not spec.cpu,
            )
            slots, cost = control.slots(spec.cpu, spec.memory), control.cost * spec.controls
            node.spec = replace(spec, pools=old.pools, slots=slots, own_cost=cost)
            if replace(old, others=spec.others, most_jobs=spec.most_jobs, closed=spec.closed) != node.spec:
                self.able_nodes = AbleNodes()
            node.drain = self.drains.get(spec.name)
            if (old.role, old.slots) != (spec.role, slots) and (old.controls or spec.controls):
                self._find_controllers()
            self.recount(node)
            self.wake(node)
        if not self.policy.has_filled_pools:
            self._regroup([self.nodes[spec.name] for spec in specs])
        elif regrouped or len(specs) == len(self.nodes):
            self._regroup(self.nodes.values())

    def _add_node(self, name: str) -> Node:
        position = next(reversed(self.nodes.values())).position + 1 if self.nodes else 0
        return self.nodes.setdefault(name, Node(NodeSpec(name, 0, 0), position=position))

    def remove_node(self, node: Node) -> None:
        """For one that runs, controls and holds nothing."""
        self.vacancies.forget(node)
        self._change_capacity(_offered(node.spec), Request(0, 0))
        for index in self.nodes, self.leaving, self.changed_nodes:
            index.pop(node.spec.name, None)
        self._regroup(self.nodes.values() if self.policy.has_filled_pools else ())
        self._find_controllers()

    def _find_controllers(self) -> None:
        self.able_nodes = AbleNodes()
        self.controllers = {name: node for name, node in sorted(self.nodes.items()) if node.spec.controls}
        self.most_control = max((node.spec.slots for node in self.controllers.values()), default=math.inf)
        self.wake_all()

    def _change_capacity(self, old: Request, new: Request) -> None:
        if old != new:
            self.settle_usage(self.usage)
            totals = zip(self.capacity[:3], old[:3], new[:3], strict=True)
            cpu, memory, gpu = (total - was + now for total, was, now in totals)
            self.capacity = Request(cpu, memory, gpu)

    def _regroup(self, nodes: Collection[Node]) -> None:
        for name, pools in pools_of(self.policy, [node.spec for node in nodes]).items():
            node = self.nodes[name]
            if node.spec.pools != pools:
                node.spec, self.able_nodes = replace(node.spec, pools=pools), AbleNodes()
                self.wake(node)

    def set_drain(self, node: Node, drain: Drain | None) -> None:
        node.drain, name = drain, node.spec.name
        self.drains.pop(name, None)
        if drain is not None:
            self.drains[name] = drain
        self.unsaved.drains.add(name)

    def service_of(self, job: Job) -> Service | None:
        """A fork has replicas and no services: there, they are neither added nor removed."""
        return None if job.replica is None else self.services.get(job.replica.service)

    def review_service_of(self, job: Job) -> None:
        if service := self.service_of(job):
            self.unreviewed[service.id] = service

    def review_those_yielding_to(self, waiter: Job) -> None:
        for service_id in self.yielded_to.pop(waiter.id, ()):
            if service_id in self.services:
                self.unreviewed[service_id] = self.services[service_id]

    def review_at(self, when: float, service: Service) -> None:
        service.due = min(service.due, when)
        self.next_service_review = min(self.next_service_review, when)

    def wake(self, *nodes: Node) -> None:
        for node in nodes:
            self.changed_nodes[node.spec.name] = node

    def wake_all(self) -> None:
        self.changed_nodes |= self.nodes

    def wake_at(self, when: float, job: Job) -> None:
        """A timer only asks for a fresh look at the job, so one that has gone stale does no harm."""
        heapq.heappush(self.timers, (when, job.id))

    @property
    def next_wake(self) -> float:
        """When the next pass is due if nothing else happens."""
        reviews = self.next_review, self.next_service_review, self.comings.due
        return min(self.timers[0][0] if self.timers else math.inf, *reviews)

    @property
    def is_settled(self) -> bool:
        """A pass would do nothing, so no job in a line can start before something changes."""
        return not (self.changed_nodes or self.queue.unexamined or self.queue.recalled) and self.next_wake > self.now

    def recount(self, node: Node) -> None:
        node.free = node.spec.available - self.ledger.on_node(node.spec.name)
        self.vacancies.moved.add(node)

    def _usage_now(self, account: str, share: float) -> Usage:
        usage = self.usage.get(account)
        return usage.brought_to(self.now, share, self.policy.scheduling.half_life) if usage else Usage(0, self.now)

    def settle_usage(self, accounts: Iterable[str]) -> None:
        """Due before any change to their share of the cluster."""
        for account in accounts:
            usage = self.usage.get(account)
            if usage is None or usage.at != self.now:
                share = dominant_share(self.ledger.of_account(account), self.capacity)
                self.usage[account] = self._usage_now(account, share)
                self.unsaved.accounts.add(account)
            self.loads.pop(account, None)

    def load_of(self, account: str) -> float:
        """The fair order serves the lowest first."""
        if (load := self.loads.get(account)) is None:
            share = dominant_share(self.ledger.of_account(account), self.capacity)
            load = self.loads[account] = self._usage_now(account, share).value + share * LOOK_AHEAD
        return load

    def touch(self, job: Job) -> None:
        self.unsaved.jobs[job.id] = job

    def touch_leases(self, job: Job) -> None:
        self.unsaved.leases[job.id] = job

    def touch_service(self, service: Service) -> None:
        self.unsaved.services[service.id] = service

    def record(self, job: Job, kind: str, reason: Reason, moves_to: JobState | None = None) -> None:
        """Adds an event to the job's timeline. Every change of state comes through here."""
        if moves_to is not None and moves_to is not job.state:
            assert moves_to in LEGAL_MOVES[job.state], f"job {job.id} cannot go from {job.state} to {moves_to}"
            counts = self.submissions[job.id.number].counts
            counts[job.state] -= 1
            counts[moves_to] += 1
            job.state = moves_to
            if service := self.service_of(job):
                self.unreviewed[service.id] = service
                if moves_to in FINISHED:
                    del service.replicas[job.id]
                    self.touch_service(service)
        if moves_to is not None:
            job.reason = reason
        self.touch(job)
        self.decisions.append(TimelineEvent(job.id, self.now, kind, job.state, reason))

    def order_for(self, job: Job) -> Order:
        attempt = job.live
        assert attempt is not None
        grace = 0 if attempt.kill_at is None else max(0, attempt.kill_at - self.now)
        return Order(attempt.controller, job.id, attempt.number, attempt.wanted, grace, attempt.backend)

    def take_decisions(self) -> list[Decision]:
        decisions, self.decisions = self.decisions, []
        return decisions
