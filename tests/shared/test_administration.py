"""Administrators, groups and one another's work, with real Unix users."""

import pytest

from dibs import DibsError
from dibs.core.text.units import GIB
from tests.site import gated, until


@pytest.fixture
def policy(lab):
    text = f"""\
admins: [{lab.dee}]
groups:
  imaging: {{members: [{lab.ada}, "unix:{lab.unix_group}"], admins: [{lab.ada}], ceiling: {{memory: 64Gi}}}}
pools:
  default: {{max_node_share: 0.25, admins: [{lab.cy}]}}
rules:
  - {{max: {{memory: 4Gi}}, priorities: [low, normal]}}
  - {{for: "group:imaging", max: {{memory: 8Gi}}}}
"""
    lab.site.client.apply_policy(text, based_on=lab.site.client.policy()["version"])
    yield text
    lab.site.clear()


def test_a_unix_group_brings_its_members_the_rules_of_the_group(lab, policy):
    assert "is 4Gi of memory" in lab.as_user(lab.cy).refusal("run", "--memory", "8Gi", "--", "true")
    assert lab.as_user(lab.bo).dibs("run", "--memory", "8Gi", "--", "id", "-un").stdout == f"{lab.bo}\n"

    dee = lab.as_user(lab.dee).client
    dee.apply_project("steps: {a: {command: 'true', priority: low}}", file_name="study.yaml")
    assert dee.share_project("study", "imaging", dry_run=True)["people"] == [lab.ada, lab.bo]
    with pytest.raises(DibsError, match="no user or group called imagnig"):
        dee.share_project("study", "imagnig")


def test_a_group_administrator_raises_her_group_within_her_ceiling_and_the_node_share(lab, policy):
    ada, bo = lab.as_user(lab.ada).client, lab.as_user(lab.bo)
    with pytest.raises(DibsError, match=r"ceiling for .* is 64Gi"):
        ada.apply_policy(policy.replace("8Gi", "65Gi"))
    with pytest.raises(DibsError, match="this changes rules for everyone"):
        ada.apply_policy(policy.replace("4Gi}, pri", "5Gi}, pri"))

    ada.apply_policy(policy.replace("8Gi", "64Gi"))

    assert bo.client.limits()["max"]["memory"] == 64 * GIB
    assert "max_node_share" in bo.refusal("submit", "--memory", "33Gi", "--", "true")


def test_one_administrator_cannot_silently_undo_another(lab, policy):
    root, dee = lab.site.client, lab.as_user(lab.dee).client
    dee.apply_policy(dee.policy()["text"].replace("8Gi", "9Gi"))

    root.policy_history()
    with pytest.raises(DibsError, match=f"{lab.dee}.* changed rules for group:imaging"):
        root.apply_policy(policy + "scheduling: {quantum: 2h}\n")
    with pytest.raises(DibsError, match="may not have seen"):
        root.rollback_policy()

    assert "9Gi" in root.policy()["text"]


def test_a_name_with_no_account_is_pointed_out(lab, policy):
    notices = lab.site.client.apply_policy(policy.replace(f"[{lab.dee}]", "[dea]"))["notices"]
    assert notices == ["This machine has no account for dea."]


def test_a_pool_administrator_may_stop_work_there_but_not_read_or_change_it(lab, policy):
    job, cy = lab.as_user(lab.ada).submit(gated("a")), lab.as_user(lab.cy)

    assert "Only its owner" in cy.refusal("logs", job)
    assert "Only its owner" in cy.refusal("update", job, "--retries", "1")
    assert "Command" not in cy.dibs("show", job).stdout
    cy.dibs("cancel", job)
    assert cy.client.wait(job)["reason"]["message"] == f"{lab.cy} cancelled it."


def test_acting_as_someone_has_their_limits_and_is_audited(lab, policy):
    dee = lab.as_user(lab.dee)
    assert "may not use priority high" in dee.refusal("--as", lab.bo, "submit", "--priority", "high", "--", "true")
    assert "Only a site administrator" in lab.as_user(lab.ada).refusal("ls", "--as", lab.bo)

    job = dee.dibs("submit", "--as", lab.bo, "--directory", "/", "--", "sleep", "600").stdout.strip()
    dee.dibs("update", job, "--priority", "high")

    assert [(each["id"], each["priority"]) for each in dee.json("ls", "--user", lab.bo)] == [(job, "high")]
    trail = [(line["by"], line["acting_as"], line["action"]) for line in dee.json("audit", "--limit", "2")]
    assert trail == [(lab.dee, lab.bo, "job.submit"), (lab.dee, None, "job.update")]


