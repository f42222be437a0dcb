"""A store in memory that treats the core as the server does: it keeps only what `state.unsaved` names."""

from collections import Counter
from copy import copy

from dibs.core.jobs import FINISHED, NO_TASK, Submission
from dibs.core.metering import Meter
from dibs.core.restore import People, restore


def copy_of(job):
    twin = copy(job)
    twin.attempt, twin.holds = copy(job.attempt), copy(job.holds)
    return twin


class Rows:
    def __init__(self):
        self.jobs, self.submissions, self.usage = {}, {}, {}
        self.stretches = []

    def save(self, state):
        for job in state.unsaved.jobs.values():
            self.jobs.setdefault(job.id.number, {})[job.id.task] = copy_of(job)
        for number, submission in state.unsaved.submissions.items():
            self.submissions[number] = submission.limit, submission.after, submission.unmet
        self.usage.update((key, state.usage[key]) for key in state.unsaved.accounts)
        self.stretches += state.unsaved.stretches
        state.mark_saved()

    def recall(self, state, job_id):
        """Brings the finished jobs that the id names back into memory, and returns their ids."""
        tasks = self.jobs.get(job_id.number, {})
        jobs = [job for task, job in tasks.items() if job_id.task in (NO_TASK, task) and job.state in FINISHED]
        for job in jobs:
            if job_id.number not in state.submissions:
                state.submissions[job_id.number] = self._submission(job_id.number)
            state.submissions[job_id.number].jobs.setdefault(job.id.task, copy_of(job))
        return [job.id for job in jobs]

    def restored(self, like):
        """A new state from these rows, with the policy, the time, the Unix groups and the nodes of `like`."""
        submissions = [self._submission(number) for number in self.submissions]
        specs = [node.spec for node in like.nodes.values()]
        meter = Meter()
        for stretch in self.stretches:
            meter.record(stretch)
        people = People(self.usage, meter.spent, like.unix_groups)
        state = restore(like.policy, like.now, specs, [each for each in submissions if each.jobs], people)
        for name, node in like.nodes.items():
            state.nodes[name].reachable = node.reachable
        return state

    def _submission(self, number):
        tasks = self.jobs[number]
        unfinished = {task: copy_of(job) for task, job in tasks.items() if job.state not in FINISHED}
        return Submission(number, *self.submissions[number], unfinished, Counter(job.state for job in tasks.values()))
