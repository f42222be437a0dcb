"""`dibs doctor`, with a server and without."""

import re
import socket

from tests.site import gated


def amiss(site, check, **options):
    """The messages and fixes, as one text."""
    found = [each for each in site.json("doctor", **options) if each["check"] == check and each["level"] != "ok"]
    return "\n".join(f"{each['message']} {each['fix']}" for each in found)


def test_it_says_what_is_enforced_and_what_is_overstated(site):
    shown = site.dibs("doctor").stdout
    assert re.search(r"ok +enforcement +CPU: .*; memory: ", shown)
    assert "0 problems" in shown
    assert "1 of 1 node is ready" in shown


def test_with_no_server_it_checks_the_machine_and_starts_none(fresh):
    assert {"disk", "tools"} < {each["check"] for each in fresh.json("doctor")}
    assert not fresh.home.exists()
    fresh.home.mkdir()
    fresh.home.chmod(0o777)
    assert "chmod 700" in amiss(fresh, "home", status=1)


def test_a_server_that_enforces_little_offers_too_much_and_then_dies(fresh):
    fresh.start("--no-cgroups", "--cpu", "1", "--memory", "900Ti", "--gpu", "99")
    found = fresh.json("doctor")
    assert [each["details"]["resource"] for each in found if each["check"] == "capacity"] == ["memory", "gpu"]
    [gaps] = [each for each in found if (each["check"], each["level"]) == ("enforcement", "warning")]
    assert "CPU limits are not enforced" in gaps["message"]
    assert "--no-cgroups" in gaps["fix"]
    fresh.kill_server()
    assert "has crashed" in amiss(fresh, "server", status=1)


def test_a_bad_address_or_token(site, tmp_path):
    assert "is not an address" in amiss(site, "server", env={"DIBS_URL": "lab:80"}, status=1)
    assert "Cannot reach" in amiss(site, "server", env={"DIBS_URL": f"unix:{tmp_path}/socket"}, status=1)
    by_tcp = {"DIBS_URL": site.client.server()["url"], "DIBS_TOKEN": "stale"}
    assert "dibs token create" in amiss(site, "server", env=by_tcp, status=1)


def test_versions_that_differ(site, tmp_path):
    (tmp_path / "dibs-9.9.dist-info").mkdir()
    (tmp_path / "dibs-9.9.dist-info" / "METADATA").write_text("Name: dibs\nVersion: 9.9\n")
    assert "and this command 9.9" in amiss(site, "version", env={"PYTHONPATH": str(tmp_path)})


def test_a_drained_node_and_the_policys_warnings(site):
    node = site.client.server()["name"]
    site.client.apply_policy("pools: {fast: {nodes: [ghost]}}")
    assert "Pools name ghost" in amiss(site, "policy")
    site.client.drain_node(node, note="new fans")
    try:
        assert f": new fans dibs node resume {node}" in amiss(site, "nodes")
    finally:
        site.client.resume_node(node)


def test_jobs_that_a_new_quota_has_stranded(site):
    site.submit(gated("first"), cpu=4)
    job = site.submit(["true"], cpu=3, array="1-5")
    assert amiss(site, "jobs") == ""
    site.client.apply_policy("rules: [{for: everyone, quota: {cpu: 2}}]")
    assert re.match(rf"Job {job}_1 .* more like it can never start. The quota", amiss(site, "jobs", status=1))


def test_a_cluster_that_does_not_answer(fresh):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        fresh.start("--nomad", f"http://127.0.0.1:{deaf.getsockname()[1]}", policy=None)
        assert "Nomad" in amiss(fresh, "server", status=1)
