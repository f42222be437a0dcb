"""Two ways to visit the pages: Chromium, and plain HTTP for what needs no browser."""

import html
import json
import os
import re
from contextlib import closing
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urlsplit

from tests.site import PATIENCE

PAGE_PATIENCE = 1000 * int(os.environ.get("PAGE_PATIENCE", PATIENCE))  # Milliseconds.
MARKUP = "<img src=x onerror=alert(1)>\"'&amp;"
WIDE, NARROW = {"width": 1360, "height": 860}, {"width": 375, "height": 740}


class Tabs:
    """Each tab is a browser profile of its own. Whatever one complains of fails the test."""

    def __init__(self, chromium):
        self._chromium, self._contexts, self.complaints = chromium, [], []

    def open(self, site=None, path=None, **options):
        """Signed in, as `dibs open` would for this site or member of a lab."""
        context = self._chromium.new_context(**{"viewport": WIDE, "locale": "en-GB", **options})
        context.set_default_timeout(PAGE_PATIENCE)
        context.on("console", lambda said: said.type == "error" and self.complaints.append(said.text))
        context.on("weberror", lambda thrown: self.complaints.append(str(thrown.error)))
        self._contexts.append(context)
        page = context.new_page()
        if site is not None:
            page.goto(site.client.pages_link() + ("&" + urlencode({"next": path}) if path else ""))
        return page

    def close(self):
        for context in self._contexts:
            context.close()


def go(page, path):
    return page.goto(urlsplit(page.url)._replace(path=path, query="", fragment="").geturl())


def once_loaded(control):
    """After a click that leads to another page, a control can be used before that page's scripts have run."""
    control.wait_for()
    control.page.wait_for_load_state()
    return control


def fits_its_window(page):
    page.wait_for_load_state()  # For its style sheets.
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


class Visitor:
    """Keeps cookies and follows redirects. An answer has `status`, `headers`, `path`, `html` and `text`."""

    def __init__(self, url):
        self.host, self.cookies = urlsplit(url).netloc, {}

    @classmethod
    def of(cls, site):
        link = site.client.pages_link()
        visitor = cls(link)
        visitor.request("GET", link.partition(visitor.host)[2])
        return visitor

    def request(self, method, path, body=None, headers=None):
        with closing(HTTPConnection(self.host, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, {"Cookie": self._jar(), **(headers or {})})
            answer = connection.getresponse()
            answer.path, answer.html = path, answer.read().decode(errors="replace")
        answer.text = " ".join(
            html.unescape(re.sub(r"</?code>|(<[^>]*>)", lambda m: " " * bool(m[1]), answer.html)).split()
        )
        for line in answer.headers.get_all("Set-Cookie", ()):
            self.cookies |= {name: morsel.value for name, morsel in SimpleCookie(line).items()}
        return answer

    def get(self, path):
        return self._followed(self.request("GET", path))

    def post(self, path, fields=None, *, page="/", form=""):
        """As the form of this name on that page would."""
        return self._followed(self.send(path, {"_token": self.token(), "_form": form, "_page": page, **(fields or {})}))

    def send(self, path, fields, headers=None):
        return self.request("POST", path, urlencode(fields, doseq=True), headers)

    def token(self):
        return re.search(r'name="_token" value="(\w+)"', self.request("GET", "/no-such-page").html)[1]

    def events(self, path):
        """Each name and data of a live page's stream."""
        with closing(HTTPConnection(self.host, timeout=PATIENCE)) as connection:
            connection.request("GET", path, headers={"Cookie": self._jar(), "Accept": "text/event-stream"})
            for line in connection.getresponse():
                if line.startswith(b"event: "):
                    name = line.split()[1].decode()
                elif line.startswith(b"data: "):
                    yield name, json.loads(line[6:])

    def _jar(self):
        return "; ".join(map("=".join, self.cookies.items()))

    def _followed(self, answer):
        is_onward = answer.status == 303 and answer.headers["Location"].startswith("/")
        return self.get(answer.headers["Location"].partition("#")[0]) if is_onward else answer
