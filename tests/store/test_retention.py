"""Steps of retention between the server's own batches, on virtual time."""

import pytest
from sqlalchemy import func, select

from dibs.core.admission.requests import resolve_terms
from dibs.core.events import AttemptExited, Cancel, Retry, Submit
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId, Outcome
from dibs.core.jobs.model import JobState, Wanted
from dibs.core.nodes.spec import NodeSpec
from dibs.core.reasons import Refusal
from dibs.core.state.model import State
from dibs.core.text.units import DAY, GIB
from dibs.documents.policy.spec import read_policy
from dibs.server.auth.people import Directory
from dibs.server.policy.notices import about_retention
from dibs.server.upkeep import retention
from dibs.server.upkeep.housekeeping import run_of_this_period
from dibs.server.writer.batch import Batch
from dibs.store import schema
from dibs.store.jobs import listings
from dibs.store.jobs.absences import missing_job
from dibs.store.jobs.filters import Filter, Page
from dibs.store.records import Origin
from dibs.store.tables import deliveries

KEPT_FOR = 10 * DAY


class Lab:
    def __init__(self, store):
        self.store = store
        self.state = State(read_policy("housekeeping: {yearly: {every: 365d, command: ls}}", "policy"), DAY)
        self.state.set_nodes([NodeSpec("node", 64_000, 512 * GIB)])
        self.batch = Batch(self.state, store, Directory({}), DAY, 0)

    def submit(self, *, tasks=(NO_TASK,), after=(), environment="usual", key=None, suspended=False):
        number, terms = self.batch.last_number + 1, resolve_terms(self.state, self.state.person("ada"), "job", {})
        for other, _ in after:
            self.batch.recall(other)
        origin = Origin("ada", ["true"], "/", {"KIND": environment}, len(tasks) > 1, key)
        self.batch.submit(Submit(number, "ada", terms, tasks, None, after, suspended=suspended), origin)
        return number

    def run(self, failing=()):
        """All that can, for a minute each."""
        while self.batch.schedule() or self.batch.orders:
            orders, self.batch.orders = self.batch.orders, []
            self.state.advance(self.state.now + 60)
            for order in (each for each in orders if each.wanted is Wanted.RUN):
                self.batch.send(AttemptExited(order.job, order.attempt, int(order.job.task in failing)))
        self.commit()

    def commit(self, then_wait=0):
        self.batch.commit()
        self.batch.forget_finished()
        self.batch = Batch(self.state, self.store, Directory({}), self.state.now + then_wait, self.store.last_number())

    def steps(self):
        sweep = retention.Sweep(self.state.now - KEPT_FOR, "ada")
        while not sweep.is_done:
            sweep.step(self.batch)
            self.commit()
            yield

    def sweep(self):
        return len(list(self.steps()))

    def listed(self):
        return sorted(each.id.number for each in listings.latest(self.store, Filter(), Page(1000), lambda _: None))

    def count(self, table):
        return self.store.read_tuples(select(func.count()).select_from(table))[0][0]


@pytest.fixture
def lab(store):
    return Lab(store)


def test_old_jobs_go_whole_and_what_they_used_stays(lab):
    lab.submit(environment="rare"), lab.submit(tasks=range(5))
    lab.run()
    lab.commit(then_wait=KEPT_FOR + 1)
    totals = lab.store.usage(), lab.store.spent(11), lab.store.read(select(schema.daily_use))
    assert all(totals)

    lab.sweep()

    for table in "submissions", "jobs", "attempts", "events", "array_totals", "environments":
        assert lab.count(getattr(schema, table)) == 0, table
    assert (lab.store.usage(), lab.store.spent(11), lab.store.read(select(schema.daily_use))) == totals
    assert "retention.jobs" in missing_job(lab.store, JobId(2, 3)).reason.message
    assert "There is no job 3" in missing_job(lab.store, JobId(3)).reason.message


def test_neither_the_id_nor_the_key_nor_the_environment_of_a_removed_job_is_in_the_way(lab):
    lab.submit(key="once")
    lab.run()
    lab.commit(then_wait=KEPT_FOR + 1)
    lab.sweep()

    assert lab.submit(key="once") == 2
    lab.commit()
    lab.store.forget_origins()
    assert lab.store.origin(2).environment == {"KIND": "usual"}


def test_what_is_recent_unfinished_or_still_needed_stays(lab):
    _, awaited, called, run_again = (lab.submit() for _ in range(4))
    chore = lab.submit(key=run_of_this_period("yearly", lab.state.policy.housekeeping["yearly"], "ada", DAY)[1])
    array = lab.submit(tasks=range(3))
    lab.run()
    waiting = lab.submit(after=(Dependency(JobId(awaited)),), suspended=True)
    lab.batch.write(deliveries.adding(deliveries.Delivery("msg", called, None, "http://x.test", "x.test", 0)))
    lab.commit(then_wait=KEPT_FOR + 1)
    lab.batch.recall(JobId(array, 1))
    lab.batch.send(Retry(JobId(array, 1), "ada"))
    recent = lab.submit()
    lab.run()

    lab.batch.recall(JobId(run_again), every_task=True)  # In the very batch that would remove it.
    lab.batch.send(Retry(JobId(run_again), "ada"))
    lab.sweep()

    assert lab.listed() == [awaited, called, run_again, chore, array, waiting, recent]
    assert len(lab.store.finished_jobs(JobId(array))) == 3
    lab.batch.send(Cancel(JobId(waiting), "ada"))
    lab.commit()
    lab.sweep()
    assert awaited not in lab.listed()


def test_an_array_goes_in_small_steps_and_is_judged_as_before_until_the_last(lab, monkeypatch):
    monkeypatch.setattr(retention, "JOBS_AT_ONCE", 10)
    array = JobId(lab.submit(tasks=range(45)))
    lab.run(failing=[3])
    lab.commit(then_wait=KEPT_FOR + 1)

    left = []
    for _ in lab.steps():
        left.append(lab.count(schema.jobs))
        if left[-1]:
            assert listings.entries(lab.store, [array])[array].job.state is JobState.FAILED
            assert not lab.store.submission(array.number).succeeded
    assert left == [35, 25, 15, 5, 0, 0]
    with pytest.raises(Refusal, match=r"retention\.jobs"):
        lab.submit(after=(Dependency(array, Outcome.ENDED),))


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("{}", "{jobs: 90d, logs: 14d}", ["Finished jobs older than 90d", "Logs older than 14d"]),
        ("{jobs: 90d, logs: 14d}", "{jobs: 30d, logs: 14d}", ["Finished jobs older than 30d"]),
        ("{jobs: 7d}", "{jobs: 7d, logs: 30d}", []),
        ("{jobs: 7d}", "{}", []),
    ],
)
def test_keeping_less_is_warned_of(old, new, named):
    notices = about_retention(*(read_policy(f"retention: {each}", "policy").retention for each in (old, new)))
    assert [each.partition(" go ")[0] for each in notices] == named


def test_months_are_not_taken_for_minutes():
    with pytest.raises(Refusal, match="m means minutes"):
        read_policy("retention: {jobs: 3m}", "policy")
    assert read_policy("retention: {jobs: 9d, logs: 14d}", "policy").retention.of_logs == 9 * DAY
