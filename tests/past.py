"""Gives a site a past: the server's own batches, on virtual time, saved where its first start will find them."""

import socket
import time

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import AttemptExited, Order, Submit
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import Wanted
from dibs.core.nodes.spec import NodeSpec
from dibs.core.state.model import State
from dibs.core.text.units import DAY, GIB, parse_duration
from dibs.documents.jobs.spec import JobSpec
from dibs.documents.policy.spec import read_policy
from dibs.server.auth.people import Directory
from dibs.server.writer.batch import Batch
from dibs.store.records import Origin
from dibs.store.store import Store


class Past:
    def __init__(self, site, policy, nodes, days_ago=2):
        site.home.mkdir(mode=0o700, exist_ok=True)
        self.began = time.time() - days_ago * DAY
        self._store = Store(site.home / "dibs.db")
        self._state = State(read_policy(policy, "policy"), self.began)
        self._state.set_nodes(nodes)
        self._batch = Batch(self._state, self._store, Directory({}), self.began, 0)
        self._tries, self._exits = {}, {}

    def submit(self, user, name, runs_for, *, failures=0, peak_memory=None, **options):
        """It fails so many times, each after `runs_for`, before it succeeds."""
        spec, batch = JobSpec.model_validate({"name": name, **options}), self._batch
        terms = resolve_terms(self._state, self._state.person(user), name, spec.changes(), spec.choice())
        tasks, limit = spec.array or ([NO_TASK], None)
        number = batch.last_number + 1
        self._tries[number] = parse_duration(runs_for), failures, peak_memory
        origin = Origin(user, ["hunter2"], "/hunter2", {"KEY": "hunter2"}, len(tasks) > 1 or terms.nodes > 1)
        event = Submit(number, user, terms, tasks, limit, spec.after, spec.delay)
        batch.submit(event, origin._replace(asked=spec.asked()))
        return JobId(number)

    def send(self, event):
        self._batch.send(event)

    def until(self, moment):
        """Counted from the beginning."""
        end = self.began + parse_duration(moment)
        self._pass()
        while (now := min([self._state.next_wake, *(at for at, _ in self._exits.values())])) <= end:
            self._state.advance(now)
            for job in [job for job, (at, _) in self._exits.items() if at <= now]:
                self.send(self._exits.pop(job)[1])
            self._pass()
        self._state.advance(end)

    def _pass(self):
        self._batch.schedule()
        orders, self._batch.orders = self._batch.orders, []
        for order in orders:
            self._obey(order)

    def _obey(self, order: Order):
        runs_for, failures, peak = self._tries[order.job.number]
        if order.wanted is Wanted.RUN:
            report = AttemptExited(order.job, order.attempt, int(order.attempt <= failures), peak_memory=peak)
            self._exits[order.job] = self._state.now + runs_for, report
        else:
            self._exits[order.job] = self._state.now, AttemptExited(order.job, order.attempt, 143, interrupted=True)

    def close(self):
        """Returns the jobs as they ended."""
        assert not self._exits, "A job is still running."
        self._batch.commit()
        self._store.close()
        return {job.id: job for job in self._state.jobs()}


BUSY_POLICY = (
    "scheduling: {order: fifo, grace: 1s}\ngroups: {imaging: {members: [ada]}, genomics: {members: [bo, cy]}}\n"
)
TIGHTER = """rules:
  - {for: "user:ada", quota: {cpu: 2}}
  - {for: "user:cy", max: {memory: 2Gi}}
  - {for: "user:bo", default: {time_limit: 9m}}
"""


def busy_site(site):
    """Each morning ada fills the machine, and bo waits behind her. cy and dee have the evenings to themselves."""
    past = Past(site, BUSY_POLICY, [NodeSpec(socket.gethostname(), 4000, 8 * GIB)], days_ago=13)
    past.submit("eve", "long ago", "1m", array="0-499%4")  # So that replaying a month takes a while.
    past.until("10d")
    for day in 10, 11:
        past.submit("ada", "sweep", "30m", array="0-15")
        for minute in range(5, 65, 20):
            past.until(f"{day}d{minute}m")
            past.submit("bo", "align", "10m")
        past.until(f"{day}d12h")
        big = past.submit("cy", "<b>assemble</b>", "1h", memory="3Gi")
        past.submit("cy", "report", "1m", after=[str(big)])
        past.submit("dee", "plot", "1m")
        past.until(f"{day + 1}d")
    past.close()
    return site.start("--cpu", "4", "--memory", "8Gi", policy=BUSY_POLICY)
