"""The random events, with services, leases and drains among them.

`python -m tests.core.random_services FIRST [LAST]` plays a range of seeds, or prints the timeline of one.
"""

import math
import random

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import Cancel, NodeSeen, Order, PolicyChanged, TimelineEvent
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import FINISHED, Preempt, Wanted
from dibs.core.nodes.draining import awaited
from dibs.core.playback import Script
from dibs.core.policy.model import Listen
from dibs.core.reasons import Refusal
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services import events, leases
from dibs.core.services.model import Autoscale, Revision, Settings, TieBreak
from dibs.core.services.operating import plan_scale
from dibs.core.services.replicas import Check
from dibs.core.services.review import review
from dibs.documents.services.views import service_view
from tests.core.cluster import node, policy
from tests.core.invariants import facts
from tests.core.random_events import Storm, main
from tests.core.random_policies import USERS

EVENTS = 120
DEADLINES = [None] * 6 + [0, 15]
AUTOSCALES = [None] * 5 + [Autoscale(0, 4, 2, None, 20), Autoscale(1, 3, 1, 0.6, 10)]


class ServiceStorm(Storm):
    module = "tests.core.random_services"

    def __init__(self, seed):
        super().__init__(seed)
        self.held = {}  # When each lease that was granted may expire, at the soonest.
        self.licences = {}  # From when someone has allowed a service's tasks to be interrupted, and for what.
        self.calm_from = math.inf  # Revisions from this number on never crash.

    def script_for(self, job):
        if job.replica is None:
            return super().script_for(job)
        dice = random.Random(f"{self.seed} {job.id}")
        lives = [math.inf] if job.id.number >= self.calm_from else [1, 40, *[math.inf] * 6]
        return Script(dice.choice(lives), 1, dice.choice([0, 3, math.inf]))

    def some_declaration(self):
        pick, state, number = self.random.choice, self.state, self.rows.next_number
        old = pick([*state.services.values(), *[None] * (len(state.services) < 3)])
        service, owner = (old.id, old.owner) if old else (number, pick(USERS))
        preempt = Preempt.NEVER if pick(self.preempts) is Preempt.NEVER else Preempt.REQUEUE
        asked = {"cpu": 500} | self.some_changes(pick([1, 2])) | {"preempt": preempt}
        terms = resolve_terms(state, state.person(owner), "pool", asked)
        revision = Revision(number, terms, pick([None, None, Check(2, 5)]), pick([None] * 5 + [Listen.SOCKET]))
        revision = old.revision if old and not old.stopped and self.random.random() < 0.3 else revision
        settings = Settings(pick(list(TieBreak)), pick(AUTOSCALES), pick([None] * 5 + [30]))
        after = tuple(job for job, _ in self.some_dependencies()) if self.random.random() < 0.3 else ()
        count = pick([None, 1, 2, 3, 5])
        return events.Declare(service, owner, "pool", "ada", revision, settings, count, pick(DEADLINES), after)

    def some_event(self):
        pick, state = self.random.choice, self.state
        if self.random.random() < 0.25:
            return super().some_event()
        if not state.services:
            return self.some_declaration()
        service = pick(list(state.services.values()))
        job = pick(list(service.replicas.values()) or [None])
        replica = job.id if job else JobId(999, 0)
        attempt = AttemptId(replica, job.attempt.number if job and job.attempt else 1)
        live = [AttemptId(job.id, job.live.number) for job in state.jobs() if job.live]
        held, name = pick([*self.held, (attempt, "x")]), pick(list(state.nodes))
        makers = [
            (4, self.some_declaration),
            (14, lambda: events.TakeLease(attempt, pick("xxy"), pick([10, 500, 500]))),
            (5, lambda: events.EndLease(*held)),
            (2, lambda: events.RenewLease(*held, pick([False, True]))),
            (6, lambda: events.Scale(service.id, "ada", pick(range(6)), pick([(), (), (replica,)]), pick(DEADLINES))),
            (0.6, lambda: events.StopService(service.id, "ada", pick(DEADLINES))),
            (1, lambda: events.PushDemand(service.id, pick([0, 1, 5, 50]))),
            (2, lambda: events.MarkReplica(service.id, replica, "ada", pick([None, True, False]), pick([None, -1, 3]))),
            (1, lambda: events.Retire(attempt)),
            (1, lambda: events.SidecarEnded(attempt, "Its side-car ended.")),
            (2, lambda: events.Observed(live, live[: pick([0, 0, 2])])),
            (4, lambda: events.Checked(attempt, pick([None, "no answer"]))),
            (1, lambda: events.DrainNode(name, "ada", pick([None, None, 0, 15]))),
            (2, lambda: events.ResumeNode(name)),
        ]
        weights, makers = zip(*makers, strict=True)
        return self.random.choices(makers, weights)[0]()

    def play(self):
        for _ in range(EVENTS):
            self.wait(self.random.choice([0, 0, 1, 5, 20]))
            self.check_a_second_review_changes_nothing()
            self.check_nothing_was_missed()
            if self.random.random() < 0.05:
                self.check_an_answer()
                self.check_all_can_be_put_in_words()
            if self.random.random() < 0.2:
                assert facts(self.rows.restored(like=self.state)) == facts(self.state), "a restart would lose something"
            if self.random.random() < 0.03:
                self.restart()
            for _ in range(self.random.choice([1, 1, 1, 3])):
                self.throw_one()
        self.check_everything_settles()

    def restart(self):
        self.held = {key: min(expires, self.state.now + 10) for key, expires in self.held.items()}
        return super().restart()

    def throw_one(self):
        before = facts(self.state)
        try:
            self.deliver(self.some_event())
        except Refusal:
            assert facts(self.state) == before, "a refusal changed something"
            assert not self.state.decisions

    def deliver(self, event):
        state = self.state
        self.decisions.append(event)
        is_settled = not state.unreviewed
        plan = plan_scale(state, event) if isinstance(event, events.Scale) else None
        staying = {job for job in state.jobs() if job.replica and not job.replica.leaving}
        decisions = self.backend.send(event, state.now)
        self.keep_the_books(event)
        self.check_nobody_was_interrupted(decisions)
        if plan and is_settled:
            causes = {job: job.replica.leaving.reason.message for job in staying if job.replica.leaving}
            gone = {job for job, cause in causes.items() if not cause.startswith(("Revision", "It was idle"))}
            assert gone == {job for job, _ in plan.going} & staying, "the dry run named others"
            assert not any(job.replica.leaving.for_the_count for job in plan.taken_back if job.replica.leaving)

    def keep_the_books(self, event):
        """What was promised to whom, worked out from the events alone."""
        now = self.state.now
        match event:
            case events.TakeLease() if leases.refusal(self.state, event.replica, event.lease) is None:
                self.held[event.replica, event.lease] = now + event.ttl
            case events.RenewLease() if self.held.get((event.replica, event.lease), 0) > now:
                self.held[event.replica, event.lease] = math.inf if event.connected else now + 10
            case events.EndLease():
                self.held.pop((event.replica, event.lease), None)
            case events.Scale() | events.StopService():
                if isinstance(event, events.StopService):
                    self.licences.pop((event.service, "rollout"), None)
                self.licences[event.service, "count"] = math.inf if event.deadline is None else now + event.deadline
            case events.Declare() if event.deadline is not None:
                self.licences[event.service, "count"] = self.licences[event.service, "rollout"] = now + event.deadline

    def checked_pass(self):
        decisions = super().checked_pass()
        self.check_nobody_was_interrupted(decisions)
        return decisions

    def check_nobody_was_interrupted(self, decisions):
        state = self.state
        self.held = {key: until for key, until in self.held.items() if leases.replica_in(state, key[0])}
        for (attempt, lease), until in self.held.items():
            assert until <= state.now or lease in state.job(attempt.job).replica.leases, f"{attempt} lost its lease"
        timed_out = {
            step.job for step in decisions if isinstance(step, TimelineEvent) and step.reason.code == "time_limit"
        }
        for order in decisions:
            job = state.job(order.job) if isinstance(order, Order) and order.wanted is not Wanted.RUN else None
            if job and job.replica and (job.replica.leases or job.replica.protected):
                service, drain = state.service_of(job), state.drains.get(job.live.node)
                wishes = ["count", "rollout"] if job.id.number != service.revision.number else ["count"]
                moments = [self.licences.get((service.id, wish)) for wish in wishes] + [drain and drain.deadline]
                allowed = any(moment is not None and moment <= state.now for moment in moments)
                assert allowed or job.id in timed_out, f"replica {job.id} was interrupted"

    def check_a_second_review_changes_nothing(self):
        before = facts(self.state)
        for service in self.state.services.values():
            if service.load is None or service.load.at == self.state.now:  # An average moves between its samples.
                review(self.state, service)
        assert not self.state.decisions, f"a second review did something: {self.state.decisions}"
        assert facts(self.state) == before, "a second review changed something"

    def check_all_can_be_put_in_words(self):
        state = self.state
        for service in state.services.values():
            message = service_view(state, service, Outlooks(state))["reason"]["message"]
            assert message.startswith(f"{service.wanted} wanted")
            assert "but ." not in message
        assert all(awaited(state, job).message for name in state.drains for job in state.nodes[name].tenants.values())

    def check_everything_settles(self):
        """Given room, idle workers and a revision that works. Then all is stopped, and nothing may be left."""
        state, self.calm_from, self.largest["spare"] = self.state, self.rows.next_number, node("spare", 64, "64Gi")
        self.deliver(PolicyChanged(policy()))
        for spec in self.largest.values():
            self.deliver(NodeSeen(spec))
            self.deliver(events.ResumeNode(spec.name))
        for job in list(state.jobs()):
            if job.replica and job.replica.protected and job.state not in FINISHED:
                self.deliver(events.MarkReplica(job.replica.service, job.id, "ada", protected=False))
            elif not job.replica and job.state not in FINISHED:
                self.deliver(Cancel(job.id, "ada"))
        for attempt, lease in list(self.held):
            self.deliver(events.EndLease(attempt, lease))
        self.wait("1m")
        wanted = {service_id: self.random.choice([1, 3, 6]) for service_id in state.services}
        for service in list(state.services.values()):
            revision = Revision(self.rows.next_number, resolve_terms(state, state.person(service.owner), "pool", {}))
            count = wanted[service.id]
            self.deliver(events.Declare(service.id, service.owner, "pool", "ada", revision, Settings(), count))
        self.wait("5m")
        for service_id, count in wanted.items():
            service = state.services[service_id]
            found = [(job.id.number, job.state) for job in service.replicas.values()]
            assert found == [(service.revision.number, "running")] * count, f"service {service_id} did not settle"
            self.deliver(events.StopService(service_id, "ada"))
        self.wait("1m")
        left = state.services, state.submissions, state.dependents, state.unreviewed, state.yielded_to
        assert not any(left), f"something is still in memory: {left}"


if __name__ == "__main__":
    main(ServiceStorm)
