"""The core on virtual time, driven the way the server drives it. Jobs are written as in a scenario, and go by name."""

import math
from dataclasses import replace

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import Cancel, Order, Resume, Retry, Submit, Suspend, TimelineEvent, Update
from dibs.core.explaining.why import why
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId
from dibs.core.jobs.model import JobState
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.playback import Playback, Script
from dibs.core.scheduling.obstacles import reason_now
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.state.forgetting import forget
from dibs.core.state.model import State
from dibs.core.text.units import parse_cpu, parse_duration, parse_memory
from dibs.documents.jobs.spec import TermsDocument
from dibs.documents.policy.spec import PolicyDocument
from dibs.simulator.entries import JobEntry
from tests.core import invariants
from tests.core.rows import Rows


def seconds(duration):
    return parse_duration(duration, allow_zero=True) if isinstance(duration, str) else duration


def node(name="a", cpu=4, memory="16Gi", gpus=(), **more):
    devices = tuple(Gpu(index, model) for index, model in enumerate(gpus))
    return NodeSpec(name, parse_cpu(str(cpu)), parse_memory(memory), devices, **more)


def job(name, **keys):
    """It has 1 CPU and 512Mi, and runs to its time limit or else for ever, unless the keys say otherwise."""
    return JobEntry.model_validate({"name": name, "runs_for": keys.get("time_limit"), **keys})


def policy(groups=None, rules=(), pools=None, profiles=None, control=None, apps=None, **scheduling):
    sections = {"groups": groups or {}, "rules": list(rules), "pools": pools or {}, "profiles": profiles or {}}
    return PolicyDocument.model_validate(
        {"scheduling": scheduling, "control": control, "apps": apps or {}, **sections}
    ).policy()


class Backend(Playback):
    """Commits after everything, and brings back the finished jobs that an event names."""

    def __init__(self, state, script_for, rows, decisions):
        super().__init__(state, script_for)
        self.rows, self.decisions = rows, decisions

    def recall_for(self, event):
        named = list(getattr(event, "after", None) or ())
        if isinstance(event, Cancel | Suspend | Resume | Retry | Update):
            named.append(event.job)
        if isinstance(event, Retry) and event.job.number in self.rows.submissions:
            named += self.rows.submissions[event.job.number].after
        named = [each.job if isinstance(each, Dependency) else each for each in named]
        return [job_id for each in named for job_id in self.rows.recall(self.state, each)]

    def send(self, event, now):
        recalled = self.recall_for(event)
        try:
            return self._commit(super().send(event, now))
        finally:
            for job_id in recalled:
                forget(self.state, job_id)

    def schedule(self, now):
        return self._commit(super().schedule(now))

    def _commit(self, decisions):
        self.rows.save(self.state)
        self.decisions += decisions
        return decisions


class Cluster:
    def __init__(self, *nodes, running=(), checked=True, **scheduling):
        self.state = State(policy(**scheduling))
        self.rows, self.decisions, self.checked = Rows(), [], checked
        self.scripts, self.numbers = {}, {}
        self.largest = {spec.name: spec for spec in nodes or [node()]}
        for spec in self.largest.values():
            self.state.set_node(spec)
        self.backend = Backend(self.state, self.script_for, self.rows, self.decisions)
        for entry in running:
            self.submit(entry)
            assert self[entry.name].state is JobState.RUNNING, self.story(entry.name)

    def script_for(self, job):
        return self.scripts.get(job.id) or self.scripts[JobId(job.id.number)]

    def id_of(self, name):
        """`name_3` is task 3 of an array."""
        name, _, task = name.partition("_")
        return JobId(self.numbers[name], int(task or NO_TASK))

    def dependencies(self, names):
        """Each is a name, or `name:outcome`."""
        parts = (name.partition(":") for name in names)
        return tuple(Dependency.parse(f"{self.id_of(name)}{colon}{outcome}") for name, colon, outcome in parts)

    def __getitem__(self, name):
        job_id = self.id_of(name)
        return self.state.job(job_id) or self.rows.jobs[job_id.number][job_id.task]

    def event_for(self, entry):
        terms = resolve_terms(self.state, self.state.person(entry.user), entry.name, entry.changes(), entry.choice())
        tasks, limit = entry.array.spelt_out() if entry.array else ([NO_TASK], None)
        return Submit(self.rows.next_number, entry.user, terms, tasks, limit, self.dependencies(entry.after))

    def submit(self, *entries, **how):
        """All before one pass."""
        for entry in entries:
            event = replace(self.event_for(entry), **how)
            self.backend.send(event, self.state.now)
            runs_for = math.inf if entry.runs_for is None else entry.runs_for
            self.scripts[JobId(event.number)] = Script(runs_for, entry.exit_code, entry.stops_in)
            self.numbers[entry.name] = event.number
        return self.wait(0)

    def send(self, event):
        self.backend.send(event, self.state.now)
        return self.wait(0)

    def ask(self, command, name, **options):
        """`command` is Cancel, Suspend, Resume or Retry."""
        return self.send(command(self.id_of(name), "ada", **options))

    def update(self, name, after=None, delay=None, **keys):
        after = None if after is None else self.dependencies(after)
        return self.send(Update(self.id_of(name), "ada", TermsDocument.model_validate(keys).changes(), after, delay))

    def wait(self, duration):
        return self.wait_until(self.state.now + seconds(duration))

    def wait_until(self, moment):
        moment = seconds(moment)
        self.step(self.state.now)
        while (now := self.backend.next_moment) <= moment:
            self.step(now)
        self.state.advance(moment)
        return self

    def step(self, now):
        self.backend.report_exits(now)
        self.backend.schedule(now)
        if self.checked:
            self.check_invariants()

    def restart(self):
        self.state = self.rows.restored(like=self.state)
        self.backend = Backend(self.state, self.script_for, self.rows, self.decisions)
        return self.wait(0)

    def check_invariants(self):
        invariants.check_capacity(self.state, self.largest)
        invariants.check_ledger(self.state)
        invariants.check_control(self.state)
        invariants.check_gangs(self.state)
        invariants.check_queue(self.state)
        invariants.check_services(self.state)

    def named(self, state):
        jobs = (job for tasks in self.rows.jobs.values() for job in tasks.values() if job.state == state)
        return [job.terms.name + ("" if job.id.task == NO_TASK else f"_{job.id.task}") for job in jobs]

    @property
    def running(self):
        """In order of submission."""
        return self.named("running")

    @property
    def gave_way(self):
        return [name for name in self.numbers if self[name].preemptions]

    def timeline(self, name):
        job_id = self.id_of(name)
        return [step for step in self.decisions if isinstance(step, TimelineEvent) and step.job == job_id]

    def orders(self, name):
        job_id = self.id_of(name)
        return [order for order in self.decisions if isinstance(order, Order) and order.job == job_id]

    def times(self, name, *kinds):
        return [step.at for step in self.timeline(name) if step.kind in kinds]

    def reason(self, name):
        return reason_now(self.state, self[name], Outlooks(self.state))

    def why(self, name):
        return why(self.state, self[name])

    def story(self, name):
        return "\n".join(f"{step.at:g}s {step.kind}: {step.reason.message}" for step in self.timeline(name))
