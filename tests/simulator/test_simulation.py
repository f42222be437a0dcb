import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from dibs.core.policy.control import Control
from dibs.core.policy.model import Policy, Scheduling
from dibs.core.text.units import DAY, GIB, HOUR, MINUTE
from dibs.documents.policy.spec import read_policy
from dibs.simulator.results import results_of
from dibs.simulator.scenario import read_scenario
from dibs.simulator.simulation import Simulation

ROOT = Path(__file__).parents[2]


def simulate(text):
    results = results_of(Simulation(read_scenario(text, "s.yaml")).run())
    return json.loads(json.dumps(results, allow_nan=False))


def on_one_cpu(*jobs, until="null"):
    return simulate(f"until: {until}\nnodes: [{{name: a, cpu: 1}}]\njobs: [{', '.join(jobs)}]")


def column(results, key):
    return [job[key] for job in results["jobs"]]


def test_the_results_have_the_shape_that_scripts_rely_on():
    results = simulate("""
        policy: {}
        until: 24h
        nodes:
          - {name: a, cpu: 8, memory: 32Gi, gpu: 2, gpu_model: T4, role: hybrid}
        jobs:
          - {name: wide, user: ada, at: 7m, runs_for: 10m, cpu: 8, memory: 1Gi, time_limit: 1h}
          - {name: small, user: bo, at: 0s, runs_for: 10m, cpu: 1, memory: 1Gi, repeat: {every: 1m, times: 500}}
    """)
    wide = next(job for job in results["jobs"] if job["name"] == "wide")
    expected = {
        "id": "8",
        "user": "ada",
        "state": "succeeded",
        "exit_code": 0,
        "resources": {"cpu": 8, "memory": GIB, "gpu": 0},
        "node": "a",
        "controller": "a",
        "gpus": [],
        "submitted": 7 * MINUTE,
        "started": 16 * MINUTE,
        "finished": 26 * MINUTE,
        "preemptions": 0,
    }

    assert {key: wide[key] for key in expected} == expected
    assert {"code", "message"} <= set(wide["reason"])
    assert list(results["summary"]) == ["jobs", "mean_wait", "max_wait", "mean_bounded_slowdown", "utilisation"]
    assert column(results, "state") == ["succeeded"] * 501


def test_the_summary_by_hand():
    results = on_one_cpu(
        "{runs_for: 100s}", "{runs_for: 5s}", "{at: 205s, runs_for: 10s, cpu: 0.5}", "{cpu: 9, runs_for: 1s}"
    )

    assert results["summary"] == pytest.approx(
        {"jobs": 4, "mean_wait": 100 / 3, "max_wait": 100, "mean_bounded_slowdown": 12.5 / 3, "utilisation": 110 / 215}
    )


def test_a_job_that_never_starts_counts_with_its_wait_so_far():
    results = on_one_cpu("{}", "{at: 10m}", "{at: 2h}", until="1h")

    assert (column(results, "started"), column(results, "finished")) == ([0, None], [None, None])
    assert (results["summary"]["max_wait"], results["summary"]["utilisation"]) == (50 * MINUTE, 1)
    assert results["jobs"][1]["reason"]["code"] == "holding"


def test_no_jobs_give_a_summary_all_the_same():
    assert list(on_one_cpu()["summary"].values()) == [0, 0, 0, 1, 0]


@pytest.mark.parametrize(("preempt", "finished"), [("requeue", 17), ("freeze", 11)])
def test_a_requeued_job_starts_over_and_a_frozen_one_carries_on(preempt, finished):
    results = on_one_cpu(f"{{runs_for: 10m, preempt: {preempt}}}", "{at: 6m, runs_for: 1m, priority: high}")

    assert [results["jobs"][0][key] for key in ("started", "finished", "preemptions")] == [0, finished * MINUTE, 1]


def test_a_job_that_runs_exactly_its_limit_succeeds_however_often_it_is_frozen():
    frozen = "{runs_for: 100.1s, time_limit: 100.1s, preempt: freeze, at: 0.1s}"
    results = on_one_cpu(frozen, "{at: 0.7s, runs_for: 0.3s, priority: high, repeat: {every: 1.1s, times: 50}}")

    assert set(column(results, "state")) == {"succeeded"}


OUTCOMES = {
    "too large": ("{cpu: 2, runs_for: 1m}", "refused", "too_large"),
    "immediate, with no room": ("{immediate: true, runs_for: 1m}", "refused", "not_immediate"),
    "immediate, just as room is freed": ("{immediate: true, at: 1m, runs_for: 1m}", "succeeded", "succeeded"),
    "past its time limit": ("{runs_for: 2h, time_limit: 1h}", "failed", "time_limit"),
    "failing every retry": ("{runs_for: 1m, exit_code: 3, retries: 2}", "failed", "exit_code"),
}