def test_someone_that_a_project_is_shared_with_cannot_change_or_pass_it_on(lab, policy):
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    ada.client.apply_project("steps: {a: {command: 'true'}}", file_name="hers.yaml")
    ada.client.share_project("hers", "group:imaging")

    for arguments in ("set", "hers", "a", "--cpu", "2"), ("share", "hers", lab.cy, "--yes"), ("delete", "hers"):
        assert "Only its owner may change it" in bo.refusal("project", *arguments)


def test_a_token_made_in_anothers_name_ends_with_its_makers_role(lab, policy):
    token = lab.as_user(lab.dee).json("--as", "root", "token", "create")["token"]
    over_tcp = {"DIBS_URL": lab.site.client.server()["url"], "DIBS_TOKEN": token}
    second = lab.site.json("token", "create", env=over_tcp)["token"]

    lab.site.client.apply_policy(policy.replace(f"admins: [{lab.dee}]", ""))

    for each in (token, second):
        assert "That token is revoked" in lab.site.refusal("ls", env=over_tcp | {"DIBS_TOKEN": each})


def test_an_administrator_names_the_owner_of_a_service_and_does_not_hand_them_an_environment(lab):
    ada, label = lab.as_user(lab.ada), f"{lab.ada}/capture"
    ada.dibs("service", "start", "capture", "--", "sleep", "600")
    assert f"name it {label}" in lab.site.refusal("service", "scale", "capture", 0)
    assert f"add --as {lab.ada}" in lab.site.refusal("service", "update", label, "--", "env")
    assert lab.site.json("service", "update", label, "--cpu", "0.5")["directory"] == str(ada.work)
    lab.site.clear()


def test_housekeeping_is_for_site_administrators_even_where_it_runs_as_someone_else(lab):
    ada, admin = lab.as_user(lab.ada), lab.site.client
    assert "Only a site administrator may run housekeeping" in ada.refusal("submit", "--housekeeping", "--", "true")
    chores = f"{{mine: {{every: 3650d, command: 'true', user: {lab.ada}}}, roots: {{every: 1d, command: 'true'}}}}"
    applied = admin.apply_policy(f"housekeeping: {chores}", based_on=admin.policy()["version"])
    assert applied.notices == ["The housekeeping called roots needs a `user`: a shared server runs nothing as root."]
    (job,) = until(lambda: [job["id"] for job in admin.jobs(all=True) if job["name"] == "mine"])
    assert admin.wait(job)["state"] == "succeeded"
    assert "Only a site administrator" in ada.refusal("retry", job)
    assert "Only a site administrator" in ada.refusal("update", job, "--cpu", "2")
    until(lambda: "runs nothing as root" in "".join(admin.server()["troubles"]))
    admin.apply_policy("{}")


def test_a_preview_tells_the_administrator_of_a_group_nothing_that_is_not_theirs_to_see(lab, policy):
    def with_group(most):
        others = f'  hidden: {{members: ["unix:{lab.unix_group}"]}}\npools:'
        return (
            policy.replace("pools:", others)
            .replace(f'{lab.ada}, "unix:{lab.unix_group}"', members)
            .replace("8Gi", most)
        )

    members = f"{lab.ada}, {lab.bo}"
    lab.site.client.apply_policy(with_group("8Gi"))
    ada, bo = lab.as_user(lab.ada), lab.as_user(lab.bo)
    for member in ada, bo:
        member.client.wait(member.submit(["true"], memory="7Gi"))
    bo.client.apply_project("name: private\nsteps: {fit: {command: 'true', memory: 7Gi}}", file_name="private.yaml")

    theirs, whole = (each.client.preview_policy(with_group("6Gi")) for each in (ada, lab.site))
    notices = ada.client.apply_policy(with_group("6Gi"), dry_run=True)["notices"]
    bo.client.delete_project("private")

    assert {row["user"]: "6Gi" in row["message"] for row in theirs["refused"]} == {lab.ada: True, lab.bo: False}
    assert all("6Gi" in row["message"] for row in whole["refused"])
    assert {row["name"] for row in theirs["groups"]} <= {"imaging"}
    assert theirs["projects"] == notices == ["In projects that are not shared with you, 1 step can no longer run."]
    assert f"{lab.bo}/private" in whole["projects"][0]
    with pytest.raises(DibsError, match="may change only"):
        ada.client.preview_policy(with_group("6Gi").replace("4Gi", "5Gi"))


def test_a_preview_knows_of_a_unix_group_that_only_the_new_policy_names(lab):
    lab.site.client.apply_policy("{}", based_on=lab.site.client.policy()["version"])
    for member in map(lab.as_user, (lab.bo, lab.cy)):
        member.client.wait(member.submit(["true"], cpu=13))
    new = f'groups: {{few: {{members: ["unix:{lab.unix_group}"]}}}}\nrules: [{{for: "group:few", max: {{cpu: 12}}}}]'

    refused = lab.site.client.preview_policy(new)["refused"]

    assert [row["user"] for row in refused] == [lab.bo]
