"""Where the two databases would differ, if left to themselves."""

import asyncio
import math
from operator import attrgetter
from types import SimpleNamespace

import pytest

from dibs.core.events import AttemptExited, Cancel, Retry, Submit
from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import JobState, Terms
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.projects import Project
from dibs.core.reasons import Reason
from dibs.core.resources import Request
from dibs.core.state.model import State
from dibs.core.text.units import GIB
from dibs.server.auth.people import Directory
from dibs.server.jobs import reading
from dibs.server.writer.batch import Batch
from dibs.store.jobs import filters, listings
from dibs.store.jobs.filters import Filter, Page
from dibs.store.jobs.rows import job_row
from dibs.store.jobs.runs import measured_runs
from dibs.store.records import Origin
from dibs.store.tables import audit, policies, projects, services, tokens
from tests.store.writing import note, notes, write

ODD_TEXTS = ["", "\0", "\0\1", "\1", "\1\1", "\1\2", "%s", "B", "_a", "a", "a\0b", "a b", "a-c", "ab", "é", "😀"]


@pytest.fixture
def started(store):
    """Two of an array's three tasks are running, and nothing is committed yet."""
    state = State(Policy())
    state.set_node(NodeSpec("a", 2000, GIB))
    batch = Batch(state, store, Directory({}), now=10, last_number=0)
    terms = Terms("job", Request(1000, 2**20), retries=0)
    batch.submit(Submit(1, "ada", terms, tasks=[0, 1, 2]), Origin("ada", ["run"], "/", {}, is_array=True))
    batch.schedule()
    return batch


def test_any_text_comes_back_and_is_sorted_by_its_bytes(store):
    write(store, *(projects.saving(Project("ada", name, (), "", ()), 1) for name in reversed(ODD_TEXTS)))

    assert [project.name for project in projects.listed(store)] == sorted(ODD_TEXTS)
    assert [project.name for name in ODD_TEXTS for project in projects.listed(store, name)] == ODD_TEXTS


def test_any_json_comes_back(store):
    details = {"odd": "\0\udcff\\u0000", "far": [math.inf, -math.inf, 'to "Infinity'], "big": 2**70, "exact": 0.1 + 0.2}
    write(store, note("odd", **details))

    assert audit.latest(store, users=["ada"], before=None, limit=1)[0]["details"] == details


def test_text_that_is_not_unicode_matches_nothing_and_is_not_written(store):
    with pytest.raises(UnicodeEncodeError):
        write(store, note("fine"), note("\udcff"))
    write(store, note("later"))

    assert tokens.with_id(store, "\udcff") is None
    assert notes(store) == ["later"]


@pytest.mark.parametrize("huge", [2**31, 2**70])
def test_a_huge_number_is_unknown(store, started, huge):
    started.commit()

    assert listings.entries(store, [JobId(huge), JobId(1, huge)]) == {}
    assert store.finished_jobs(JobId(1, huge)) == listings.timeline(store, JobId(huge), skip=0, limit=1) == []
    assert store.submission(huge) is services.with_id(store, huge) is policies.version(store, huge) is None
    assert store.last_number() == 1


def test_a_second_write_of_a_key_replaces_the_first(store):
    write(store, policies.reading("ada", 1), policies.reading("ada", 2**40))

    assert policies.last_read_by(store, "ada") == 2**40


def test_an_array_is_summed_up_under_its_most_telling_task(store, started):
    started.send(AttemptExited(JobId(1, 0), 1, exit_code=0, cpu_time=0.1, peak_memory=2**40))
    started.commit()

    (array,) = listings.latest(store, Filter(user="ada"), Page(5, before=JobId(2)), started.state.job)
    assert list(array.counts.items()) == [("pending", 1), ("running", 1), ("succeeded", 1)]
    assert (array.job.id, array.job.started, array.job.finished) == (JobId(1, 1), 10, None)
    assert (array.job.cpu_time, array.job.peak_memory) == (0.1, 2**40)
    tasks = listings.latest_tasks(store, Filter(), Page(5, before=JobId(1, 2)))
    assert [task.id for task in tasks] == [JobId(1, 1), JobId(1, 0)]
    assert list(listings.entries(store, [JobId(1, 0), JobId(1, 2), JobId(1, 7)])) == [JobId(1, 0), JobId(1, 2)]


