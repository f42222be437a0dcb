"""The Usage page."""

import csv
import json

from playwright.sync_api import expect

from tests.site import gated
from tests.web.browser import MARKUP, NARROW, Visitor, fits_its_window


def test_use_is_charted_set_against_allowances_and_downloaded(site, tabs):
    me = site.client.job(site.submit(gated("job"), cpu=3, gpu=1))["user"]
    group = {"members": [me], "quota": {"cpu": 4}, "budget": {"gpu_hours": 500, "per": "week"}}
    site.client.apply_policy(json.dumps({"groups": {"=lab": group}}))
    site.started("job")
    page = tabs.open(site, "/usage")
    expect(page.locator(".allowance")).to_contain_text(["CPUs of group =lab 1 left", "of 500 a week spent"])

    page.get_by_role("link", name="By group").click()
    page.get_by_role("link", name="GPU", exact=True).click()
    page.get_by_role("link", name="7 days").click()
    expect(page.get_by_role("img", name="GPU-hours each day, by group")).to_be_visible()
    page.get_by_text("As a table").click()
    expect(page.locator("#chart").get_by_role("columnheader")).to_have_text(["Day", "=lab"])
    page.set_viewport_size(NARROW)
    assert fits_its_window(page)

    with page.expect_download() as started:
        page.get_by_role("link", name="Download CSV").click()
    assert [row["group"] for row in csv.DictReader(started.value.path().read_text().splitlines())] == ["'=lab"]

    page.get_by_label("To", exact=True).fill("2001-01-31")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_label("From")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("To", exact=True)).to_have_value("2001-01-31")
    page.get_by_label("From").fill("2001-01-01")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_text("Nothing ran in these days")).to_be_visible()


def test_advice_is_the_servers_and_a_name_in_it_stays_text(site):
    for job in [site.submit(["sleep", "0.2"], name=MARKUP, memory="2Gi") for _ in range(3)]:
        site.client.wait(job)
    advice, page = site.client.usage()["advice"], Visitor.of(site).get("/usage")

    assert all(each["message"] in page.text for each in advice)
    assert ("Nothing to suggest" in page.text) == (not advice)
    assert "<img src=x" not in page.html
