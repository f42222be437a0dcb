"""The Overview and a node's page, on one machine."""

import re

from playwright.sync_api import expect

from tests.site import gated
from tests.web.browser import MARKUP, NARROW, Visitor, fits_its_window


def test_the_overview_follows_work_as_it_runs_waits_and_freezes(site, tabs):
    page = tabs.open(site)
    nodes, queue = page.locator("#nodes"), page.locator("#queue")
    expect(queue).to_contain_text("Nobody is waiting")
    expect(nodes.get_by_role("img", name="GPU 1: free")).to_be_visible()

    first = site.submit(gated("first"), name=MARKUP, cpu=3, gpu=2, time_limit="1h")
    site.submit(["true"], name="wide", cpu=4)
    site.submit(["true"], name="later", cpu=4, priority="low", array="1-3")
    expect(nodes.get_by_role("img", name=f"{MARKUP}: 1 GPU")).to_have_count(2)
    expect(nodes.get_by_role("img", name=re.compile("^CPU: .*3 CPUs; Room held for .* wide: 1 CPU"))).to_be_visible()
    expect(queue.get_by_role("listitem")).to_have_text(
        [re.compile(r"wide.*expected in 5\dm.*short of 3 CPUs", re.S), re.compile("later.*3 tasks", re.S)]
    )
    page.set_viewport_size(NARROW)
    assert fits_its_window(page)

    site.client.suspend(first)
    expect(nodes.get_by_role("img", name="1 GPU held but idle")).to_have_count(2)
    expect(nodes).to_contain_text("It is frozen")
    page.get_by_role("link", name="Week").click()
    expect(page.get_by_role("link", name="Week")).to_have_attribute("aria-current", "page")
    expect(page.get_by_role("img", name=re.compile(r"CPU: \d+% held on average"))).to_be_visible()


def test_a_node_is_drained_and_resumed_from_its_page(site, tabs):
    (name,) = (node["name"] for node in site.client.nodes())
    job = site.submit(gated("job"), name="stayer")
    page = tabs.open(site)
    page.get_by_role("link", name=name, exact=True).click()
    expect(page.locator("#capacity")).to_contain_text("4 CPUs, as declared")

    page.get_by_label("Note").fill(MARKUP)
    page.get_by_label("Deadline").fill("soon")
    page.get_by_role("button", name="Drain").click()
    expect(page.get_by_label("Deadline")).to_have_accessible_description(re.compile("'soon' is not a duration"))
    page.get_by_label("Deadline").fill("2h")
    page.get_by_role("button", name="Drain").click()
    try:
        expect(page.locator("#drain")).to_contain_text(re.compile("waiting for 1 job.*is requeued.*stayer", re.S))
        expect(page.locator("#drain")).to_contain_text(MARKUP)
        page.set_viewport_size(NARROW)
        assert fits_its_window(page)
        site.client.cancel(job)
        expect(page.get_by_role("heading", level=1)).to_contain_text("drained")
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("ready")
    finally:
        site.client.resume_node(name)


def test_a_wrong_address_or_request_is_explained(site):
    visitor, (name,) = Visitor.of(site), (node["name"] for node in site.client.nodes())

    assert visitor.get("/nodes/nowhere").status == 404
    assert "No node matches" in visitor.get("/?name=%3Cb%3E&state=odd&pool=none&skip=-1&span=ever").text
    assert "is answering" in visitor.post(f"/nodes/{name}/forget", page=f"/nodes/{name}").text
