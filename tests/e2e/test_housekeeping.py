"""The site's own work: the policy's timetable, backups, and the commands that raise nodes."""

import pytest

from tests.site import gated, until


def chores(site, name):
    return [job for job in site.client.jobs(all=True) if job["name"] == name]


@pytest.mark.slow
def test_each_entry_runs_once_a_period_on_the_control_plane_and_is_charged(fresh):
    site = fresh.start("--role", "control", "--name", "head", "--cpu", "1")
    assert "no node to run it on" in site.refusal("submit", "--", "true")
    wait = f"cd {site.work}; {gated('slow')[2]}"
    site.client.apply_policy(f"""
    rules: [{{pools: [elsewhere]}}]
    pools: {{elsewhere: {{}}}}
    housekeeping:
      backup: {{every: 3650d, command: dibs backup {site.work}/backups}}
      slow: {{every: 1s, command: [sh, -c, "{wait}"], slots: 5}}
      vast: {{every: 1d, command: "true", cpu: 64}}
    """)
    site.started("slow")
    (backup,) = chores(site, "backup")
    assert (site.client.wait(backup["id"])["state"], backup["housekeeping"]) == ("succeeded", True)
    assert len(list((site.work / "backups").iterdir())) == 1
    assert [site.json("nodes")[0][key] for key in ("slots_used", "jobs", "controlled")] == [6, 1, 1]
    assert "The housekeeping called vast cannot run" in site.dibs("server", "status").stderr

    site.kill_server()
    assert [job["name"] for job in site.json("ls")] == ["slow"]
    site.release("slow")
    until(lambda: len(chores(site, "slow")) > 1, "the next period's run")
    assert len(chores(site, "backup")) == 1
    site.client.apply_policy("{}")


@pytest.mark.slow
def test_a_raise_command_runs_once_for_each_node_and_its_failure_is_explained(fresh):
    site = fresh.start("--cpu", "1", "--memory", "1Gi")
    script = f"echo $DIBS_POOL $DIBS_NODE_TYPE >> {site.work}/asked; [ $DIBS_NODE_TYPE = good ]"
    size = "{cpu: 8, memory: 8Gi, price: 1, max: 2}"
    (from_windows := site.work / "raise").write_bytes(b"#!/bin/sh\r\n")
    from_windows.chmod(0o755)
    site.client.apply_policy(f"""
    pools:
      cloud:
        node_types: {{good: {size}, bad: {size}}}
        raise_command: [sh, -c, '{script}']
      other: {{node_types: {{odd: {size}}}, raise_command: [{from_windows}]}}
    """)
    good = site.submit(["true"], node_type="good")
    until(lambda: site.lines("asked"), "the command")
    site.kill_server()
    assert "A node of type good was asked for" in site.dibs("why", good).stdout
    bad = site.submit(["true"], node_type="bad")
    until(lambda: site.client.job(bad)["reason"]["code"] == "raise_failed", "the failure")
    assert "failed for a bad: it exited with status 1" in site.dibs("why", bad).stdout
    odd = site.submit(["true"], node_type="odd")
    until(lambda: "has Windows line endings" in site.client.job(odd)["reason"]["message"], "the cause")
    assert site.lines("asked") == ["cloud good", "cloud bad"]
