"""Administration on a shared server: dee runs the site, ada the group imaging, and cy the pool. bo is a member."""

import pytest
from playwright.sync_api import expect

from dibs import DibsError
from dibs.core.text.units import GIB
from tests.web.browser import NARROW, Visitor, fits_its_window, once_loaded
from tests.web.filling import submit


@pytest.fixture
def policy(lab):
    text = f"""\
# Agreed at the lab meeting.
admins: [{lab.dee}]
groups:
  imaging:
    members: [{lab.ada}, {lab.bo}]
    admins: [{lab.ada}]
    ceiling: {{memory: 64Gi}}
  theory: {{}}
pools:
  default: {{max_node_share: 0.5, ceiling: 0.75, admins: [{lab.cy}]}}
rules:
  - {{for: everyone, max: {{cpu: 4, memory: 4G}}}}
  - for: group:imaging  # Their stacks are large.
    max: {{cpu: 4, memory: 8G}}
"""
    lab.site.client.apply_policy(text, based_on=lab.site.client.policy()["version"])
    return text


def maximum(page, label):
    return page.get_by_role("group", name="Maximum").get_by_label(label)


def test_an_administrator_changes_a_rule_and_rolls_it_back(lab, policy, tabs):
    bo, page = lab.as_user(lab.bo).client, tabs.open(lab.as_user(lab.dee), "/admin")
    with pytest.raises(DibsError, match="8Gi"):
        bo.dry_run(["true"], memory="32Gi")

    page.get_by_role("link", name="Change rule 2").click()
    maximum(page, "Memory").fill("32Gi")
    maximum(page, "Memory").press("Enter")
    expect(page.locator(".diff .removed")).to_contain_text(["max: {cpu: 4, memory: 8G}"])
    expect(page.locator(".diff mark")).to_have_text(["8G", "32Gi"])
    assert lab.site.client.policy()["text"] == policy

    page.get_by_role("button", name="Back to editing").click()
    expect(maximum(page, "Memory")).to_have_value("32Gi")
    page.get_by_role("button", name="Review the change").click()
    page.get_by_role("button", name="Apply as version").click()
    expect(page.get_by_role("row", name="group:imaging")).to_contain_text("32Gi")
    assert lab.site.client.policy()["text"] == policy.replace("8G", "32Gi")
    assert bo.submit(["true"], memory="32Gi", directory="/")["resources"]["memory"] == 32 * GIB

    page.get_by_role("link", name="History").click()
    page.get_by_role("row", name="in force").get_by_role("link").click()
    page.get_by_role("button", name="Undo this change").click()
    expect(page.get_by_role("heading", name="Roll back to version")).to_be_visible()
    expect(page.locator(".diff mark")).to_have_text(["32Gi", "8G"])
    page.get_by_role("button", name="Apply as version").click()
    expect(page.get_by_role("row", name="in force")).to_contain_text(lab.dee)
    assert lab.site.client.policy()["text"] == policy
    assert bo.limits()["max"]["memory"] == 8 * GIB


def test_the_browsers_back_keeps_an_edit_and_sends_nothing_again(lab, policy, tabs):
    page, edited = tabs.open(lab.as_user(lab.dee), "/admin/policy"), policy.replace(f"[{lab.dee}]", "[]")
    page.locator("#policy-text").fill(edited)
    page.get_by_role("button", name="Review the change").click()
    expect(page.get_by_text(f"{lab.dee} is not a site administrator, and so cannot undo it")).to_be_visible()

    page.go_back()
    expect(page.locator("#policy-text")).to_have_value(edited)

    page.locator("#policy-text").fill(policy.replace("8G", "9G"))
    page.get_by_role("button", name="Review the change").click()
    once_loaded(page.get_by_role("button", name="Apply as version")).click()
    expect(page.get_by_text("of the policy is in force.")).to_be_visible()
    page.go_back()
    expect(page.locator("#policy-text")).to_have_value(policy.replace("8G", "9G"))


def test_going_back_to_a_form_brings_back_its_size_and_the_verdict_on_that(lab, policy, tabs):
    page = tabs.open(lab.as_user(lab.bo), "/start")
    page.get_by_label("Command").fill("true")
    page.get_by_label("Memory", exact=True).fill("9Gi")
    expect(page.get_by_text("may ask for is 8Gi").first).to_be_visible()
    page.get_by_role("link", name="Usage").click()
    page.wait_for_url("**/usage")
    page.go_back()

    expect(page.get_by_label("Memory", exact=True)).to_have_value("9Gi")
    expect(page.get_by_text("may ask for is 8Gi").first).to_be_visible()


