"""Signing in with a link, and what keeps others out of a session."""

import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from dibs import Client
from dibs.web.addresses import local, url
from dibs.web.app import routes_of_pages
from tests.web.browser import MARKUP, Visitor

OPEN_TO_ALL = "/sign-in"


def use(link, visitor=None):
    parts = urlsplit(link)
    visitor = visitor or Visitor(link)
    return visitor, visitor.get(f"{parts.path}?{parts.query}")


def is_signed_in(visitor):
    return visitor.get("/tokens").path == "/tokens"


def addresses(method):
    found = [route.path for route in routes_of_pages() if method in route.methods]
    return [re.sub(r"\{.*?\}", "1", path) for path in found if not path.startswith(OPEN_TO_ALL)]


def test_the_link_that_open_prints_signs_one_browser_in(site):
    link = site.dibs("open").stdout.strip()
    assert link.startswith(site.json("server", "status")["url"])
    assert Visitor(link).request("HEAD", link.partition(urlsplit(link).netloc)[2]).headers["Set-Cookie"] is None

    with ThreadPoolExecutor(4) as pool:
        tries = sorted(pool.map(use, [link] * 4), key=lambda each: each[1].status)

    assert [(answer.status, is_signed_in(visitor)) for visitor, answer in tries] == [(200, True)] + [(401, False)] * 3
    assert "has been used already" in tries[1][1].text
    assert "You are still" in use(link, tries[0][0])[1].text


def test_a_ticket_a_session_and_a_token_cannot_stand_in_for_each_other(site):
    visitor, ticket = Visitor.of(site), site.json("open")["url"].partition("=")[2]
    ((name, session),) = visitor.cookies.items()
    assert visitor.request("GET", "/api/v1/me").status == 401
    assert visitor.request("GET", "/api/v1/me", headers={"Authorization": f"Bearer {session}"}).status == 401
    assert Visitor(f"//{visitor.host}").get(f"/sign-in?ticket={session}").status == 401
    for secret in ticket, site.client.create_token()["token"]:
        visitor.cookies[name] = secret
        assert not is_signed_in(visitor)
    assert session.encode() not in b"".join(path.read_bytes() for path in site.home.glob("dibs.db*"))


def test_a_session_ends_at_sign_out_and_with_the_token_that_asked_for_it(site):
    leaver = Visitor.of(site)
    kept = dict(leaver.cookies)
    assert leaver.post("/sign-out").path == "/sign-in"
    leaver.cookies = kept
    assert not is_signed_in(leaver)

    token = site.client.create_token()
    with closing(Client(site.client.server()["url"], token=token["token"])) as remote:
        visitor, unused = use(remote.pages_link())[0], remote.pages_link()
    assert is_signed_in(visitor)
    site.client.revoke_token(token["id"])
    assert not is_signed_in(visitor)
    assert use(unused)[1].status == 401


def test_sessions_and_links_outlast_a_restart_but_not_their_time(fresh):
    def after(seconds):
        fresh.dibs("server", "stop")
        with closing(sqlite3.connect(fresh.home / "dibs.db")) as database, database:
            database.execute("UPDATE clock_offsets SET seconds = seconds + ?", [seconds])
        fresh.start(policy=None)

    visitor, link = Visitor.of(fresh.start(policy=None)), fresh.client.pages_link()
    after(301)
    assert (is_signed_in(visitor), use(link)[1].status) == (True, 401)
    after(12 * 3600)
    assert not is_signed_in(visitor)


def test_every_page_and_form_needs_a_session(site):
    stranger = Visitor(site.client.server()["url"])
    assert {"/", "/jobs/1"} < set(addresses("GET"))
    for path in addresses("GET"):
        assert stranger.get(path).path == url("/sign-in", next=None if path == "/" else path)
        assert "event: page" not in stranger.request("GET", path, headers={"Accept": "text/event-stream"}).html
    assert {path: stranger.send(path, {}).status for path in addresses("POST")} == dict.fromkeys(addresses("POST"), 401)


@pytest.mark.parametrize(
    ("has_token", "headers"),
    [
        (False, {}),
        (True, {"Sec-Fetch-Site": "cross-site"}),
        (True, {"Sec-Fetch-Site": "same-site"}),
        (True, {"Origin": "http://127.0.0.1:1"}),
        (True, {"Origin": "null"}),
    ],
)
def test_no_form_is_taken_from_elsewhere(site, has_token, headers):
    visitor, other = Visitor.of(site), Visitor.of(site)
    fields = {"_token": (visitor if has_token else other).token()}
    assert {visitor.send(path, fields, headers).status for path in addresses("POST")} == {403}
    assert is_signed_in(visitor)


def test_a_form_from_an_earlier_session_does_nothing_and_loses_nothing(site):
    visitor, ours = Visitor.of(site), {"Sec-Fetch-Site": "same-origin"}
    fields = {"_token": "é", "_page": "/tokens"}
    assert visitor.send("/sign-out", fields, ours).headers["Location"] == "/tokens"
    assert "send it once more" in visitor.get("/tokens").text

    visitor.cookies.clear()
    answer = visitor.send("/sign-out", fields | {"text": MARKUP, "_was.text": "never typed"}, ours)
    assert answer.status == 401
    assert MARKUP in answer.text
    assert "never typed" not in answer.text


def test_the_cookie_and_the_headers_are_strict(site):
    link = site.client.pages_link()
    visitor = Visitor(link)
    cookie = visitor.request("GET", link.partition(visitor.host)[2]).headers["Set-Cookie"]
    assert set(cookie.split("; ")[1:]) == {"HttpOnly", "Path=/", "SameSite=lax"}
    for path in "/", "/no-such-page", "/static/0/page.js", "/static/0/..":
        headers = visitor.get(path).headers
        assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self'; style-src 'self';")
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")


@pytest.mark.parametrize(
    "address", ["//lab.example", "/\\lab.example", "/\t/lab.example", "https://lab.example", "/a\r\nb: c", ""]
)
def test_nobody_is_sent_on_to_another_site(address):
    assert (local(address), local("/jobs?q=a%20b")) == ("/", "/jobs?q=a%20b")


def test_a_form_that_is_too_large_is_not_read(site):
    visitor, stranger = Visitor.of(site), Visitor(site.client.server()["url"])
    assert "at most 2Mi" in visitor.post("/tokens", {"name": "x" * 2**21}).text
    answer = stranger.send("/tokens", {"name": "x" * 2**16})
    assert (answer.status, "xxx" in answer.html) == (401, False)
    assert stranger.get("/admin/rules/" + "9" * 5000).status == 404
