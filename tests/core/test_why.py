"""`dibs why`, `--immediate` and `--dry-run`: answers that are tried on a fork of the real state."""

import pytest

from dibs.core.events import Suspend
from dibs.core.explaining import forecast
from dibs.core.explaining.why import check_starts_now, rehearse
from dibs.core.reasons import Refusal
from dibs.core.state.model import State
from dibs.core.text.units import GIB, HOUR, LONGEST_DURATION
from tests.core.cluster import Cluster, job, node
from tests.core.invariants import facts


def test_one_answer_has_the_shortfall_who_is_ahead_the_start_and_a_change():
    cluster = Cluster(running=[job("busy", memory="4Gi", time_limit="1h")])
    cluster.submit(job("ahead", cpu=2, memory="13Gi", time_limit="30m")).submit(
        job("x", memory="16Gi", time_limit="1m")
    )
    answer = cluster.why("x")

    assert answer.reason.message == (
        "a is short of 4Gi of memory: 16Gi asked, 12Gi free. Room is being held for job 2 (ahead) first."
    )
    assert answer.reason.details["short"] == {"cpu": 0, "memory": 4 * GIB, "gpu": 0}
    assert (answer.ahead, answer.first_ahead) == (1, (cluster["ahead"],))
    assert answer.forecast.message == "It should start within 1h30m, unless new work goes ahead of it."
    assert answer.suggestion.message == "With --memory 12Gi it would start now."
    assert cluster.wait("1d")["x"].started == answer.forecast.start


def test_an_overdue_job_is_said_to_be():
    cluster = Cluster(running=[job("busy", cpu=4)], max_wait="1h").submit(job("x"))
    before = cluster.wait("59m").why("x").reason

    after = cluster.wait("1m").why("x").reason

    said = "It is overdue, past the max_wait of 1h, so only older overdue jobs go before it."
    assert (after.message, after.details) == (f"{before.message} {said}", {**before.details, "overdue": True})


SUGGESTIONS = {
    "--cpu 1.5": ([job("busy", cpu=2.5)], {"cpu": 2}),
    "--memory 5.75Gi": ([job("busy", memory="10.1Gi")], {"memory": "8Gi"}),
    "--memory 100Mi": ([job("busy", memory="16284Mi")], {}),
    "--cpu 1 --memory 1Gi": ([job("busy", cpu=3, memory="15Gi")], {"cpu": 2, "memory": "2Gi"}),
    "--gpu 1": ([job("busy", gpu=1)], {"gpu": 2}),
    "--gpu 0.25": ([job("busy", gpu=1), job("most", gpu=0.75)], {"gpu": 0.5}),
    "--gpu-model any": ([job("busy", gpu_model="A100")], {"gpu_model": "A100"}),
    "--time-limit 50m": ([job("busy", time_limit="1h"), job("wide", cpu=4)], {}),
    "--cpu 3 --time-limit 50m": ([job("busy", time_limit="1h"), job("wide", cpu=4)], {"cpu": 4}),
    "--priority high": ([job("busy"), job("wide", cpu=4)], {}),
    "--priority normal": ([job("busy", cpu=4, priority="low", preempt="freeze")], {"priority": "low"}),
}


@pytest.mark.parametrize(("flags", "case"), SUGGESTIONS.items(), ids=SUGGESTIONS)
def test_a_suggestion_starts_the_job_when_its_flags_are_typed_in(flags, case):
    others, asked = case
    cluster = Cluster(node(gpus=["T4", "A100"]))
    for entry in (*others, job("x", **asked)):
        cluster.submit(entry)

    assert cluster.wait("9m30s").why("x").suggestion.message == f"With {flags} it would start now."
    words = flags.split()
    cluster.update("x", **{flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)})
    assert "x" in cluster.running


def test_a_suggestion_says_so_when_others_must_stop_first():
    cluster = Cluster(running=[job("busy", cpu=4, preempt="requeue", stops_in="5s")]).submit(job("x"))

    assert cluster.why("x").suggestion.message == "With --priority high other work would give way to it now."
    assert cluster.update("x", priority="high").wait("5s").running == ["x"]


def test_there_is_no_suggestion_when_nothing_would_help():
    assert Cluster(running=[job("busy", cpu=4)]).submit(job("x")).why("x").suggestion is None


FORECASTS = {
    "after a time limit": ([job("busy", cpu=4, time_limit="2h")], {}, 2 * HOUR),
    "after a quantum and the grace period": ([job("busy", cpu=4, preempt="requeue", stops_in="1m")], {}, HOUR + 10),
    "after a dependency": ([job("busy", time_limit="2h")], {"after": "busy"}, 2 * HOUR),
    "after an array's tasks": ([job("busy", cpu=2, array="0-5", time_limit="1h")], {"cpu": 2}, 3 * HOUR),
}


@pytest.mark.parametrize(("others", "asked", "start"), FORECASTS.values(), ids=FORECASTS)
def test_the_forecast_comes_true(others, asked, start):
    cluster = Cluster().submit(*others).submit(job("x", **asked))

    assert cluster.why("x").forecast.start == start
    assert cluster.wait("1d")["x"].started == start