def test_an_arrays_totals_follow_its_tasks_over_commits_retries_and_repeated_reports(store, started):
    def after(now, *events):
        batch = Batch(started.state, store, Directory({}), now, last_number=1)
        for event in events:
            batch.recall(event.job)
            batch.send(event)
            batch.schedule()
        batch.commit()
        batch.forget_finished()
        array = listings.entries(store, [JobId(1)])[JobId(1)]
        return dict(array.counts), *attrgetter("id.task", "started", "finished", "cpu_time", "peak_memory")(array.job)

    def exited(task, attempt, exit_code=0, **used):
        return AttemptExited(JobId(1, task), attempt, exit_code, **used)

    started.commit()
    assert after(11) == ({"pending": 1, "running": 2}, 0, 10, None, None, None)
    failure = exited(0, 1, exit_code=1, cpu_time=1, peak_memory=50)
    assert after(12, failure, failure) == ({"failed": 1, "running": 2}, 1, 10, None, 1, 50)
    assert after(13, exited(1, 1), exited(2, 1, cpu_time=2, peak_memory=5)) == (
        *({"failed": 1, "succeeded": 2}, 0),
        *(10, 13, 3, 50),
    )
    retry = Retry(JobId(1, 0), "ada")
    assert after(14, retry, failure) == ({"running": 1, "succeeded": 2}, 0, 10, None, 3, 50)
    twice = exited(0, 2, exit_code=1, cpu_time=4), retry, exited(0, 3, cpu_time=8, peak_memory=60)
    assert after(15, *twice) == ({"succeeded": 3}, 0, 10, 15, 15, 60)


def test_tasks_that_are_alike_are_stored_as_if_each_was_written(store, started):
    def rows():
        return [job_row(entry.job) for entry in listings.latest_tasks(store, Filter(), Page(99))[::-1]]

    terms = Terms("wide", Request(2000, 2**20))
    started.submit(Submit(2, "ada", terms, tasks=[1, 3, 5, 7, 9], limit=2), Origin("ada", ["run"], "/", {}, True))
    started.commit()
    assert rows() == list(map(job_row, started.state.jobs()))

    batch = Batch(started.state, store, Directory({}), now=11, last_number=2)
    batch.send(Cancel(JobId(2), "bo"))
    batch.commit()
    assert rows() == list(map(job_row, started.state.jobs()))


def test_a_long_queue_comes_back_whole_with_what_is_equal_held_once(store, started):
    started.send(AttemptExited(JobId(1, 0), 1, exit_code=0))
    for number, tasks in (2, [NO_TASK]), (3, range(4100)), (4, [NO_TASK]):
        terms = Terms(f"job {number}", Request(2000, 2**20))
        started.submit(Submit(number, "ada", terms, tasks), Origin("ada", ["run"], "/", {}, len(tasks) > 1))
    started.commit()

    found = store.unfinished()
    assert [list(each.jobs) for each in found] == [[1, 2], [NO_TASK], list(range(4100)), [NO_TASK]]
    assert [each.counts for each in found] == [+each.counts for each in started.state.submissions.values()]
    assert [found[place].jobs[NO_TASK].terms.name for place in (1, 3)] == ["job 2", "job 4"]
    assert len({id(job.terms.request) for each in found[1:] for job in each.jobs.values()}) == 1


def test_runs_are_told_apart_by_their_reasons_whatever_those_hold(store, started):
    for task, code in enumerate(["time_limit", "exited"]):
        started.send(AttemptExited(JobId(1, task), 1, exit_code=1, peak_memory=5))
        started.state.job(JobId(1, task)).reason = Reason(code, "\0\udcff", {"code": "time_limit"})
    started.commit()

    assert [run.crashed for run in measured_runs(store, range(1), None)["job", "ada"]] == [True, False]


