"""Throws random events at the core. One seed fixes the nodes, the policy, the work and the faults.

`python -m tests.core.random_events FIRST [LAST]` plays a range of seeds, or prints the timeline of one.
"""

import math
import random
import sys
from dataclasses import replace

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import (
    AttemptExited,
    Cancel,
    NodeLost,
    NodeSeen,
    Order,
    PolicyChanged,
    Resume,
    Retry,
    Submit,
    Suspend,
    TimelineEvent,
    Update,
    UserSeen,
)
from dibs.core.explaining.shared_reasons import Reasons
from dibs.core.explaining.why import why
from dibs.core.handlers import handle
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId
from dibs.core.jobs.model import FINISHED, JobState, Preempt, Priority, Wanted
from dibs.core.playback import Script
from dibs.core.reasons import Refusal
from dibs.core.scheduling.caps import precedence
from dibs.core.scheduling.guarantees import covers
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlook
from dibs.core.scheduling.passes import schedule
from dibs.core.scheduling.ranking import standing
from dibs.core.state.forking import fork
from dibs.core.text.units import DAY, GIB
from tests.core import promises
from tests.core.cluster import Backend, Cluster, node, policy
from tests.core.invariants import facts
from tests.core.random_policies import PLACES, USERS, some_features, some_sections

EVENTS = 50
LONGEST_GRACE = 10
LONGEST_QUIET = 100 * DAY
MOST_PASSES_TO_DRAIN = 20_000


def orders_in(decisions):
    return [decision for decision in decisions if isinstance(decision, Order)]


