"""Saving and running projects."""

import os
import pty
from pathlib import Path

from dibs.core.text.units import GIB, MIB

EXAMPLES = Path(__file__).parents[2] / "examples"
POLICY = """\
apps:
  solver:
    - {version: 1, command: [sh, -c, echo solve 1 $DIBS_CPU $DIBS_MEMORY >> order], resources: {cpu: 1}}
    - {version: 2, command: [sh, -c, echo solve 2 $DIBS_CPU $DIBS_MEMORY >> order], resources: {cpu: 2}}
rules:
  - {max: {memory: 4Gi}}
  - {app: solver, from_version: 2, max: {memory: 2Gi}}
  - {for: "user:bo", max: {memory: 1Gi}}
"""
STEPS = """\
steps:
  solve: {app: solver@1, after: mesh, memory: 3Gi}
  mesh: {command: [sh, -c, echo mesh >> order]}
"""


def saved(site, name):
    site.client.apply_policy(POLICY)
    (site.work / f"{name}.yaml").write_text(STEPS)
    site.dibs("project", "apply", f"{name}.yaml")
    return name


def run(site, *arguments):
    site.dibs("wait", *site.dibs("project", "run", *arguments).stdout.split())
    return site.lines("order")


def test_steps_run_in_order_with_what_was_saved(site):
    assert run(site, saved(site, "ordered")) == ["mesh", f"solve 1 1 {3 * GIB}"]


def test_an_upgrade_keeps_the_overrides_and_lists_what_is_now_over_a_limit(site):
    name = saved(site, "upgraded")

    said = site.dibs("project", "set", name, "solve", "--app", "solver@2").stderr

    assert "Step solve cannot run as it stands. It asks for 3Gi of memory" in said
    assert site.json("project", "show", name)["steps"][0]["overrides"] == {"memory": 3 * GIB}
    assert "Nothing was run. With --fit" in site.refusal("project", "run", name)
    assert site.client.jobs() == site.lines("order") == []
    assert run(site, name, "--fit") == ["mesh", f"solve 2 2 {2 * GIB}"]
    site.dibs("project", "set", name, "solve", "--retries", "1")
    site.dibs("project", "set", name, "solve", "--unset", "memory")
    assert site.client.project(name)["steps"][0]["resources"] == {"cpu": 2, "memory": 512 * MIB, "gpu": 0}


def test_a_new_policy_lists_the_steps_that_it_breaks(site):
    name = saved(site, "broken")
    notices = site.client.apply_policy(POLICY.replace("4Gi", "2Gi"), dry_run=True)["notices"]
    assert any(f"/{name} can no longer run as saved. It asks for 3Gi" in notice for notice in notices)


def test_what_is_refused_is_not_saved(site):
    name = saved(site, "kept")
    before = site.client.project(name)
    (site.work / "kept.yaml").write_text(STEPS.replace("3Gi", "5Gi"))
    refused = {
        ("set", name, "solve", "--memory", "5Gi"): "may ask for is 4Gi",
        ("set", name, "solve", "--memory", "0"): "--memory: '0' is too little",
        ("set", name, "solve", "--app", "solver@3"): "There is no solver@3",
        ("set", name, "slove", "--cpu", "1"): "Did you mean 'solve'?",
        ("set", name, "solve"): "Name a resource",
        ("set", "kpet", "solve", "--cpu", "1"): "Did you mean 'kept'?",
        ("apply", "kept.yaml"): "Nothing was saved",
    }
    for arguments, message in refused.items():
        assert message in site.refusal("project", *arguments)
    assert site.client.project(name) == before


def test_a_step_whose_program_is_missing_stops_the_whole_run(site):
    site.client.apply_project("steps: {a: {command: touch ran}, b: {command: ./gone}}", file_name="missing.yaml")
    assert "Step b: The program" in site.refusal("project", "run", "missing")
    assert site.client.jobs() == []
    assert not (site.work / "ran").exists()


def test_an_older_file_says_which_overrides_it_drops(site):
    name = saved(site, "older")
    site.client.set_step(name, "solve", cpu=2)
    assert "Step solve no longer overrides cpu" in site.dibs("project", "apply", "older.yaml").stderr


def test_sharing_asks_on_a_terminal_and_can_be_undone(site):
    name = saved(site, "asked")
    for answer, status, shared_with in (b"n\n", 1, []), (b"y\n", 0, ["user:bo"]):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        assert "bo, step solve:" in site.dibs("project", "share", name, "bo", stdin=terminal, status=status).stdout
        os.close(keyboard)
        os.close(terminal)
        assert site.client.project(name)["shared_with"] == shared_with

    assert "shared with bo, who cannot" in site.dibs("project", "set", name, "mesh", "--memory", "2Gi").stderr
    assert site.json("project", "unshare", name, "bo")["shared_with"] == []
    site.dibs("project", "delete", name)
    assert name not in [project["name"] for project in site.json("project", "list")]


def test_the_examples_work_together(site):
    site.dibs("policy", "apply", EXAMPLES / "policy.yaml")
    site.dibs("project", "apply", EXAMPLES / "study.yaml")
    jobs = site.json("project", "run", "study")["jobs"]
    assert [site.output(job["id"]) for job in jobs] == ["meshing\n", "solving with 2.10 --steps 100\n", "reporting\n"]


def test_the_latest_run_is_kept_until_the_project_is_deleted(site):
    steps = "steps: {db: {command: sleep 600, service: true}, a: {command: 'false'}, b: {command: 'true', after: a}}"
    assert site.client.apply_project(steps, file_name="tracked.yaml")["run"] is None
    site.client.run_project("tracked", directory=site.work)
    failed, cancelled = (job["id"] for job in site.client.run_project("tracked", directory=site.work)["jobs"])
    site.client.wait(cancelled)

    assert site.client.project("tracked")["run"]["steps"] == {
        "db": {"job": None, "service": "tracked-db", "state": "running"},
        "a": {"job": failed, "service": None, "state": "failed"},
        "b": {"job": cancelled, "service": None, "state": "cancelled"},
    }
    assert list(site.client.apply_project(steps.replace("b:", "c:"), file_name="tracked.yaml")["run"]["steps"]) == ["a"]
    site.client.delete_project("tracked")
    assert site.client.apply_project(steps, file_name="tracked.yaml")["run"] is None
