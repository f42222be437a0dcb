"""Marked values are planted wherever a secret can go, and then looked for wherever one must not be."""

import json
import re
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import product
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from dibs.web.app import routes_of_pages
from tests.site import gated, until
from tests.web.browser import Visitor
from tests.webhooks.receiver import Receiver

ENVIRONMENT = {"KEY": "canary-of-the-environment"}  # For nobody, not even its owner.
PRIVATE = "canary-in-private"  # In files and output, which their owner and the site's administrators may read.
VIEWS = ("", "?all=true", "?tasks=true", "?text=true")


class Planted:
    def __init__(self, lab, receiver):
        self.lab, self.receiver, self.owner = lab, receiver, lab.as_user(lab.ada)
        self.url = lab.site.client.server()["url"]
        lab.site.client.apply_policy(f"""
            groups: {{imaging: {{members: [{lab.ada}, {lab.bo}], admins: [{lab.bo}]}}}}
            pools: {{default: {{admins: [{lab.bo}]}}}}
            webhooks: {{allowed: ["{receiver.url}"], every_job: ["{receiver.url}/all"]}}
            scheduling: {{grace: 1s}}
        """)
        self.token = self.owner.client.create_token()["token"]
        self.jobs = [*self._start_jobs(), self._start_service(), *self._run_project()]
        link = self.owner.client.pages_link()
        self.secrets = {
            "environment": ENVIRONMENT["KEY"],
            "token": self.token,
            "ticket": parse_qs(urlsplit(link).query)["ticket"][0],
            "session": max(Visitor.of(self.owner).cookies.values(), key=len),
            "replica token": until(lambda: self.owner.lines("replica-token"))[0],
            "webhook secret": self.owner.client.webhook_secret(receiver.url)["secret"].removeprefix("whsec_"),
        }

    def _start_jobs(self):
        owner, how = self.owner, {"environment": ENVIRONMENT, "webhook": self.receiver.url}
        failed = owner.submit(["sh", "-c", f'echo "$KEY" > had; echo {PRIVATE}; exit 1'], **how)
        never_run = owner.submit(["./missing"], after=f"{failed}:ended", **how)
        owner.client.wait(never_run)
        assert owner.lines("had") == [ENVIRONMENT["KEY"]]
        running = owner.submit(gated("a"), **how)
        return failed, never_run, running, owner.submit(["true"], array="0-1", after=running, **how)

    def _start_service(self):
        command = ["sh", "-c", "echo $DIBS_REPLICA_TOKEN > replica-token; exec sleep 600"]
        health = {"health_command": ["sh", "-c", "echo $MODE; false"], "health_interval": "1s", "health_failures": 99}
        client, text = self.owner.client, json.dumps({"command": command, "env": {"MODE": PRIVATE}, **health})
        service = client.apply_service(text, file_name="study", directory=self.owner.work, environment=ENVIRONMENT)
        client.share_service("study", f"user:{self.lab.bo}")
        until(lambda: PRIVATE in json.dumps(client.service("study")), "the health command to fail")
        return service["replicas"][0]["id"]

    def _run_project(self):
        client = self.owner.client
        client.apply_project(f"steps: {{a: {{command: [echo, {PRIVATE}]}}}}", file_name="study.yaml")
        run = client.run_project("study", directory=self.owner.work, environment=ENVIRONMENT)
        return [client.wait(job["id"])["id"] for job in run["jobs"]]

    def send(self, token, method, path, body=None):
        """Returns the status, and the headers and body as one text."""
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
            connection.request(method, path, body, headers)
            answer = connection.getresponse()
            return answer.status, f"{answer.headers}{answer.read().decode(errors='replace')}"

    def _filled(self, patterns):
        node, others = self.lab.site.client.nodes()[0]["name"], {"owner": self.lab.ada, "step": "a", "number": "1"}
        for pattern in patterns:
            for job in self.jobs if "{id}" in pattern else [None]:
                values = {"id": job, "name": node if "/nodes/" in pattern else "study", **others}
                yield re.sub(r"{(\w+)[^}]*}", lambda found, values=values: values.get(found[1], "x"), pattern)

    def all_shown_to(self, member):
        """By address."""
        token, visitor = member.client.create_token()["token"], Visitor.of(member)
        document = json.loads(self.send(token, "GET", "/api/v1/openapi.json")[1].partition("\n\n")[2])
        routes = ["/metrics"]
        for (path, methods), view in product(document["paths"].items(), (*VIEWS, f"?owner={self.lab.ada}")):
            taken = [each.get("name") for each in methods.get("get", {}).get("parameters", ())]
            if "get" in methods and (not view or view[1:].partition("=")[0] in taken):
                routes.append(path + view)
        pages = [each.path for each in routes_of_pages() if "GET" in each.methods and "/log/events" not in each.path]
        shown = {path: self.send(token, "GET", path)[1] for path in self._filled(routes)}
        return shown | {page: visitor.request("GET", page).html for page in self._filled(pages)}

    def leaks_in(self, texts, **more):
        secrets = self.secrets | more
        return [(where, what) for where, text in texts.items() for what, secret in secrets.items() if secret in text]


