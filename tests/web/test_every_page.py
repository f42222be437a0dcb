from urllib.parse import urlsplit

import pytest

from dibs.web.app import routes_of_pages
from tests.web.browser import NARROW, Visitor, fits_its_window
from tests.web.everything import NOT_PAGES, furnish

DOWNLOADS = (".csv", "/log")
FAULTS = """() => ({
    markup: document.querySelectorAll("img[src=x]").length,
    headings: document.querySelectorAll("h1").length - 1,
    repeated_ids: [...document.querySelectorAll("[id]")].filter(e => document.getElementById(e.id) !== e).length,
    unnamed: [...document.querySelectorAll("main :is(a, button, select, textarea, input:not([type=hidden]))")]
        .filter(e => !e.labels?.length && !e.ariaLabel && !(e.matches("a, button") && e.textContent.trim())).length,
})"""


@pytest.fixture
def pages(site):
    yield furnish(site)
    site.client.resume_node(site.client.nodes()[0]["name"])


def test_every_page_answers_and_keeps_text_as_text(site, pages):
    routes = [route for route in routes_of_pages() if "GET" in route.methods and route.path not in NOT_PAGES]
    paths = [urlsplit(page).path for page in pages]
    assert [route.path for route in routes if not any(map(route.path_regex.match, paths))] == []

    answers = dict(zip(pages, map(Visitor.of(site).get, pages), strict=True))
    assert {page: answer.status for page, answer in answers.items() if answer.status != 200} == {}
    as_html = {page: each.html for page, each in answers.items() if each.headers.get_content_type() == "text/html"}
    assert [page for page in pages if page not in as_html] == [page for page in pages if page.endswith(DOWNLOADS)]
    assert [page for page, html in as_html.items() if "<img src=x" in html or "<img/" in html] == []


def test_every_page_fits_a_phone_and_names_its_controls(site, pages, tabs):
    tab, base, found = tabs.open(site, viewport=NARROW), site.client.server()["url"], {}
    for page in (page for page in pages if not page.endswith(DOWNLOADS)):
        tab.goto(base + page)
        faults = tab.evaluate(FAULTS) | {"too_wide": not fits_its_window(tab)}
        found |= {(page, name): count for name, count in faults.items() if count}
    assert found == {}


def test_the_keyboard_reaches_the_content_and_the_theme_is_kept(site, tabs):
    tab = tabs.open(site, "/jobs", color_scheme="light")
    for key in "Tab", "Enter":
        tab.keyboard.press(key)
    assert tab.evaluate("document.activeElement.id") == "main"

    light = tab.evaluate(background := "getComputedStyle(document.body).backgroundColor")
    tab.get_by_role("button", name="Switch between light and dark").press("Enter")
    tab.reload()
    dark = tabs.open(site, "/jobs", color_scheme="dark").evaluate(background)
    assert tab.evaluate(background) == dark != light