def test_the_first_key_and_clock_offset_stand(store):
    assert store.signing_key("one") == store.signing_key("one") != store.signing_key("other")
    assert [store.clock_offset("boot", proposed) for proposed in (0.0, 5.0)] == [0, 0]


@pytest.fixture
def varied(store, monkeypatch):
    """Job 1 runs, 2 is an array of which one task has failed, and the rest wait."""
    monkeypatch.setattr(filters, "ROWS_IN_A_STRETCH", 2)
    state = State(Policy())
    state.set_node(NodeSpec("a", 2000, GIB))
    batch = Batch(state, store, Directory({}), now=10, last_number=0)
    for number, name in enumerate(["Train", "sweep", "100%", "a_b", "axb", "Étude 1", "a\\b"], start=1):
        user, tasks = "ada" if number < 4 else "bo", [0, 1, 2] if name == "sweep" else [NO_TASK]
        terms = Terms(name, Request(1000, 2**20), app="solver" if number % 2 else None)
        batch.submit(Submit(number, user, terms, tasks), Origin(user, ["secret"], "/", {}, len(tasks) > 1))
        batch.schedule()
    batch.send(AttemptExited(JobId(2, 0), 1, exit_code=1))
    batch.commit()
    return SimpleNamespace(store=store, state=state)


LISTINGS = {
    "everything": (Filter(), Page(9), "7 6 5 4 3 2 1"),
    "an array is in each state that a task is in": (Filter(state=JobState.FAILED), Page(9), "2"),
    "a state overrules unfinished": (Filter(finished_too=False, state=JobState.FAILED), Page(9), "2"),
    "filters add up": (Filter(state=JobState.PENDING, user="bo", app="solver"), Page(9), "7 5"),
    "a user's unfinished": (Filter(finished_too=False, user="ada"), Page(9), "3 2 1"),
    "either letter case": (Filter(search="tRAIN"), Page(9), "1"),
    "other alphabets": (Filter(search="ÉT"), Page(9), "6"),
    "a per cent sign is text": (Filter(search="%"), Page(9), "3"),
    "an underscore is text": (Filter(search="a_"), Page(9), "4"),
    "a backslash is text": (Filter(search="\\"), Page(9), "7"),
    "an id, or a part of a name": (Filter(search="1"), Page(9), "6 3 1"),
    "a task's id finds its array": (Filter(search="2_1"), Page(9), "2"),
    "commands are not searched": (Filter(search="secret"), Page(9), ""),
    "older": (Filter(), Page(2, before=JobId(5)), "4 3"),
    "newer": (Filter(), Page(2, after=JobId(2)), "4 3"),
    "older of a search": (Filter(search="a"), Page(2, before=JobId(5)), "4 1"),
    "newer of a search": (Filter(search="a"), Page(2, after=JobId(1)), "5 4"),
}


@pytest.mark.parametrize(("wanted", "page", "ids"), LISTINGS.values(), ids=LISTINGS)
def test_a_listing_is_filtered_and_paged(varied, wanted, page, ids):
    found = asyncio.run(reading.listed(varied, wanted, page, tasks=False))

    assert " ".join(str(entry.id) for entry in found) == ids


def test_tasks_are_paged_both_ways_within_an_array(varied):
    def ids(page):
        return [str(each.id) for each in asyncio.run(reading.listed(varied, Filter(search="e"), page, tasks=True))]

    assert ids(Page(2, after=JobId(2, 1))) == ["6", "2_2"]
    assert ids(Page(9, before=JobId(2, 2))) == ["2_1", "2_0"]


def test_a_timeline_can_be_read_from_its_end(varied):
    whole = listings.timeline(varied.store, JobId(2), skip=0, limit=9)

    assert [step.kind for step in (whole[0], whole[-1])] == ["submitted", "failed"]
    assert listings.timeline(varied.store, JobId(2), skip=0, limit=2, from_the_end=True) == whole[-2:]