@pytest.fixture(scope="module")
def planted(lab):
    with Receiver() as receiver:
        yield Planted(lab, receiver)


def test_another_user_sees_none_though_they_run_the_group_and_the_pool(planted, lab):
    assert planted.leaks_in(planted.all_shown_to(lab.as_user(lab.bo)), private=PRIVATE) == []


def test_a_site_administrator_sees_files_and_output_but_no_token_or_environment(planted, lab):
    shown = planted.all_shown_to(lab.site)
    assert planted.leaks_in(shown) == []
    private = [where for where, _ in planted.leaks_in(shown, private=PRIVATE)]
    assert {f"/api/v1/jobs/{planted.jobs[0]}/log", f"/projects/{lab.ada}/study/edit"} <= set(private)


def test_no_error_quotes_one(planted):
    secret, token, job = ENVIRONMENT["KEY"], planted.token, {"command": ["true"], "name": "n"}
    environments = [secret, [f"KEY={secret}"], {"KEY": [secret]}, {"KEY": f"{secret}\0"}, {f"KEY={secret}": ""}]
    environments += [{"KEY": f"{secret}\ud800"}, {f"KEY={secret}": None}, {f"KEY={secret}": 1}]
    bodies = [job | {"environment": each} for each in environments]
    bodies += [job | {"environment": ENVIRONMENT} | each for each in ({"cpu": 999}, {"cpus": 1}, {"command": ["/no"]})]
    texts = [*map(json.dumps, bodies), json.dumps([bodies[-1]]), json.dumps(bodies[-1])[:-1]]
    requests = [(token, "POST", f"/api/v1/{path}", text) for path in ("jobs", "services") for text in texts]
    requests += [(f"{token}x", "GET", "/api/v1/me"), (token, "GET", f"/api/v1/me?token={token}")]
    requests += [(token, "POST", f"/api/v1/tokens/{token}/revoke"), (token, "POST", "/api/v1/replica/retire")]
    requests += [(planted.secrets["replica token"], "GET", "/api/v1/me")]

    answers = {str(request[1:]): planted.send(*request) for request in requests}
    assert [request for request, (status, _) in answers.items() if not 400 <= status < 500] == []
    assert planted.leaks_in({request: text for request, (_, text) in answers.items()}) == []


def test_no_log_webhook_or_command_line_holds_one(planted, lab):
    texts = {name: (lab.site.home / name).read_text() for name in ("server.log", "events.jsonl")}
    assert planted.leaks_in(texts, private=PRIVATE) == []

    texts = {f"call {number}": str(call) for number, call in enumerate(planted.receiver.heard(5))}
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            texts[f"process {process.pid}"] = " ".join(process.cmdline())
    assert planted.leaks_in(texts) == []


def test_the_database_holds_no_token_that_could_be_used(planted, lab):
    stored = {path.name: path.read_bytes().decode("latin-1") for path in lab.site.home.glob("dibs.db*")}
    assert {what for _, what in planted.leaks_in(stored)} - {"webhook secret"} == {"environment"}
