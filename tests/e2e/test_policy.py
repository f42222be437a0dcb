"""Changing the policy, and what its rules do to real jobs."""

import getpass

import pytest

from dibs import DibsError
from dibs.core.text.units import GIB
from tests.site import gated

RULES = """\
apps:
  solver: {version: "2.1", command: [sh, -c, 'echo $DIBS_MEMORY "$@"', solver], resources: {memory: 1Gi}}
rules:
  - {for: everyone, max: {memory: 4Gi}}
"""


def apply(site, text, name="policy.yaml", *flags, **options):
    (site.work / name).write_text(text)
    return site.dibs("policy", "apply", name, *flags, **options)


def test_apply_shows_a_diff_and_history_and_rollback_undo_it(site):
    apply(site, RULES)
    tightened = RULES.replace("4Gi", "2Gi")
    assert "Nothing was applied" in apply(site, tightened, "policy.yaml", "--dry-run").stderr
    assert site.client.policy()["text"] == RULES

    diff = apply(site, tightened).stdout.splitlines()
    assert diff[-2:] == ["-  - {for: everyone, max: {memory: 4Gi}}", "+  - {for: everyone, max: {memory: 2Gi}}"]
    assert "Nothing has changed" in apply(site, tightened).stderr
    *_, first, second = site.json("policy", "history")
    assert (second["by"], second["changes"]) == (getpass.getuser(), ["rules for everyone"])

    assert site.json("policy", "rollback")["version"] == second["version"] + 1
    assert site.client.policy()["text"] == site.client.policy(first["version"])["text"] == RULES
    assert site.client.limits()["max"]["memory"] == 4 * GIB
    assert [line["action"] for line in site.json("audit", "--limit", "2")] == ["policy.apply", "policy.rollback"]
    assert "policy.yaml is empty" in apply(site, "\n", status=1).stderr
    assert "There is no version 99999" in site.refusal("policy", "rollback", "99999")


def test_two_copies_of_one_version_cannot_overwrite_each_other(site):
    apply(site, RULES)
    shown = site.dibs("policy", "show").stdout
    apply(site, shown.replace("4Gi", "5Gi"), "first.yaml")
    apply(site, shown.replace("4Gi", "6Gi"), "first.yaml")

    said = apply(site, shown.replace("1Gi", "2Gi"), "second.yaml", status=1).stderr

    assert "changed rules for everyone" in said
    assert site.client.policy()["text"] == RULES.replace("4Gi", "6Gi")
    site.dibs("policy", "apply", "second.yaml", "--based-on", said.split()[-1].rstrip("."))
    with pytest.raises(DibsError, match="may not have seen"):
        site.client.apply_policy("", based_on=1)


def test_an_app_runs_with_its_own_resources_or_those_asked_for(site):
    apply(site, RULES)
    assert site.dibs("run", "--app", "solver", "--", "--fast").stdout == f"{GIB} --fast\n"
    job = site.client.submit(app="solver@2.1.0", memory="3Gi", directory=site.work)
    assert (site.output(job["id"]), job["name"], job["app_version"]) == (f"{3 * GIB}\n", "solver", "2.1")
    assert [app["resources"] for app in site.json("apps")] == [{"memory": GIB}]


def test_limits_names_the_rule_behind_each_figure(site):
    apply(site, RULES + "pools: {default: {max_node_share: 0.25}}")
    found = site.json("limits", "--app", "solver")
    assert [found[kind]["memory"] for kind in ("default", "max", "largest")] == [GIB, 4 * GIB, 2 * GIB]
    rows = [" ".join(line.split()) for line in site.dibs("limits", "--app", "solver").stdout.splitlines()]
    assert "memory default 1Gi app solver@2.1" in rows
    assert "memory your maximum 4Gi the max of rule 1 (for everyone)" in rows
    assert any(row.startswith("cpu largest that fits 1 max_node_share of pool default") for row in rows)


def test_a_default_that_is_cut_is_said(site):
    apply(site, "rules: [{default: {cpu: 3}}]\npools: {default: {max_node_share: 0.5}}")
    assert "It gets 2 CPUs. The default of rule 1 (for everyone) is 3 CPUs" in site.dibs("run", "--", "true").stderr


def test_tightening_kills_and_strands_nothing_but_binds_what_comes_next(site):
    running, waiting = site.submit(gated("a"), memory="6Gi"), site.submit(["true"], memory="6Gi")
    site.started("a")
    apply(site, RULES + "pools: {default: {max_node_share: 0.5}}")

    assert "most that" in site.refusal("update", waiting, "--memory", "7Gi")
    site.release("a")
    site.dibs("wait", running, waiting)
    assert "is 4Gi of memory" in site.refusal("retry", running)


def test_what_the_nodes_do_not_bear_out_is_pointed_out(site):
    text = """
    groups: {a: {guarantee: {gpu: 20}}}
    profiles: {half: {node_type: typo, share: 1/2}}
    rules: [{labels: {disk: ssd}}]
    retention: {logs: 14d}
    """
    said = apply(site, text).stderr
    assert "Logs older than 14d go" in said
    assert "the node type typo" in said
    assert "Guarantees add up to 20 GPUs, and the nodes have 2 GPUs" in said
    found = site.client.limits()
    assert found["largest"]["cpu"] == 0
    assert found["sources"]["largest.cpu"] == "there is no node that is in pool default and has disk=ssd"
