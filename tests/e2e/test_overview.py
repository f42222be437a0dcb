"""Who holds what, the queue, use over time and a running job's use, from a real server."""

import sys

import pytest

from dibs import DibsError
from tests.site import until

GIB = 2**30
SLEEP = ["sleep", "600"]
BUSY = [sys.executable, "-c", "kept = b'x' * 60_000_000\nwhile True: pass"]


def get(site, path, **query):
    return site.client._object("GET", path, query)


def sizes(cpu=0, memory=0, gpu=0):
    return {"cpu": cpu, "memory": memory * GIB, "gpu": gpu}


def test_occupancy_shows_who_holds_what_what_is_idle_and_what_is_held_for_whom(site):
    large = site.submit(SLEEP, name="large", cpu=2, memory="4Gi", gpu=1)
    frozen = site.submit(SLEEP, name="frozen", cpu=1, memory="1Gi", gpu=0.25)
    site.client.suspend(frozen)
    waiting = site.submit(SLEEP, name="waiting", cpu=4, memory="1Gi", gpu=1)

    found = get(site, "/occupancy")
    (node,), (user,), totals = found["nodes"], found["users"], found["totals"]
    assert [(each["id"], each["resources"], each["gpus"], each["idle"]) for each in node["holders"]] == [
        (large, sizes(2, 4, 1), [{"index": 0, "share": 1}], sizes()),
        (frozen, sizes(0, 1, 0.25), [{"index": 1, "share": 0.25}], sizes(0, 1, 0.25)),
    ]
    assert node["holders"][1]["why_idle"]["code"] == "frozen"
    (hold,) = node["holds"]
    assert (hold["id"], hold["needs"], hold["gathered"]) == (waiting, sizes(4, 1, 1), sizes(2, 1, 0.75))
    assert hold["gpus"] == [{"index": 1, "share": 0.75}]
    assert node["slots_by_user"] == [{"user": user["user"], "slots": totals["slots_used"], "jobs": 2}]
    assert node["users"][0]["idle_gpus"] == [{"index": 1, "share": 0.25}]
    assert totals["offered"] == sizes(4, 8, 2)
    assert totals["used"] == user["used"] == node["users"][0]["used"] == node["used"] == sizes(2, 5, 1.25)
    assert totals["idle"] == user["idle"] == node["users"][0]["idle"] == node["idle"] == sizes(0, 1, 0.25)
    assert [each["id"] for each in get(site, f"/nodes/{node['name']}", skip=1)["holders"]] == [frozen]


def test_nodes_are_filtered_and_paged_but_the_totals_are_not(site):
    (node,) = site.client.nodes()
    for query, matching, listed in [
        ({"name": node["name"][1:].upper(), "pool": "default", "state": "ready"}, 1, 1),
        ({"skip": 1}, 1, 0),
        ({"name": "no such"}, 0, 0),
        ({"pool": "other"}, 0, 0),
        ({"state": "drained"}, 0, 0),
    ]:
        found = get(site, "/occupancy", **query)
        assert (found["matching"], len(found["nodes"]), found["totals"]["states"]) == (matching, listed, {"ready": 1})


def test_the_queue_is_in_order_with_one_row_for_an_array_and_starts_that_why_agrees_with(site):
    running = site.submit(SLEEP, cpu=4, time_limit="1h")
    array = site.submit(SLEEP, cpu=4, time_limit="10m", array="1-5%3")
    last = site.submit(SLEEP, cpu=4, time_limit="10m")
    urgent = site.submit(SLEEP, cpu=4, time_limit="5m", priority="high")
    site.submit(SLEEP, after=running)

    queue = get(site, "/queue")
    assert [(job["id"], job["tasks"]) for job in queue["jobs"]] == [(urgent, 1), (f"{array}_1", 3), (last, 1)]
    assert (queue["total"], queue["not_yet_queued"]) == (5, 3)
    for job in queue["jobs"]:
        why = site.client.why(job["id"])
        assert (job["reason"], job["expected_start"]["at"]) == (why["reason"], why["expected_start"]["at"])
    assert queue["jobs"][0]["expected_start"]["at"] == site.client.job(running)["started"] + 3600

    site.client.cancel(urgent)
    assert [job["id"] for job in get(site, "/queue", limit=1)["jobs"]] == [f"{array}_1"]


def test_a_running_job_is_measured_once_somebody_asks(site):
    job = site.submit(BUSY, gpu=1)
    use = until(lambda: (use := get(site, f"/jobs/{job}/use"))["cpu"] and use["memory"] > 60e6 and use)
    assert 0 < use["cpu"] < 1.5
    assert use["memory"] <= use["peak_memory"] < 120e6
    assert (use["gpu_active"] is None) == ("GPUs are not measured" in (use["message"] or ""))
    assert get(site, "/occupancy")["totals"]["measured"] == 1

    site.client.cancel(job)
    site.client.wait(job)
    assert get(site, f"/jobs/{job}/use") == dict.fromkeys(use) | {"message": "It is not running."}


@pytest.mark.slow
def test_a_short_job_counts_in_the_history_and_outlasts_a_restart(fresh):
    fresh.start("--cpu", "4", "--memory", "8Gi", policy=None)
    fresh.client.wait(fresh.submit(["sleep", "0.1"], cpu=4))
    fresh.dibs("server", "stop")
    fresh.start("--cpu", "4", "--memory", "8Gi", policy=None)

    for span in "1h", "30d":
        periods = get(fresh, "/occupancy/history", span=span)["periods"]
        assert [each["offered"] for each in periods] == [sizes(4, 8)] * len(periods)
        assert any(each["used"]["cpu"] > 0 and each["running_jobs"] > 0 for each in periods)


@pytest.mark.parametrize(
    ("path", "query", "code"),
    [
        ("/occupancy/history", {"span": "31d"}, "invalid"),
        ("/occupancy/history", {"span": "7"}, "invalid"),
        ("/queue", {"limit": 101}, "invalid"),
        ("/nodes/nowhere", {}, "unknown_node"),
        ("/jobs/99999999/use", {}, "unknown_job"),
    ],
)
def test_what_cannot_be_answered_is_refused(site, path, query, code):
    with pytest.raises(DibsError) as refused:
        get(site, path, **query)
    assert refused.value.code == code
