import pytest
from click.testing import CliRunner

from dibs.cli.simulate import command
from dibs.core.text.units import GIB, HOUR, MIB, MINUTE
from tests.simulator.test_simulation import simulate

TWO_NODES = "until: 2h\nnodes: [{name: a, cpu: 2}, {name: b, cpu: 4}]\n"
TWO_LONG_TASKS = "tasks: [{runs_for: 1h}, {runs_for: 1h}]"


def service(keys, more="", until="2h"):
    return simulate(f"{TWO_NODES.replace('2h', until)}services: [{{{keys}}}]\n{more}")["services"][0]


def counts(result):
    return [result["tasks"][key] for key in ("done", "interrupted", "running", "waiting")]


def test_the_results_have_the_shape_that_scripts_rely_on():
    results = simulate(TWO_NODES + "services: [{cpu: 3, tasks: [{runs_for: 50m, repeat: {every: 10m, times: 4}}]}]")
    [result] = results["services"]

    assert [result[key] for key in ("name", "owner", "state", "wanted")] == ["service1", "user", "running", 1]
    assert [(each["id"], each["busy"]) for each in result["replicas"]] == [("1_0", True)]
    assert result["tasks"] == {
        "done": 2,
        "interrupted": 0,
        "running": 1,
        "waiting": 1,
        "mean_wait": (0 + 40 + 80 + 90) * MINUTE / 4,
        "max_wait": 90 * MINUTE,
    }
    assert (results["jobs"], results["summary"]["utilisation"], result["refused_changes"]) == ([], 0.5, [])


CHANGES = {
    "a scale-down waits": ("scale: [{at: 1m, replicas: 1}]", "", [2, 0, 0, 0]),
    "a deadline after the tasks' end": ("scale: [{at: 1m, replicas: 1, deadline: 59m}]", "", [2, 0, 0, 0]),
    "a deadline before it": ("scale: [{at: 1m, replicas: 1, deadline: 58m}]", "", [2, 1, 0, 0]),
    "force": ("scale: [{at: 1m, replicas: 0, force: true}]", "", [0, 2, 0, 2]),
    "a drain waits": ("", "drains: [{node: a, at: 1m}]", [2, 0, 0, 0]),
    "a drain's deadline": ("", "drains: [{node: a, at: 1m, deadline: 1m}]", [2, 2, 0, 0]),
    "a node resumed in time": ("", "drains: [{node: a, at: 1m, deadline: 2m, resume_at: 2m}]", [2, 0, 0, 0]),
    "a time limit": ("time_limit: 50m", "", [0, 4, 2, 0]),
    "an urgent job": ("preempt: freeze", "jobs: [{at: 1m, cpu: 2, array: 0-2, priority: high}]", [2, 0, 0, 0]),
}


@pytest.mark.parametrize(("keys", "more", "expected"), CHANGES.values(), ids=CHANGES)
def test_what_interrupts_a_task(keys, more, expected):
    assert counts(service(f"replicas: 2, {TWO_LONG_TASKS}, {keys}", more)) == expected


def test_an_interrupted_task_is_taken_at_once_by_an_idle_worker():
    result = service(
        "replicas: 3, stops_in: 9s, tasks: [{runs_for: 1h}]", "drains: [{node: a, at: 1m, force: yes}]", "61m"
    )

    assert counts(result) == [1, 1, 0, 0]


def test_a_scale_down_that_is_still_pending_says_why():
    result = service(f"replicas: 2, {TWO_LONG_TASKS}, scale: [{{at: 1m, replicas: 1}}]", until="30m")

    assert result["reason"]["code"] == "scale_down_pending"


@pytest.mark.parametrize(("keys", "at_30m"), [("", 2), ("per_replica: 2", 1), ("min_replicas: 1, busy_share: 50%", 4)])
def test_a_pool_autoscales_with_its_tasks(keys, at_30m):
    keys = f"max_replicas: 5, {TWO_LONG_TASKS}, {keys}"

    assert [service(keys, until=until)["wanted"] for until in ("30m", "3h")] == [at_30m, 1]


@pytest.mark.parametrize(("until", "state"), [("89m", "running"), ("91m", "stopped")])
def test_the_idle_clock_starts_when_the_last_task_ends(until, state):
    keys = "idle_timeout: 30m, listen: socket, tasks: [{at: 0.1s, runs_for: 1h}]"

    assert service(keys, until=until)["state"] == state


def test_a_service_file_can_be_pasted_in():
    result = service("command: ./work, resources: {memory: 1Gi}, sidecars: {log: {cpu: 0.5}}, health_command: ./ok")

    assert result["resources"] == {"cpu": 1.5, "memory": GIB + 128 * MIB, "gpu": 0}
    assert result["replicas"][0]["health"] == "healthy"


def test_services_and_jobs_compete_for_the_same_room():
    text = "services: [{replicas: 6, scale: [{at: 1h, replicas: 5}]}]\njobs: [{at: 1m, runs_for: 1m}]"

    assert simulate(TWO_NODES + text)["jobs"][0]["started"] == HOUR


def test_the_command_prints_services_with_what_was_refused(tmp_path):
    (tmp_path / "s.yaml").write_text(
        f"{TWO_NODES}policy: {{rules: [{{for: everyone, quota: {{cpu: 2}}}}]}}\nservices:\n"
        f"- {{name: pool, {TWO_LONG_TASKS}, scale: [{{at: 1m, replicas: 3}}]}}\n- {{name: huge, replicas: 9}}"
    )

    lines = [
        " ".join(line.split())
        for line in CliRunner().invoke(command.simulate, [str(tmp_path / "s.yaml")]).output.splitlines()
    ]

    assert lines[1] == "pool user running 2 0 0 1h 1 wanted, 1 running."
    assert lines[2].startswith("huge user refused 0 0 0 0s 9 replicas would need")
    assert lines[3].startswith("Scaling pool at 1m was refused. 3 replicas would need")


def test_a_replica_that_asks_to_be_frozen_is_requeued_as_on_a_server():
    urgent = "jobs: [{at: 1m, cpu: 2, array: 0-2, priority: high, runs_for: 1m}]"

    assert [each["attempts"] for each in service("preempt: freeze", urgent)["replicas"]] == [2]
