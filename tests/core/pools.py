"""A cluster with services. Replicas go by their task numbers, which run on from one revision to the next."""

import pytest

from dibs.core.admission.requests import NO_CHOICE
from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.playback import Script
from dibs.core.reasons import Refusal
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services import events, leases
from dibs.core.services.model import Revision, Settings
from dibs.core.services.operating import plan_scale
from dibs.core.services.sidecars import terms_with_sidecars
from dibs.core.services.status import status_of
from dibs.documents.jobs.spec import TermsDocument
from tests.core.cluster import Cluster, node, seconds
from tests.core.invariants import facts

STAYS_UP = Script()
LONG = 10**6  # A lease that outlasts any test.


class Pool:
    """One service. `keys` are those of `Settings`, and of a job's terms."""

    def __init__(self, replicas, cluster=None, name="pool", user="ada", **keys):
        self.cluster, self.name, self.user = cluster or Cluster(node(cpu=16)), name, user
        self.id, self.revision, self.settings = self.cluster.rows.next_number, None, Settings()
        self.revise(replicas, **keys)

    def revise(self, replicas=None, *, script=STAYS_UP, check=None, listen=None, after=(), deadline=None, **keys):
        cluster, state = self.cluster, self.cluster.state
        settings = self.settings._replace(**{key: keys.pop(key) for key in Settings._fields if key in keys})
        asked = TermsDocument.model_validate(keys).changes()
        terms = terms_with_sidecars(state, state.person(self.user), self.name, asked, NO_CHOICE, {})
        revision = Revision(cluster.rows.next_number, terms, check, listen)
        cluster.scripts[JobId(revision.number)] = script
        after = tuple(map(cluster.id_of, after))
        self.send(events.Declare(self.id, self.user, self.name, "ada", revision, settings, replicas, deadline, after))
        self.revision, self.settings, cluster.numbers[self.name] = revision, settings, revision.number
        return self

    def change(self, replicas=None, **settings):
        self.settings = self.settings._replace(**settings)
        return self.send(events.Declare(self.id, self.user, self.name, "ada", self.revision, self.settings, replicas))

    @property
    def service(self):
        return self.cluster.state.services[self.id]

    def __getitem__(self, task):
        rows = self.cluster.rows
        number = next(n for n, each in rows.submissions.items() if each.service == self.id and task in rows.jobs[n])
        return self.cluster.state.job(JobId(number, task)) or rows.jobs[number][task]

    def attempt(self, task):
        return AttemptId(self[task].id, self[task].attempt.number)

    def tasks(self, state):
        jobs = self.service.replicas.values() if self.id in self.cluster.state.services else ()
        return sorted(job.id.task for job in jobs if job.state == state)

    @property
    def running(self):
        return self.tasks("running")

    @property
    def status(self):
        return status_of(self.cluster.state, self.service, Outlooks(self.cluster.state))

    def send(self, event):
        self.cluster.send(event)
        return self

    def wait(self, duration):
        self.cluster.wait(duration)
        return self

    def scaling(self, replicas, remove=(), deadline=None):
        return events.Scale(self.id, "ada", replicas, tuple(self[task].id for task in remove), seconds(deadline))

    def scale(self, replicas, **options):
        return self.send(self.scaling(replicas, **options))

    def plan(self, replicas, **options):
        return plan_scale(self.cluster.state, self.scaling(replicas, **options))

    def stop(self, deadline=None):
        return self.send(events.StopService(self.id, "ada", seconds(deadline)))

    def mark(self, task, **marks):
        return self.send(events.MarkReplica(self.id, self[task].id, "ada", **marks))

    def take(self, task, lease="task", ttl=LONG):
        """Whether it is granted. No pass comes first."""
        attempt = self.attempt(task)
        self.cluster.backend.send(events.TakeLease(attempt, lease, ttl), self.cluster.state.now)
        granted = leases.refusal(self.cluster.state, attempt, lease) is None
        self.wait(0)
        return granted

    def busy(self, *tasks):
        assert all(self.take(task) for task in tasks)
        return self

    def end(self, task, lease="task"):
        return self.send(events.EndLease(self.attempt(task), lease))

    def take_the_next(self, task):
        """Ends one task and asks for another before the scheduler can make a pass."""
        self.cluster.backend.send(events.EndLease(self.attempt(task), "task"), self.cluster.state.now)
        return self.take(task)

    def crash(self, task):
        return self.send(AttemptExited(*self.attempt(task), exit_code=1))

    def checked(self, *tasks, problem=None):
        for task in tasks:
            self.send(events.Checked(self.attempt(task), problem))
        return self

    def observe(self, computing=(), visited=()):
        live = [*self.running, *self.tasks("suspended")]
        return self.send(events.Observed(*([*map(self.attempt, tasks)] for tasks in (live, computing, visited))))

    def refusal_of(self, act):
        before = facts(self.cluster.state)
        with pytest.raises(Refusal) as refusal:
            act(self)
        assert facts(self.cluster.state) == before, "a refusal changed something"
        return refusal.value.reason
