"""The site's server as a process, and the people who visit it."""

import json
import re
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from big_site import layout
from dibs import Client

OWNERS = layout.USERS[:20]  # Each has a service and a project.
REPLICAS, STEPS = 200, 30  # Of the administrator's. The others are a tenth of that.


class Progress(NamedTuple):
    started: int
    cpu_seconds: float


class BigSite:
    def __init__(self, home: Path, finished: int = 0) -> None:
        """A new home is seeded with that many finished jobs."""
        self.url = f"unix:{home / 'socket'}"
        words = [sys.executable, "-m", "big_site", str(home), str(finished)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self._server = subprocess.Popen(words, cwd=Path(__file__).parents[1], **pipes)
        self.pid = self._server.pid
        self.host = urlsplit(self._server.stdout.readline().strip()).netloc

    def close(self) -> None:
        self._server.terminate()
        self._server.communicate()

    def client(self, user: str) -> Client:
        return Client(self.url, acting_as=user, start_server=False)

    def end_jobs(self, count: int) -> Progress:
        """Returns once the scheduler has filled their room."""
        print(count, file=self._server.stdin)
        started, cpu_seconds = self._server.stdout.readline().split()
        return Progress(int(started), float(cpu_seconds))

    def furnish(self) -> None:
        """Adds the services and projects, and ends jobs until the replicas run."""
        where = {"directory": "/", "environment": {}}
        for user in OWNERS:
            part = 1 if user == layout.ADMIN else 10
            steps = {f"step{n}": {"app": "app1", "after": [f"step{n // 2}"] if n else []} for n in range(STEPS // part)}
            with self.client(user) as client:
                client.start_service("pool", ["work"], replicas=REPLICAS // part, priority="high", **where)
                client.apply_project(json.dumps({"steps": steps}), file_name="study.json")
                client.run_project("study", **where)
        with self.client(layout.ADMIN) as client:
            while any(each["state"] == "pending" for each in client.service(f"{OWNERS[-1]}/pool")["replicas"]):
                self.end_jobs(50)


class Visitor:
    """Signed in to the pages, and with a token for the API."""

    def __init__(self, site: BigSite, user: str) -> None:
        self.user, self._host, self._headers = user, site.host, {}
        with site.client(user) as client:
            link, token = client.pages_link(), client.create_token()["token"]
        with closing(self._send("GET", link.partition(site.host)[2])) as answer:
            cookies = (line.partition(";")[0] for line in answer.headers.get_all("Set-Cookie"))
        self._headers = {"Cookie": "; ".join(cookies), "Authorization": f"Bearer {token}"}
        self._form_token = re.search(r'name="_token" value="(\w+)"', self.fetch("/tokens"))[1]

    def fetch(self, path: str, body: dict[str, object] | None = None) -> str:
        if body is None:
            answer = self._send("GET", path)
        elif path.startswith("/api/"):
            answer = self._send("POST", path, json.dumps(body), {"Content-Type": "application/json"})
        else:
            form = urlencode({"_token": self._form_token, **body})
            answer = self._send("POST", path, form, {"Content-Type": "application/x-www-form-urlencoded"})
        with closing(answer):
            text = answer.read().decode()
        assert answer.status == 200, f"{path} answered {answer.status}: {text[:500]}"
        return text

    def keep_open(self, path: str) -> HTTPResponse:
        """The stream that a browser would have for that page."""
        answer = self._send("GET", path, headers={"Accept": "text/event-stream"})
        assert answer.headers.get_content_type() == "text/event-stream", f"{path} is not live"
        return answer

    def _send(self, method: str, path: str, body: str | None = None, headers: dict | None = None) -> HTTPResponse:
        connection = HTTPConnection(self._host)
        connection.request(method, path, body, {**self._headers, **(headers or {}), "Connection": "close"})
        return connection.getresponse()
