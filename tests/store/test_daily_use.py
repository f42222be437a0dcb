"""Use is split by day, added up, and counted once however often the server restarts."""

import pytest

from dibs.core.accounting.metering import TICKS_AN_HOUR
from dibs.core.events import AttemptExited, Resume, Submit, Suspend
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy, Scheduling
from dibs.core.resources import Request
from dibs.core.state.rebuilding import People, rebuild
from dibs.core.text.units import GIB, HOUR
from dibs.server.auth.people import Directory
from dibs.server.writer.batch import Batch
from dibs.store import schema
from dibs.store.jobs.runs import measured_runs
from dibs.store.records import Origin
from dibs.store.tables import daily_use

JOB = JobId(1)


@pytest.fixture
def history(store):
    """One job, with a restart before each event: it is frozen for an hour, killed for memory, and retried."""
    events = {
        22: Submit(1, "ada", Terms("job", Request(2000, GIB), retries=1, app="solver")),
        23: Suspend(JOB, "ada"),
        24: Resume(JOB, "ada"),
        27: AttemptExited(JOB, 1, 137, ago=HOUR, out_of_memory=True, cpu_time=HOUR, peak_memory=GIB),
        28: AttemptExited(JOB, 2, 0, cpu_time=HOUR, peak_memory=5),
    }
    for hour, event in events.items():
        people, nodes = People(store.usage(), store.spent(hour // 24), {}), [NodeSpec("a", 2000, GIB)]
        state = rebuild(Policy(Scheduling(retry_delay=0)), hour * HOUR, nodes, store.unfinished(), people)
        batch = Batch(state, store, Directory({}), state.now, store.last_number())
        if isinstance(event, Submit):
            batch.submit(event, Origin("ada", ["run"], "/", {}))
        else:
            batch.send(event)
        batch.schedule()
        batch.commit()


def test_each_day_has_what_was_held_on_it(store, history):
    cpu_hour, gib_hour = 1000 * TICKS_AN_HOUR, GIB * TICKS_AN_HOUR

    assert [tuple(row.values()) for row in store.read(schema.daily_use.select().order_by("day"))] == [
        (0, "ada", "solver", 2 * cpu_hour, 0, 2 * gib_hour, 1, 0),
        (1, "ada", "solver", 6 * cpu_hour, 0, 3 * gib_hour, 0, 2 * HOUR),
    ]
    assert store.spent(today=1) == {"ada": {0: {"cpu": 2 * cpu_hour, "gpu": 0}, 1: {"cpu": 6 * cpu_hour, "gpu": 0}}}
    assert type(store.spent(today=1)["ada"][0]["cpu"]) is int


def test_a_day_is_summed_for_each_set_of_names(store, history):
    found = store.read(daily_use.by_day(range(1, 5), "cpu", "user", [{"bo"}, {"ada", "bo"}, set()]))

    assert list(map(dict, found)) == [{"day": 1, "set_0": 0, "set_1": 6000 * TICKS_AN_HOUR, "set_2": 0}]


def test_a_run_leaves_out_frozen_time_and_remembers_an_earlier_kill(store, history):
    assert measured_runs(store, range(1, 2), "ada") == {("solver", None): [(2000, GIB, GIB, GIB, 500, False, True)]}
    assert measured_runs(store, range(1), "ada") == measured_runs(store, range(1, 2), "bo") == {}