def test_a_group_administrator_is_stopped_at_her_ceiling_and_loses_nothing(lab, policy, tabs):
    page = tabs.open(lab.as_user(lab.ada), "/admin", viewport=NARROW)
    expect(page.get_by_role("link", name="Change rule")).to_have_count(1)

    page.get_by_role("link", name="Change rule 2").click()
    expect(page.locator("section", has_text="Your ceiling")).to_contain_text("64Gi")
    maximum(page, "Memory").fill("65Gi")
    maximum(page, "Time limit").fill("2 days")
    page.get_by_role("radio", name="Yes").check()
    page.get_by_role("button", name="Review the change").click()

    expect(maximum(page, "Memory")).to_be_focused()
    expect(maximum(page, "Memory")).to_have_value("65Gi")
    assert f"The ceiling for {lab.ada} is 64Gi" in page.locator("[id='rule-max.memory-notes']").inner_text()
    expect(maximum(page, "Time limit")).to_have_value("2 days")
    expect(page.get_by_role("radio", name="Yes")).to_be_checked()
    assert fits_its_window(page)

    maximum(page, "Memory").fill("64Gi")
    page.get_by_role("button", name="Review the change").click()
    page.get_by_role("button", name="Apply as version").click()
    expect(page.get_by_role("row", name="group:imaging")).to_contain_text("64Gi")
    assert lab.as_user(lab.bo).client.limits()["max"]["memory"] == 64 * GIB


def test_each_administrator_sees_their_own_part_and_others_none(lab, policy):
    ada, bo, cy = (Visitor.of(lab.as_user(name)) for name in (lab.ada, lab.bo, lab.cy))

    assert "theory" not in ada.get("/admin/groups").text
    assert "/admin/nodes" not in ada.get("/admin").html
    assert "/admin/rules" not in cy.get("/admin").html
    assert [ada.get(path).status for path in ("/admin/rules/1", "/admin/group?name=theory")] == [404, 404]
    assert (ada.get("/admin/nodes").status, cy.get("/admin/rules/new").status) == (403, 403)
    for name in ("rules", "rules/2", "groups", "pools", "nodes", "policy", "history", "history/1", "audit", "person"):
        assert bo.get(f"/admin/{name}").status == 403
    bo.post("/admin/policy", {"text": "{}", "_step": "apply", "_reviewed": lab.site.client.policy()["version"]})
    assert lab.site.client.policy()["text"] == policy

    assert "8Gi the max of rule 2 (for group:imaging)" in ada.get(f"/admin/person?user={lab.bo}").text
    refused = submit(ada, ada.get("/admin/policy"), "Review the change", {"text": policy.replace("4G", "5G")})
    assert "This changes rules for everyone, which you do not administer." in refused.text


def test_a_group_administrator_changes_members_and_can_undo_only_her_own_part(lab, policy):
    ada, root = Visitor.of(lab.as_user(lab.ada)), lab.site.client
    form = ada.get("/admin/group?name=imaging")

    refused = submit(ada, form, "Review the change", {"members": f"{lab.ada}\n{lab.dee}"})
    assert refused.errors == {
        "members": f"{lab.dee} is an administrator, so only a site administrator may add them to imaging."
    }

    review = submit(ada, refused, "Review the change", {"members": f"{lab.ada}\nnewcomer"})
    assert "This machine has no account for newcomer." in review.text
    submit(ada, review, "Apply")
    assert root.policy()["text"] == policy.replace(lab.bo, "newcomer")
    assert "Undo this change" in ada.get(f"/admin/history/{root.policy()['version']}").text

    latest = root.apply_policy(policy.replace("4G", "5G"))["version"]
    assert "/admin/rollback" not in ada.get(f"/admin/history/{latest}").html


def test_a_pool_administrator_sets_the_node_share_and_drains(lab, policy):
    cy, root = Visitor.of(lab.as_user(lab.cy)), lab.site.client

    refused = submit(cy, cy.get("/admin"), "Review the change", {"max_node_share": "80%"})
    assert "at most 0.75" in refused.errors["max_node_share"]
    submit(cy, submit(cy, refused, "Review the change", {"max_node_share": "3/4"}), "Apply")
    assert root.policy()["text"] == policy.replace("0.5", "3/4")

    drained = submit(cy, cy.get("/admin/nodes"), "Drain")
    assert lab.cy in root.nodes()[0]["drain"]["by"]
    submit(cy, drained, "Resume")
    assert root.nodes()[0]["state"] == "ready"


def test_only_a_site_administrator_sees_other_peoples_tokens_and_deeds(lab, policy):
    lab.as_user(lab.bo).client.create_token(name="bos-own")
    ada, dee = Visitor.of(lab.as_user(lab.ada)), Visitor.of(lab.as_user(lab.dee))

    assert "bos-own" in dee.get("/tokens?all=yes").text
    assert ada.get("/tokens?all=yes").status == 403
    assert "bos-own" in dee.get(f"/admin/audit?user={lab.bo}&kind=token").text
    assert "bos-own" not in ada.get(f"/admin/audit?user={lab.bo}").text
