"""What a replay comes to, and the report that shows it."""

import re
from html.parser import HTMLParser

import pytest

from dibs.core.text.units import DAY, HOUR
from dibs.simulator.report.page import report_of
from dibs.simulator.report.timelines import SLICES, Period
from dibs.simulator.summary import percentile
from dibs.simulator.wording import figures_of
from tests.simulator.traces.files import read, replay, swf, swf_row

FIFO = "scheduling: {order: fifo}"
LOG = swf(
    swf_row(user=1, size=4, runs=HOUR, limit=HOUR),
    swf_row(user=2, size=1, runs=HOUR, limit=2 * HOUR, number=2),
    swf_row(user=2, size=3, runs=HOUR, limit=HOUR, number=3),
    swf_row(user=2, size=4, runs=HOUR, limit=HOUR, number=4),
    swf_row(runs=0),
)


class Page(HTMLParser):
    """The text of each row of its tables, and every tag and attribute."""

    def __init__(self, html):
        super().__init__()
        self.rows, self.names, self._in_row = [], set(), False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *(name for name, _ in attrs)}
        if tag == "tr":
            self._in_row = True
            self.rows.append([])

    def handle_endtag(self, tag):
        self._in_row &= tag != "table"

    def handle_data(self, data):
        if self._in_row and data.strip():
            self.rows[-1].append(data.strip())


def pick(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_waits_and_shares_by_user_and_by_size():
    found = replay(read(LOG, policy=FIFO)).findings

    assert pick(found["users"], "user", "jobs", "cpu_hours", "cpu_share", "mean_wait", "max_wait") == [
        ("user2", 3, 8, 2 / 3, 4 * HOUR / 3, 2 * HOUR),
        ("user1", 1, 4, 1 / 3, 0, 0),
    ]
    assert pick(found["sizes"], "cpus", "jobs", "mean_wait") == [("up to 1", 1, HOUR), ("2 to 4", 3, HOUR)]


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(1, count + 1), 99) for count in (1, 100, 101, 200)] == [1, 99, 100, 198]


def test_a_gang_counts_once_and_by_its_whole_size():
    found = replay(read("nodes: [{name: a, cpu: 4, count: 2}]\njobs: [{nodes: 2, cpu: 4, runs_for: 1h}]")).findings
    assert (pick(found["users"], "jobs", "cpu_hours"), pick(found["sizes"], "cpus")) == ([(1, 8)], [("5 to 16",)])


def test_a_policy_refuses_traced_jobs_as_it_would_real_ones():
    found = replay(read(LOG, policy="rules: [{for: everyone, max: {cpu: 3, time_limit: 1h}}]")).findings

    assert (found["overall"]["jobs"], found["overall"]["refused"], found["overall"]["mean_wait"]) == (4, 3, 0)
    assert pick(found["refusals"], "cause", "jobs", "first_job") == [
        ("over limit (cpu), by the max of rule 1 (for everyone)", 2, "job1"),
        ("over limit (time_limit), by the max of rule 1 (for everyone)", 1, "job2"),
    ]


def test_a_refusal_names_a_slurm_job_by_its_id():
    sacct = "JobID|JobName|Submit|Elapsed|NCPUS\n7044_2|bash|2026-03-01T10:00:00|02:00:00|4"
    (refusal,) = replay(read(sacct, policy="rules: [{max: {cpu: 1}}]")).findings["refusals"]
    assert refusal["first_job"] == "7044_2 bash"


@pytest.mark.parametrize(("rule", "waited"), [("max: {cpu: 0.5}", False), ("budget: {cpu_hours: 0, per: day}", True)])
def test_a_policy_that_runs_nothing_does_not_get_the_best_figures(rule, waited):
    workload = read(LOG, policy=f"rules: [{{{rule}}}]")
    rows = Page(report_of(workload, [replay(workload)])).rows

    assert (["Mean wait", "-"] not in rows) == waited
    assert ["Mean bounded slowdown", "-"] in rows
    assert next(row for row in rows if row[0] == "user1")[-1] == "-"


