"""What a policy would do, on the page that comes before applying it."""

import pytest
from playwright.sync_api import expect

from tests.past import BUSY_POLICY, TIGHTER, busy_site
from tests.site import Site
from tests.web.browser import NARROW, Visitor, fits_its_window
from tests.web.filling import submit

REVIEW, FINDING = "Review the change", "ada would wait longer: 1h45m on average, instead of 45m."


@pytest.fixture(scope="module")
def _busy(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("busy"))
    yield busy_site(site)
    site.close()


@pytest.fixture
def busy(_busy):
    yield _busy
    _busy.client.apply_policy(BUSY_POLICY)


def review(page):
    page.locator("textarea").fill(BUSY_POLICY + TIGHTER)
    page.get_by_role("button", name=REVIEW).click()


def test_the_preview_follows_the_diff_and_can_be_asked_for_another_period(busy, tabs):
    review(page := tabs.open(busy, "/admin/policy", viewport=NARROW))

    effects = page.locator("#effects")
    expect(effects.get_by_text(FINDING)).to_be_visible()
    expect(effects.get_by_role("row", name="cy").first).to_contain_text("the most that cy may ask for is 2Gi")
    expect(effects).to_contain_text("<b>assemble</b>")
    assert effects.locator("h3").all_inner_texts()[:3] == ["Would be refused", "Would be stopped", "Waits, by person"]
    assert fits_its_window(page)

    page.get_by_label("To the jobs of the last").select_option("1d")
    expect(effects.get_by_text("There are no jobs in this period")).to_be_visible()


def test_it_can_be_applied_while_the_preview_is_still_to_come(busy, tabs):
    page, version = tabs.open(busy, "/admin/policy"), busy.client.policy()["version"]
    page.route("**/admin/policy", lambda route: "dibs-preview" in route.request.headers or route.continue_())
    review(page)

    expect(page.get_by_text("Replaying recent jobs")).to_be_visible()
    expect(page.locator(".diff")).to_contain_text("user:ada")
    page.get_by_role("button", name="Apply").click()

    expect(page.get_by_text(f"Version {version + 1} is in force.")).to_be_visible()


def test_with_no_script_a_button_previews_a_rollback_which_can_then_be_applied(busy):
    busy.client.apply_policy(BUSY_POLICY + TIGHTER)
    admin, version = Visitor.of(busy), busy.client.policy()["version"]
    reviewed = submit(admin, admin.get(f"/admin/history/{version}"), "Undo this change")
    assert "would wait less" not in reviewed.text

    previewed = submit(admin, reviewed, "Preview")

    assert "ada would wait less: 45m on average, instead of 1h45m." in previewed.text
    assert "Left out 4 jobs: today's policy and nodes would refuse them." in previewed.text
    assert busy.client.policy()["version"] == version
    submit(admin, previewed, "Apply")
    assert busy.client.policy()["text"] == BUSY_POLICY