class Storm(Cluster):
    module = "tests.core.random_events"

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        pick = self.random.choice
        nodes = self.some_nodes()
        self.features = some_features(self.random)
        super().__init__(*nodes, **self.some_scheduling())
        self.owed = {}  # When each job that others gave way to must have started.
        self.preempts = pick([list(Preempt), list(Preempt), [Preempt.FREEZE], [Preempt.REQUEUE], [Preempt.NEVER]])
        self.limits = pick([[None], [20, 60, 200], [None, 20, 60, 200]])

    def some_nodes(self):
        return [self.some_node(name) for name in "abc"[: self.random.choice([1, 1, 2, 3])]]

    def some_node(self, name, **more):
        pick, gpus = self.random.choice, [[], [], ["T4"], ["T4", "T4"], ["T4", "A100", "A100"]]
        return node(name, pick([2, 4, 4]), pick(["4Gi", "8Gi"]), pick(gpus), **more)

    def some_scheduling(self):
        pick = self.random.choice
        return {
            "order": pick(["fair", "fair", "fifo"]),
            "quantum": pick(["10s", "45s", "1h"]),
            "max_wait": pick(["30s", "3m", "2d"]),
            "grace": pick(["0s", "10s"]),
            "retry_delay": pick(["0s", "5s"]),
            **some_sections(self.random, self.features),
        }

    def script_for(self, job):
        dice = random.Random(f"{self.seed} {job.id}")
        return Script(dice.choice([0, 5, 30, 100, 400]), dice.choice([0, 0, 0, 1]), dice.choice([0, 3, math.inf]))

    def some_changes(self, most):
        choices = {
            "cpu": [100, 500, 1000, 2000, 2000, 3000, 4000],
            "memory": [GIB // 4, GIB, 2 * GIB, 3 * GIB, 7 * GIB],
            "gpu": [0, 0, 0, 300, 500, 1000, 2000],
            "gpu_model": [None] * 6 + ["t4", "A100"],
            "time_limit": self.limits,
            "priority": [*Priority, Priority.NORMAL],
            "preempt": self.preempts,
            "retries": [0, 0, 2],
        }
        return {key: self.random.choice(choices[key]) for key in self.random.sample(list(choices), most)}

    def some_id(self):
        """Mostly of unfinished work; sometimes of none at all."""
        pick = self.random.choice
        number = pick([*self.state.submissions] * 3 + [*self.rows.jobs, 999])
        return JobId(number, pick([NO_TASK, *self.rows.jobs.get(number, ())]))

    def some_dependencies(self):
        return tuple(dict.fromkeys(Dependency(self.some_id()) for _ in range(self.random.choice([0, 1, 2]))))

    def some_submission(self):
        pick = self.random.choice
        user = pick(USERS)
        terms = resolve_terms(self.state, self.state.person(user), "job", self.some_changes(pick([5, 7, 8])))
        if "place" in self.features and self.random.random() < 0.4:
            terms = terms._replace(request=terms.request._replace(place=pick(PLACES)))
        tasks, limit = pick([([NO_TASK], None)] * 5 + [(range(4), None), (range(5), 1), (range(5), 2)])
        after = self.some_dependencies() if self.random.random() < 0.2 else ()
        return Submit(self.rows.next_number, user, terms, tasks, limit, after)

    def some_report(self):
        """Of any attempt that there has been, so most are duplicates or late."""
        pick = self.random.choice
        order = pick(orders_in(self.decisions)[-12:] or [Order("none", JobId(999), 1, Wanted.RUN)])
        outcome = pick(
            [{"exit_code": 0}, {"exit_code": 3}, {"exit_code": None}, {"exit_code": 0, "out_of_memory": True}]
        )
        return AttemptExited(order.job, order.attempt, ago=pick([0, 7]), interrupted=pick([False, True]), **outcome)

    def some_event(self):
        pick = self.random.choice
        spec = pick(list(self.largest.values()))
        makers = [
            (14, self.some_submission),
            (3, self.some_report),
            (2, lambda: Cancel(self.some_id(), "ada")),
            (2, lambda: Suspend(self.some_id(), "ada")),
            (2, lambda: Resume(pick([job.id for job in self.state.jobs() if job.paused] or [self.some_id()]), "ada")),
            (2, lambda: Retry(JobId(pick([*self.rows.jobs, 999])), "ada", pick([False, True]))),
            (1, lambda: Retry(self.some_id(), "ada")),
            (3, lambda: Update(self.some_id(), "ada", self.some_changes(pick([1, 2])))),
            (1, lambda: Update(self.some_id(), "ada", {}, self.some_dependencies())),
            (0.5, lambda: NodeLost(spec.name)),
            (0.3, lambda: NodeSeen(replace(spec, cpu=spec.cpu // 2, gpus=spec.gpus[1:]))),
            (2, lambda: NodeSeen(spec)),
            (0.5, lambda: UserSeen(pick(USERS), frozenset(f"unix:{name}" for name in pick(["", "x", "y", "xy"])))),
            (0.7, lambda: PolicyChanged(policy(**self.some_scheduling()))),
        ]
        weights, makers = zip(*makers, strict=True)
        return self.random.choices(makers, weights)[0]()

    def play(self):
        for _ in range(EVENTS):
            self.wait(self.random.choice([0, 0, 1, 5, 20]))
            self.check_nothing_was_missed()
            if self.random.random() < 0.1:
                self.check_an_answer()
            if self.random.random() < 0.03:
                self.restart()
            self.throw_a_batch()
        self.check_everything_finishes()

    def throw_a_batch(self):
        """At the live state, and at one that has just been restored from the rows."""
        twin = self.rows.restored(like=self.state)
        assert facts(twin) == facts(self.state), "a restart would lose something"
        schedule(twin, twin.now)
        for _ in range(self.random.choice([1, 1, 1, 3])):
            self.throw(twin)
        expected = orders_in(schedule(twin, twin.now))
        assert orders_in(self.checked_pass()) == expected, "a restart changes what a pass does"

    def throw(self, twin):
        before = facts(self.state)
        try:
            event = self.some_event()
            self.decisions.append(event)
            stale = self.is_stale(event)
            Backend(twin, self.script_for, self.rows, []).recall_for(event)
            decisions = self.backend.send(event, self.state.now)
        except Refusal:
            assert facts(self.state) == before, "a refusal changed something"
            assert not self.state.decisions
        else:
            assert orders_in(decisions) == orders_in(handle(twin, event, twin.now))
            assert not stale or (decisions, facts(self.state)) == ([], before), "a late report changed something"

    def is_stale(self, event):
        live = {(job.id, job.live.number) for job in self.state.jobs() if job.live}
        return isinstance(event, AttemptExited) and (event.job, event.attempt) not in live

    def step(self, now):
        self.backend.report_exits(now)
        self.state.advance(now)
        self.checked_pass()

    def checked_pass(self):
        decisions = self.backend.schedule(self.state.now)
        self.check_invariants()
        for step in decisions:
            if isinstance(step, TimelineEvent) and step.kind in ("started", "thawed"):
                promises.check_start(self.state, self.state.job(step.job), thawed=step.kind == "thawed")
        promises.check_holders_may_start(self.state)
        return decisions

    def check_nothing_was_missed(self):
        """A pass looks only where something changed. Looking everywhere must find nothing more."""
        self.state.wake_all()
        self.state.queue.unexamined.update((job.id, job) for job in self.state.queue.heads())
        assert orders_in(self.backend.schedule(self.state.now)) == [], "the last pass missed something"

    def check_an_answer(self):
        job = self.random.choice([*self.state.jobs(), None])
        if job is not None:
            self.check_answer_for(job)
        shared = Reasons(self.state)
        for each in self.state.jobs():
            assert shared.of(each) == reason_now(self.state, each, shared.outlooks), (
                f"job {each.id} has another's reason"
            )

    def check_answer_for(self, job):
        before = facts(self.state)
        answer = why(self.state, job)
        assert facts(self.state) == before, "asking why changed something"
        assert answer.reason.code != "next"
        if answer.suggestion:
            trial = fork(self.state, self.state.jobs())
            handle(trial, Update(job.id, job.user, answer.suggestion.changes), trial.now)
            schedule(trial, trial.now)
            twin = trial.job(JobId(job.id.number, 0) if job.follows else job.id)
            kept = twin.state is JobState.RUNNING if "would start now" in answer.suggestion.message else twin.promised
            assert kept, f"job {job.id} was told in vain: {answer.suggestion.message}"

    def check_everything_finishes(self):
        for spec in self.largest.values():
            self.send(NodeSeen(spec))
        for job_id in [job.id for job in self.state.jobs() if job.paused]:
            if self.state.job(job_id):
                self.send(Resume(job_id, "ada"))
        for _ in range(MOST_PASSES_TO_DRAIN):
            # A stranded job that is frozen goes on spending its GPU budget, so a review is always due.
            is_at_rest = self.backend.next_moment > self.latest_step() + LONGEST_QUIET
            if self.state.submissions and not is_at_rest:
                self.step_keeping_promises(self.backend.next_moment)
            elif stranded := [
                job for job in self.state.jobs() if job.queued and promises.can_never_run(self.state, job)
            ]:
                promises.check_nobody_waits_behind(self.state, stranded)
                self.send(Cancel(stranded[0].id, "ada"))
            else:
                break
        left = [str(job.id) for tasks in self.rows.jobs.values() for job in tasks.values() if job.state not in FINISHED]
        assert not left, f"these jobs never finished: {left}"
        assert not self.state.submissions, "finished work is still in memory"

    def latest_step(self):
        return next((each.at for each in reversed(self.decisions) if isinstance(each, TimelineEvent)), 0)

    def step_keeping_promises(self, now):
        """With no events to upset them: evictions let their waiter start, and backfill delays no holder."""
        self.state.advance(now)
        plans = {name: Outlook(self.state, host).plans[:1] for name, host in self.state.nodes.items()}
        standings, covered = self.standings(), self.covered()
        first, queued = len(self.decisions), {job.id for job in self.state.jobs() if job.queued}
        places = {job.id: precedence(self.state, job) for job in self.state.queue.holders.values()}
        self.step(now)
        steps = [each for each in self.decisions[first:] if isinstance(each, TimelineEvent)]
        started = [step.job for step in steps if step.kind in ("started", "thawed")]
        promised = {JobId.parse(step.reason.details["by"]) for step in steps if step.reason.code == "preempted"}
        for step in steps:
            if step.reason.code == "preempted":
                self.owed.setdefault(JobId.parse(step.reason.details["by"]), now + LONGEST_GRACE)
            elif step.job in started and step.reason.code == "running":
                self.owed.pop(step.job, None)
        assert all(now <= due for due in self.owed.values()), f"jobs gave way in vain: {self.owed}"
        if covered != self.covered():
            return  # A holder may have counted on a job that a guarantee now covers.
        for name, host in self.state.nodes.items():
            for old, new in zip(plans[name], Outlook(self.state, host).plans, strict=False):
                outranked = any(standings[other] < standings[old.job.id] or other in covered for other in started)
                outranked |= any(self.state.job(other).attempt.protected for other in started if other not in queued)
                paid_for = [places[other] for other in started if other in host.controlled and other in places]
                outranked |= any(place < places[old.job.id] for place in paid_for)
                outranked |= any(other in host.controlled and other in promised for other in started)
                demoted = standing(self.state, old.job) > standings[old.job.id]
                waits_elsewhere = new.open_until > new.start  # A gang, for another of its nodes.
                if old.job is new.job and old.job.id not in started and not (outranked or demoted or waits_elsewhere):
                    assert new.start <= max(old.start, old.open_until, self.state.now), (
                        f"job {old.job.id} was delayed from {old.start} to {new.start}"
                    )

    def standings(self):
        return {job.id: standing(self.state, job) for job in self.state.jobs()}

    def covered(self):
        return {job.id for job in self.state.jobs() if job.live and covers(self.state, job)}

    def timeline(self):
        return "\n".join(
            f"{each.at:8g}s  job {each.job} {each.kind}: {each.reason.message}"
            if isinstance(each, TimelineEvent)
            else str(each)
            for each in self.decisions
            if not isinstance(each, Order)
        )


def play(seed, kind=Storm):
    storm = kind(seed)
    try:
        storm.play()
    except Exception as error:
        error.add_note(f"Seed {seed} failed. Replay it with: .venv/bin/python -m {kind.module} {seed}")
        raise


def main(kind):
    first, *last = map(int, sys.argv[1:])
    if last:
        for seed in range(first, last[0] + 1):
            play(seed, kind)
    else:
        storm = kind(first)
        try:
            storm.play()
        finally:
            print(*storm.largest.values(), storm.timeline(), storm.state.policy, sep="\n")


if __name__ == "__main__":
    main(Storm)