def test_a_time_axis_has_two_to_six_marks_whatever_its_length():
    for length in (3 * 1.1**power for power in range(200)):
        assert 2 <= len(Period(0, length).ticks(began=10_000.3 * DAY)) <= 6, length


def test_what_a_trace_leaves_unsaid_comes_from_the_policy():
    sacct = "JobID|Submit|Elapsed|NCPUS\n1|2026-03-01T10:00:00|02:00:00|1"
    played = replay(read(sacct, policy="rules: [{for: everyone, default: {memory: 3Gi, time_limit: 1h}}]"))
    (life,) = played.simulation.lives.values()

    assert (life.job.terms.request.memory, life.ran_for) == (3 * 2**30, HOUR)
    assert ("Hit their time limit", ["1"]) in [figure[:2] for figure in figures_of([played])]


def test_equal_requests_of_two_people_are_each_judged_by_their_own_rules():
    found = replay(read(LOG, policy='rules: [{for: "user:user2", max: {cpu: 3}}]')).findings
    assert pick(found["users"], "user", "refused") == [("user1", 0), ("user2", 1)]


def test_slices_hold_the_mean_of_what_overlaps_them():
    series = Period(100, 100 + 10 * SLICES).sliced([(105, 130, 4), (0, 101, 10), (1e9, 2e9, 7)])
    assert series == pytest.approx([3, 4, 4, *[0] * (SLICES - 3)])


def test_the_report_has_both_policies_and_all_that_was_left_out():
    workload, capped = read(LOG, policy=FIFO), read(LOG, policy=FIFO + "\nrules: [{for: everyone, max: {cpu: 3}}]")
    html = report_of(workload, [replay(workload, "open"), replay(capped, "capped")])
    rows = Page(html).rows

    assert ["Mean wait", "1h", "0s", "from 0"] in rows
    assert ["Refused", "0", "2", "-2"] in rows
    assert "Each change is from capped to open." in html
    assert ["No wait", "open:", "25.0%", "capped:", "100.0%"] in rows
    assert ["10m to 1h", "open:", "50.0%", "capped:", "0.0%"] in rows
    assert ["no run time", "1", "7"] in rows
    assert next(row for row in rows if row[0] == "user1")[-3:] == ["capped:", "-", "-"]  # No wait is not a wait of 0.
    assert any(row[:2] == ["over limit (cpu), by the max of rule 1 (for everyone)", "2"] for row in rows)
    assert re.findall(r'aria-label="CPUs in use, of 4 \((\w+)\)\. ([0-9.]+) on', html) == [
        ("open", "4.0"),
        ("capped", "1.3"),
    ]


def test_the_report_loads_nothing_and_keeps_names_as_text():
    name = "<img src=x onerror=alert(1)>\"'"
    rows = [f"{number}|{name}|{name}|2026-03-01T10:00:00|02:00:00|cpu={number},gres/gpu=1" for number in (1, 9)]
    workload = read(
        "\n".join(["JobID|User|JobName|Submit|Elapsed|AllocTRES", *rows]), nodes="nodes: [{name: a, cpu: 2, gpu: 1}]"
    )
    html = report_of(workload, [replay(workload, name)] * 2)

    assert Page(html).names.isdisjoint({"img", "onerror", "script", "link", "src", "href"})
    assert not re.search(r"url\(|@import", html)
    assert "It begins on 1 Mar 2026." in html
    assert [name, "2"] in [row[:2] for row in Page(html).rows]


@pytest.mark.parametrize("jobs", ["[]", "[{cpu: 9, runs_for: 1s}]", "[{runs_for: 0s}]"])
def test_a_replay_in_which_nothing_ran_has_a_report_all_the_same(jobs):
    workload = read(f"nodes: [{{name: a, cpu: 1}}]\njobs: {jobs}")
    assert ["CPU utilisation", "0.0%"] in Page(report_of(workload, [replay(workload)])).rows


def test_the_report_does_not_grow_with_the_trace():
    def size(count):
        workload = read(swf(*(swf_row(at=100 * number, user=number) for number in range(count))))
        return len(report_of(workload, [replay(workload)]))

    assert size(1000) < 1.2 * size(120)
