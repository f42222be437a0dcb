"""`dibs simulate` with traces. None of these but the last needs a server."""

import gzip
import os
import pty
import signal
import socket
from pathlib import Path

import pytest

from dibs.cli.simulate.progress import LINE_EVERY, progress
from dibs.core.nodes.spec import NodeSpec
from tests.past import Past
from tests.simulator.traces.files import swf, swf_row

EXAMPLES = Path(__file__).parents[2] / "examples"
LOG = swf(*(swf_row(at=number, size=4, user=number % 2) for number in range(50)), swf_row(runs=-1))


@pytest.fixture
def desk(fresh):
    (fresh.work / "log.swf").write_text(LOG)
    return fresh


def test_a_long_trace_is_summed_up_with_what_was_skipped(desk):
    result = desk.dibs("simulate", "log.swf", "--policy", EXAMPLES / "first-come.yaml")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]

    assert lines[0] == "Replayed log.swf: 50 jobs of 2 users over 1h23m, on 1 node with 4 CPUs. It leaves out 1 row."
    assert {"user0 25 50.0% 40m 1h19m 1h19m 24.76", "p99 wait: 1h20m51s", "1 row, first on line 53: no run time"} < {
        *lines
    }
    assert not desk.home.exists()


def test_two_policies_side_by_side_from_a_pipe(desk):
    (desk.work / "log.gz").write_bytes(gzip.compress(LOG.encode()))
    (desk.work / "strict.yaml").write_text('rules: [{for: "user:user1", max: {cpu: 2}}]')
    with (desk.work / "log.gz").open("rb") as log:
        results = desk.json("simulate", "-", "--against", "strict.yaml", "--report", "out.html", stdin=log)
    against = results["against"]

    assert (len(results["jobs"]), results["summary"]["jobs"], results["refusals"]) == (50, 50, [])
    assert results["skipped"] == [{"cause": "no run time", "rows": 1, "first_line": 53}]
    assert (against["policy"], against["overall"]["refused"], against["refusals"][0]["jobs"]) == ("strict.yaml", 25, 25)
    assert "Refused under <bdi>strict.yaml" in (desk.work / "out.html").read_text()


def test_another_order_keeps_the_rest_of_the_policy(desk):
    (desk.work / "s.yaml").write_text("""
        policy: {rules: [{for: everyone, max: {time_limit: 1h}}]}
        nodes: [{name: a, cpu: 1}]
        jobs: [{user: ada, runs_for: 2h, repeat: {every: 0s, times: 3}}, {user: bo, at: 1m, runs_for: 1m}]
    """)
    rows = [line.split() for line in desk.dibs("simulate", "s.yaml", "--against", "FIFO").stdout.splitlines()]
    own, in_turn, change = next(row[3:] for row in rows if row[:1] == ["bo"])

    assert (in_turn, change[0]) == ("2h59m", "-"), own
    assert ["Hit", "their", "time", "limit", "3", "3", "same"] in rows
    assert " ".join(rows[0]).endswith("MEAN WAIT (the scenario's) MEAN WAIT (order: fifo) CHANGE")
    assert " ".join(rows[-1]) == "Each change is from order: fifo to the scenario's."
    assert "a policy file, fifo or fair" in desk.refusal("simulate", "s.yaml", "--against", "fcfs")


def test_the_example_trace_has_one_job_for_each_that_ran(desk):
    traces = EXAMPLES / "traces"
    results = desk.json("simulate", traces / "sacct.txt", "--nodes", traces / "nodes.yaml")
    assert [(job["state"], job["nodes"]) for job in results["jobs"]].count(("succeeded", 2)) == 1
    assert (len(results["jobs"]), results["overall"]["refused"]) == (results["summary"]["jobs"], 0)


def test_a_report_that_cannot_or_must_not_be_written_is_refused_first(desk):
    (desk.work / "bad.txt").write_text("Not a trace.")
    (desk.work / "link.html").symlink_to("log.swf")

    assert "absent/out.html: No such file" in desk.refusal("simulate", "bad.txt", "--report", "absent/out.html")
    assert "which is an input" in desk.refusal("simulate", "log.swf", "--report", "link.html")
    assert "which is not a page" in desk.refusal("simulate", "bad.txt", "--report", "log.swf")
    assert (desk.work / "log.swf").read_text() == LOG


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_nothing_behind(desk):
    (desk.work / "long.yaml").write_text("""
        until: 36500d
        nodes: [{name: a, cpu: 1}]
        jobs: [{preempt: freeze, user: ada}, {preempt: freeze, user: bo}]
        policy: {scheduling: {quantum: 1s}}
    """)
    screen, terminal = pty.openpty()
    process = desk.spawn("simulate", "long.yaml", "--report", "out.html", stderr=terminal)
    os.close(terminal)
    shown = os.read(screen, 1000)
    process.send_signal(signal.SIGINT)

    assert (process.communicate()[0], process.returncode) == ("", 130)
    shown += os.read(screen, 10_000)
    os.close(screen)
    assert b"0%  Replaying long.yaml" in shown
    assert shown.endswith(b"\r\x1b[K\r\n")
    assert not (desk.work / "out.html").exists()


def test_without_a_terminal_progress_is_a_line_now_and_then(capsys):
    moments = iter(range(100))
    with progress("Replaying", lambda: next(moments)) as show:
        for step in range(1, 2 * LINE_EVERY + 2):
            show(step / 100)
    assert capsys.readouterr() == ("", f"Replaying: {LINE_EVERY}%\nReplaying: {2 * LINE_EVERY}%\n")


def test_a_site_replays_its_own_history_under_its_own_policy_and_another(fresh):
    assert "either a FILE, or --history" in fresh.refusal("simulate", status=2)
    assert "--history: '7' has no unit" in fresh.refusal("simulate", "--history", "7")
    policy = "rules: [{for: everyone, default: {cpu: 2}}]"
    past = Past(fresh, policy, [NodeSpec(socket.gethostname(), 2000, 2**30)])
    past.submit("ada", "first", "1h")
    past.submit("bo", "second", "1h")
    past.until("3h")
    past.close()
    fresh.start("--cpu", "2", "--memory", "1Gi", policy=policy)
    arguments = "--history", "7d", "--against", EXAMPLES / "first-come.yaml", "--report", "out.html"
    results = fresh.json("simulate", *arguments)

    assert [job["started"] - past.began for job in results["jobs"]] == pytest.approx([0, 3600], abs=0.01)
    assert results["against"]["overall"]["max_wait"] == 0  # Its default is 1 CPU, so both fit.
    assert "Policy: <bdi>the site&#39;s</bdi>" in (fresh.work / "out.html").read_text()
