import gzip

import pytest

from dibs.simulator.traces.source import Source
from dibs.simulator.traces.swf import swf_workload
from tests.simulator.traces.files import jobs, read, refusal, replay, skipped, starts, swf, swf_row

FIFO = "scheduling: {order: fifo}"


def test_a_row_gives_its_user_size_and_times():
    workload = read("; UnixStartTime: 843480031\n" + swf(swf_row(at=5, runs=30, size=2, limit=60, user=7, allocated=3)))

    assert jobs(workload) == [(5, "user7", 30, {"cpu": 2000, "time_limit": 60})]
    assert ([node.cpu for node in workload.scenario.nodes], workload.began) == ([4000], 843480031)


@pytest.mark.parametrize("header", ["; MaxNodes: 8\n;MaxProcs:  1,024 (batch)", "; MaxProcs: -1\n; maxnodes: 1024."])
def test_the_machine_has_its_processors_or_failing_that_its_nodes(header):
    assert [node.cpu for node in read(f"{header}\n{swf_row()}").scenario.nodes] == [1024_000]


def test_what_was_allocated_stands_in_for_a_size_that_was_not_asked():
    assert jobs(read(swf(swf_row(size=-1, allocated=3, user=-1)))) == [
        (0, "unknown", 100, {"cpu": 3000, "time_limit": 100})
    ]


DROPPED = {
    "no number of processors": swf_row(size=-1),
    "no run time": swf_row(runs=0),
    "no requested time": swf_row(limit=-1),
    "no submit time": swf_row(at=-1),
    "more processors than the machine has": swf_row(size=2, allocated=5),
    "a time of over a hundred years": swf_row(at="1e300"),
    "not a row of 18 numbers": swf_row(runs="nan"),
}


@pytest.mark.parametrize(("cause", "row"), DROPPED.items(), ids=DROPPED)
def test_a_row_that_cannot_be_replayed_is_counted_with_its_first_line(cause, row):
    workload = read(swf(swf_row(), row, "", row))
    assert (len(jobs(workload)), skipped(workload)) == (1, {cause: (2, 4)})


def test_a_last_row_that_was_cut_short_is_not_taken_for_a_job():
    assert skipped(read(swf(swf_row(), swf_row(user=123)[:-19]))) == {"not a row of 18 numbers": (1, 4)}


def test_jobs_queue_by_time_and_then_as_in_the_file():
    workload = read(swf(swf_row(at=9, number=1), swf_row(at=3, number=3), swf_row(at=3, number=2)))
    assert [job.name for job in workload.scenario.arrivals] == ["job3", "job2", "job1"]


@pytest.mark.parametrize("runs", [100, 130])
def test_a_run_is_cut_to_its_limit_and_ends_well(runs):
    (life,) = replay(read(swf(swf_row(runs=runs, limit=100)))).simulation.lives.values()
    assert (life.job.state, life.job.finished) == ("succeeded", 100)


def test_first_come_order_is_easy_backfill():
    rows = swf_row(size=3), swf_row(at=1, size=4), swf_row(at=2, runs=5, limit=99), swf_row(at=3, runs=97, limit=97)
    assert starts(read(swf(*rows), policy=FIFO)) == [0, 100, 200, 3]


def test_memory_holds_nobody_back_whatever_the_policy_gives_each_job():
    assert starts(read(swf(*[swf_row()] * 4), policy="rules: [{for: everyone, default: {memory: 1Ti}}]")) == [0] * 4


def test_given_nodes_a_wide_job_is_spread_over_them():
    workload = read(swf(swf_row(size=2), swf_row(size=6), processors=6), nodes="nodes: [{name: a, cpu: 2, count: 3}]")

    assert [(asked["cpu"], asked.get("nodes")) for *_, asked in jobs(workload)] == [(2000, None), (2000, 3)]
    assert starts(workload) == [0, 100]


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_file_is_read_plain_or_gzipped_whatever_its_name_or_line_ends(tmp_path, packed):
    text = b"\xef\xbb\xbf; Installation: Link\xf6ping\r\n" + swf(swf_row()).replace("\n", "\r\n").encode()
    (tmp_path / "log").write_bytes(packed(text))
    assert jobs(swf_workload(Source.at(tmp_path / "log"))) == jobs(read(swf(swf_row())))


REFUSED = {
    "Add a first line such as `; MaxProcs: 128`": swf_row(),
    "Rows skipped: no run time (1, from line 3)": swf(swf_row(runs=-1)),
    "damaged or cut short": gzip.compress(swf(swf_row()).encode())[:-12],
    "Save it as UTF-8": swf(swf_row()).encode("utf-16"),
    "It is empty": " \n",
    "not a kind of file that Dibs can replay": "Dear all,\nthe cluster is down.",
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_a_file_that_cannot_be_replayed_is_told_why(message, text):
    assert message in refusal(text)


def test_a_policy_must_be_utf_8_and_may_then_hold_any_character():
    policy = 'rules: [{for: "user:josé", max: {cpu: 1}}]'
    assert "p.yaml is not UTF-8 text" in refusal(swf(swf_row()), policy=policy.encode("latin-1"))
    assert read(swf(swf_row()), policy=f"# \N{REPLACEMENT CHARACTER}\r\n{policy}\r\n").scenario.policy.rules