def test_an_unknown_start_names_only_the_endless_job_that_is_in_the_way():
    running = [job("training", gpu=1), job("bystander"), job("turns", cpu=2, preempt="freeze")]
    cluster = Cluster(node(gpus=["T4"]), running=running).submit(job("more", preempt="freeze"), job("x", gpu=1))

    assert cluster.why("x").forecast == (None, "Its start cannot be known: job 1 (training) has no time limit.")


def test_an_unknown_start_after_another_job_blames_no_bystander():
    cluster = Cluster(running=[job("training"), job("bystander")]).submit(job("x", after="training"))

    assert cluster.why("x").forecast == (None, "Its start cannot be known: there is no telling when job 1 will end.")


def test_a_start_after_a_failure_is_not_put_down_to_a_lack_of_room():
    cluster = Cluster(running=[job("training", time_limit="1h")]).submit(job("x", after="training:failed"))

    assert cluster.why("x").forecast == (None, "Whether it starts depends on how the jobs that it waits for end.")


def test_a_forecast_does_not_follow_doubling_quanta_into_the_far_future(monkeypatch):
    cluster = Cluster(node(cpu=1)).submit(job("turns", array="0-1", preempt="requeue"), job("x", after="turns"))
    visited, advance = [], State.advance
    monkeypatch.setattr(State, "advance", lambda state, now: (visited.append(now), advance(state, now)))

    assert cluster.why("x").forecast == forecast.TOO_FAR
    assert HOUR < max(visited) <= LONGEST_DURATION


def test_a_job_behind_a_suspended_one_is_told_so():
    cluster = Cluster(running=[job("paused", memory="16Gi")]).ask(Suspend, "paused").submit(job("x"))
    answer = cluster.why("x")

    assert "Suspended job 1 (paused) keeps its memory" in answer.reason.message
    assert answer.forecast == (None, "Its start cannot be known: nothing that is running will make room for it.")


@pytest.mark.parametrize("array", ["0-99", "0-99%4"])
def test_a_queue_too_long_to_play_through_gets_no_estimate_rather_than_a_wrong_one(array, monkeypatch):
    monkeypatch.setattr(forecast, "MOST_JOBS", 20)
    cluster = Cluster().submit(job("x", array=array, time_limit="1h"))

    assert cluster.why("x_99").forecast == forecast.TOO_FAR


def test_those_ahead_are_counted_and_the_first_five_named():
    answer = Cluster().submit(job("x", array="0-99")).why("x_50")

    assert (answer.ahead, [other.id.task for other in answer.first_ahead]) == (46, [4, 5, 6, 7, 8])


def test_a_job_that_is_not_waiting_gets_its_reason_alone():
    answer = Cluster(running=[job("x")]).why("x")

    assert (answer.reason.message, answer.forecast, answer.suggestion) == ("Attempt 1 started on a.", None, None)


IMMEDIATE = {
    "there is room": ([], {}, None),
    "it can backfill": ([job("wide", cpu=4)], {"time_limit": "1h"}, None),
    "there is no room": ([], {"cpu": 3}, "short of 1 CPU"),
    "the room is held": ([job("wide", cpu=4)], {}, r"held for job 2 \(wide\)"),
    "only part of an array fits": ([], {"array": "0-2"}, "short of 1 CPU"),
    "it has a dependency": ([], {"after": "busy"}, "waits for job 1"),
    "another job can be frozen": ([job("low", cpu=2, priority="low", preempt="freeze")], {}, None),
    "another job would first have to stop": (
        [job("low", cpu=2, priority="low", preempt="requeue")],
        {},
        "job 2 would have to give way",
    ),
}


@pytest.mark.parametrize(("others", "asked", "refusal"), IMMEDIATE.values(), ids=IMMEDIATE)
def test_immediate_starts_now_or_is_refused_without_a_trace(others, asked, refusal):
    cluster = Cluster(running=[job("busy", cpu=2, time_limit="1h")]).submit(*others)
    entry, before = job("x", **asked), facts(cluster.state)

    if refusal:
        with pytest.raises(Refusal, match=f"It cannot start now.*{refusal}.*Leave out --immediate"):
            check_starts_now(cluster.state, cluster.event_for(entry))
        assert facts(cluster.state) == before
    else:
        check_starts_now(cluster.state, cluster.event_for(entry))
        assert "x" in cluster.submit(entry).running


def test_a_dry_run_shows_what_would_happen_and_changes_nothing():
    cluster = Cluster(running=[job("low", cpu=3, priority="low", preempt="freeze")])
    before = facts(cluster.state)

    _, tasks = rehearse(cluster.state, cluster.event_for(job("x", cpu=2, array="0-2")))

    assert [task.state for task in tasks] == ["running", "running", "pending"]
    assert (facts(cluster.state), cluster.state.decisions, cluster.state.unsaved.jobs) == (before, [], {})
