"""`dibs usage`."""

import csv
import json
import os

import pytest

from dibs.core.text.spreadsheets import usage_csv
from dibs.server.auth.people import user_name
from dibs.server.usage.report import days_between
from tests.site import gated, until

ME = user_name(os.getuid())
POLICY = f"""
groups:
  "=lab": {{members: ['{ME}'], quota: {{memory: 32Gi}}, budget: {{gpu_hours: 10, per: week}}}}
  wing: {{members: ['{ME}']}}
apps:
  solver: {{command: [sleep, "0.2"], resources: {{cpu: 4, memory: 16Gi}}}}
"""


@pytest.fixture
def lab(fresh):
    return fresh.start("--cpu", "900", "--memory", "64Gi", "--gpu", "1", policy=POLICY)


def test_a_job_is_counted_as_it_runs_and_only_to_its_end_if_the_server_was_down(lab):
    job = lab.submit(gated("job"), cpu=900, gpu=1, memory="2Gi")
    lab.started("job")
    until(lambda: lab.client.usage()["rows"][0]["cpu_hours"] > 0.01, "some use")
    lab.kill_server()
    lab.release("job")
    lab.dibs("ls")
    ended = lab.client.wait(job)

    hours = (ended["finished"] - ended["started"]) / 3600
    (row,) = lab.json("usage")["rows"]
    assert (row["name"], row["jobs"]) == (ME, 1)
    assert row["cpu_hours"] == pytest.approx(900 * hours, abs=0.001)
    assert (row["gpu_hours"], row["memory_gib_hours"]) == pytest.approx((hours, 2 * hours), abs=0.00001)
    assert row["cpu_time"] == pytest.approx(ended["cpu_time"] or 0, abs=0.001)


def test_the_report_by_app_and_group_as_text_and_csv(lab):
    jobs = [lab.submit([], app="solver") for _ in range(3)] + [lab.submit(["true"])]
    *solvers, _ = map(lab.client.wait, jobs)
    measured = all(job["peak_memory"] for job in solvers)

    assert {row["name"]: row["jobs"] for row in lab.json("usage", "--by", "App")["rows"]} == {"solver": 3, None: 1}
    table = list(csv.DictReader(lab.dibs("usage", "--by", "group", "--csv").stdout.splitlines()))
    assert [(row["group"], row["jobs"]) for row in table] == [("'=lab", "4"), ("wing", "4")]
    text = lab.dibs("usage", "--since", "7d").stdout
    assert all(part in text for part in (ME, "32Gi", "10 a week", "group =lab"))
    assert ("solver asks for 16Gi and peaked at" in text and "over 3 runs: ask for 64Mi." in text) == measured
    assert "Nothing ran from 2001-01-02 to 2001-01-31" in lab.dibs("usage", "--until", "2001-01-31").stderr


def test_the_days_name_those_who_used_most_and_add_up_to_the_totals(fresh):
    apps = {f"app{size}": {"command": ["sleep", "600"], "resources": {"cpu": 1000 + size}} for size in range(9)}
    fresh.start("--cpu", "10000", "--memory", "64Gi", policy=json.dumps({"apps": apps}))
    jobs = [fresh.submit([], app=app) for app in apps]
    fresh.client.cancel(fresh.reaches(jobs[-1], "running")["id"])
    fresh.client.wait(jobs[-1])

    report = fresh.client._object("GET", "/usage", query={"by": "app", "daily": "cpu_hours"})
    daily, totals = report["daily"], report["rows"]
    assert daily["names"] == [row["name"] for row in totals[:8]]
    by_name = zip(*([*day["hours"], day["others"]] for day in daily["days"]), strict=True)
    assert list(map(sum, by_name)) == pytest.approx([row["cpu_hours"] for row in totals], abs=0.00001)
    assert fresh.client._object("GET", "/usage", query={"daily": "gpu_hours"})["daily"] == {"names": [], "days": []}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--by", "team"], "user, group or app"),
        (["--since", "2025-02-30"], "neither a date nor a time ago"),
        (["--since", "03/04/2025"], "neither a date nor a time ago"),
        (["--since", "2025-02-02", "--until", "2025-02-01"], "after it ends"),
    ],
)
def test_a_mistake_is_named(site, flags, said):
    assert said in site.refusal("usage", *flags)


@pytest.mark.parametrize(
    ("since", "last", "days"),
    [(" 1970/1/3 ", "1970-01-03", range(2, 3)), ("1d", None, range(99, 101)), ("1900-01-01", "9d", range(92))],
)
def test_days_are_whole_and_both_ends_count(since, last, days):
    assert days_between(since, last, now=100.5 * 86400) == days


def test_no_name_becomes_a_formula_and_no_figure_an_exponent():
    names = ["=1+1", "+a", "-a", "@a", "a;=b", 'x,"y"', "a-b", None]
    figures = {"jobs": 10, "cpu_hours": 0.000001, "gpu_hours": 0, "memory_gib_hours": 1e17, "cpu_time": 1.5}
    report = {"by": "app", "rows": [{"name": name, **figures} for name in names]}
    heads, *rows = csv.reader(usage_csv(report).splitlines())

    assert heads == ["app", "jobs", "cpu_hours", "gpu_hours", "memory_gib_hours", "cpu_seconds_used"]
    assert [row[0] for row in rows] == ["'=1+1", "'+a", "'-a", "'@a", "a;'=b", 'x,"y"', "a-b", ""]
    assert rows[0][1:] == ["10", "0.000001", "0", "100000000000000000", "1.5"]