@pytest.mark.parametrize(("entry", "state", "code"), OUTCOMES.values(), ids=OUTCOMES)
def test_outcomes(entry, state, code):
    job = on_one_cpu("{runs_for: 1m}", entry)["jobs"][1]

    assert (job["state"], job["reason"]["code"]) == (state, code)


def test_after_may_name_a_job_further_down_the_file():
    results = on_one_cpu("{name: sum, after: parts, runs_for: 1m}", "{name: parts, array: 0-1, runs_for: 1m}")

    assert list(zip(column(results, "id"), column(results, "started"), strict=True)) == [
        ("1_0", 0),
        ("1_1", 60),
        ("2", 120),
    ]


def test_a_job_after_a_refused_one_is_refused():
    results = on_one_cpu("{name: huge, cpu: 2, runs_for: 1m}", "{after: huge, runs_for: 1m}")

    assert column(results, "state") == ["refused", "refused"]


def test_a_control_node_runs_nothing_and_controls_the_rest():
    results = simulate(
        "nodes: [{name: head, cpu: 8, role: control}, {name: a, cpu: 1}]\njobs: [{runs_for: 1m, array: 0-1}]"
    )

    assert (column(results, "node"), column(results, "controller")) == (["a", "a"], ["head", "head"])


LESSONS = {
    "control-capacity.yaml": lambda jobs: [job["started"] for job in jobs] == [0, 10 * MINUTE],
    "pools.yaml": lambda jobs: (
        [(job["pool"], job["started"]) for job in jobs[1:]] == [("own", 0), ("default", 0), ("own", HOUR)]
    ),
    "growth.yaml": lambda jobs: [job["node"] for job in jobs] == ["lab", "small-1", "small-1", "gpu-1"],
    "gang.yaml": lambda jobs: [job["started"] for job in jobs] == [0, HOUR, HOUR, 2 * MINUTE],
    "backfill.yaml": lambda jobs: [job["started"] for job in jobs] == [0, HOUR, 1.5 * HOUR, 3 * MINUTE],
    "guarantee.yaml": lambda jobs: [job["started"] for job in jobs[4:]] == [10 * MINUTE, 10 * MINUTE, 40 * MINUTE],
    "max-wait.yaml": lambda jobs: [job["started"] for job in jobs if job["name"] == "patient"] == [2.25 * HOUR],
    "taking-turns.yaml": lambda jobs: min(job["ran_for"] for job in jobs) >= 0.15 * DAY,
    "worker-pool.yaml": lambda pool: (
        (pool["tasks"]["done"], pool["tasks"]["interrupted"]) == (22, 0)
        and [(each["id"], each["node"], each["started"]) for each in pool["replicas"]]
        == [("1_0", "b", HOUR), ("1_1", "b", HOUR)]
    ),
}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/scenarios/*")), ids=lambda path: path.name)
def test_each_example_shows_what_it_says(path):
    results = simulate(path.read_text())

    assert LESSONS[path.name](results["jobs"] or results["services"][0])


def test_of_two_jobs_with_control_room_for_one_the_second_waits_with_that_reason():
    first, second = simulate("until: 5m\n" + (ROOT / "examples/scenarios/control-capacity.yaml").read_text())["jobs"]

    assert (first["state"], first["node"], first["controller"]) == ("running", "worker", "head")
    assert (second["state"], second["reason"]["code"]) == ("pending", "control_capacity")


def test_the_manual_has_every_control_key_with_its_real_default():
    table = (ROOT / "docs/topics/control.md").read_text().partition("## Policy")[2].partition("\n## ")[0]
    defaults = dict(re.findall(r"(?m)^\| `(\w+)` \| `([\w.]+)` \|", table))

    assert list(defaults) == [field.name for field in fields(Control)]
    assert read_policy(json.dumps({"control": defaults}), "manual") == Policy()


def test_the_scenario_in_the_manual_runs():
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/topics/simulator.md").read_text(), re.DOTALL)[1]

    assert set(column(simulate(text), "state")) == {"succeeded"}


def test_the_service_in_the_manual_runs():
    text = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/topics/simulator.md").read_text(), re.DOTALL)[1]

    assert simulate(text)["services"][0]["tasks"]["done"] == 100


def test_the_manual_has_every_scheduling_key_with_its_real_default():
    table = (ROOT / "docs/topics/scheduling.md").read_text().partition("## Policy")[2]
    defaults = dict(re.findall(r"(?m)^\| `(\w+)` \| `(\w+)` \|", table))

    assert list(defaults) == [field.name for field in fields(Scheduling)]
    assert read_policy(json.dumps({"scheduling": defaults}), "manual") == Policy()
