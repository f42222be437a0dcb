"""A store in memory that treats the core as the server does: it keeps only what `state.unsaved` names."""

import math
from collections import Counter
from copy import copy
from dataclasses import replace

from dibs.core.accounting.metering import Meter
from dibs.core.jobs.ids import NO_TASK
from dibs.core.jobs.model import FINISHED
from dibs.core.services.replicas import Lease
from dibs.core.state.forgetting import mark_saved
from dibs.core.state.rebuilding import People, rebuild


def copy_of(job):
    twin = copy(job)
    twin.attempt, twin.holds = copy(job.attempt), copy(job.holds)
    if job.replica:
        leases = {name: Lease(lease.ttl, -math.inf) for name, lease in job.replica.leases.items()}
        twin.replica = replace(job.replica, leases=leases, computed_at=None, quiet_since=None, quiet_for=0)
    return twin


def copy_of_service(service):
    return replace(service, replicas={}, load=None, at_rest=False, due=math.inf)


class Rows:
    def __init__(self):
        self.jobs, self.submissions, self.usage = {}, {}, {}
        self.stretches, self.services, self.drains = [], {}, {}

    @property
    def next_number(self):
        return len(self.submissions) + 1

    def save(self, state):
        for job in state.unsaved.jobs.values():
            self.jobs.setdefault(job.id.number, {})[job.id.task] = copy_of(job)
        for job in state.unsaved.leases.values():
            self.jobs[job.id.number][job.id.task].replica = copy_of(job).replica
        for number, submission in state.unsaved.submissions.items():
            self.submissions[number] = replace(submission, jobs={})
            self.jobs.setdefault(number, {})
        for service in state.unsaved.services.values():
            self.services[service.id] = None if service.is_over else copy_of_service(service)
        self.drains.update((name, state.drains.get(name)) for name in state.unsaved.drains)
        self.usage.update((key, state.usage[key]) for key in state.unsaved.accounts)
        self.stretches += state.unsaved.stretches
        mark_saved(state)

    def recall(self, state, job_id):
        """Brings the finished jobs that the id names back into memory, and returns their ids."""
        tasks = self.jobs.get(job_id.number, {})
        jobs = [job for task, job in tasks.items() if job_id.task in (NO_TASK, task) and job.state in FINISHED]
        is_revision = job_id.number in self.submissions and self.submissions[job_id.number].service is not None
        if (jobs or is_revision) and job_id.number not in state.submissions:
            state.submissions[job_id.number] = self._submission(job_id.number)
        for job in jobs:
            state.submissions[job_id.number].jobs.setdefault(job.id.task, copy_of(job))
        return [job.id for job in jobs] + [job_id] * is_revision

    def restored(self, like):
        """A new state from these rows, with the policy, the time, the Unix groups and the nodes of `like`."""
        services = [copy_of_service(service) for service in self.services.values() if service]
        current = {service.revision.number for service in services}
        submissions = [
            each
            for each in map(self._submission, self.submissions)
            if each.jobs or each.number in current or (each.service and each.came_up is None)
        ]
        drains = {name: drain for name, drain in self.drains.items() if drain}
        specs = [node.spec for node in like.nodes.values()]
        meter = Meter()
        for stretch in self.stretches:
            meter.record(stretch)
        people = People(self.usage, meter.spent, like.outside_groups)
        state = rebuild(like.policy, like.now, specs, submissions, people, services, drains)
        for name, node in like.nodes.items():
            state.nodes[name].reachable = node.reachable
        state.leaving = {name: state.nodes[name] for name in like.leaving}
        return state

    def _submission(self, number):
        tasks = self.jobs[number]
        unfinished = {task: copy_of(job) for task, job in tasks.items() if job.state not in FINISHED}
        return replace(self.submissions[number], jobs=unfinished, counts=Counter(job.state for job in tasks.values()))
