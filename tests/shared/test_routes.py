"""Every route against every kind of caller. The job, service, project and token belong to `owner`."""

import json
import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from dibs.home import Home
from tests.shared.lab import FLAGS
from tests.site import until

CALLERS = ("anonymous", "other user", "owner", "group administrator", "site administrator")
ANYONE = (401, 200, 200, 200, 200)
OWNER = (401, 403, 200, 403, 200)
UNSEEN_BY_OTHERS = (401, 404, 200, 404, 200)
ADMINISTRATORS = (401, 403, 403, 200, 200)
SITE = (401, 403, 403, 403, 200)
NO_PERSON = (401,) * 5

PROJECT = "steps: {a: {command: 'true'}}"
ROUTES = {
    "POST /jobs": (ANYONE, {"command": ["true"]}),
    "POST /jobs/dry-run": (ANYONE, {"command": ["true"]}),
    "POST /jobs/cancel": (ANYONE, {"ids": ["1"]}),
    "GET /jobs": (ANYONE, None),
    "GET /jobs/{id}": (ANYONE, None),
    "GET /jobs/{id}/tasks": (ANYONE, None),
    "GET /jobs/{id}/why": (ANYONE, None),
    "GET /jobs/{id}/events": (ANYONE, None),
    "GET /jobs/{id}/use": (ANYONE, None),
    "GET /jobs/{id}/log": (OWNER, None),
    "PATCH /jobs/{id}": (OWNER, {"retries": 1}),
    "POST /jobs/{id}/cancel": (OWNER, None),
    "POST /jobs/{id}/suspend": (OWNER, None),
    "POST /jobs/{id}/resume": (OWNER, None),
    "POST /jobs/{id}/retry": (OWNER, None),
    "POST /jobs/{id}/signal": (OWNER, {"signal": "CONT"}),
    "GET /internal/tasks/unfinished": (ANYONE, None),
    "GET /internal/tasks/finished": (ANYONE, None),
    "GET /services": (ANYONE, None),
    "POST /services": (ANYONE, {"name": "other", "command": ["true"], "replicas": 0}),
    "POST /services/dry-run": (ANYONE, {"name": "other", "command": ["true"]}),
    "PUT /services": (ANYONE, {"text": "{command: 'true', replicas: 0}"}),
    "GET /services/{name}": (UNSEEN_BY_OTHERS, None),
    "PATCH /services/{name}": (UNSEEN_BY_OTHERS, {"cpu": 2}),
    "GET /services/{name}/events": (UNSEEN_BY_OTHERS, None),
    "POST /services/{name}/scale": (UNSEEN_BY_OTHERS, {"replicas": 2}),
    "POST /services/{name}/stop": (UNSEEN_BY_OTHERS, None),
    "PUT /services/{name}/demand": (UNSEEN_BY_OTHERS, {"demand": 1}),
    "PATCH /services/{name}/replicas/{id}": (UNSEEN_BY_OTHERS, {"cost": 1}),
    "GET /services/{name}/replicas/{id}/address": ((401, 404, 422, 404, 422), None),  # It listens on a socket.
    "POST /services/{name}/share": (UNSEEN_BY_OTHERS, {"people": "nobody"}),
    "POST /services/{name}/unshare": (UNSEEN_BY_OTHERS, {"people": "nobody"}),
    "POST /services/{name}/link": ((401, 404, 200, 404, 403), None),
    "PUT /replica/leases/{name}": (NO_PERSON, None),
    "DELETE /replica/leases/{name}": (NO_PERSON, None),
    "POST /replica/retire": (NO_PERSON, None),
    "PUT /replica/cost": (NO_PERSON, {"cost": 1}),
    "POST /nodes/{name}/drain": (SITE, None),
    "POST /nodes/{name}/resume": (SITE, None),
    "DELETE /nodes/{name}": ((401, 403, 403, 403, 409), None),
    "GET /limits": (ANYONE, None),
    "GET /limits?user=nobody": (ADMINISTRATORS, None),
    "GET /apps": (ANYONE, None),
    "GET /apps/{name}": (ANYONE, None),
    "GET /nodes": (ANYONE, None),
    "GET /nodes/{name}": (ANYONE, None),
    "GET /occupancy": (ANYONE, None),
    "GET /occupancy/history": (ANYONE, None),
    "GET /queue": (ANYONE, None),
    "GET /findings": (ANYONE, None),
    "GET /usage": (ANYONE, None),
    "GET /profiles": (ANYONE, None),
    "GET /profiles/export": (ANYONE, None),
    "POST /profiles/generate": (ANYONE, {"cpu": 8, "memory": "32Gi"}),
    "POST /profiles/import": (ANYONE, {"text": "- {display_name: Small}"}),
    "GET /projects": (ANYONE, None),
    "PUT /projects": (ANYONE, {"text": PROJECT}),
    "GET /projects/{name}": (UNSEEN_BY_OTHERS, None),
    "DELETE /projects/{name}": (UNSEEN_BY_OTHERS, None),
    "PATCH /projects/{name}/steps/{step}": (UNSEEN_BY_OTHERS, {"cpu": 2}),
    "POST /projects/{name}/run": (UNSEEN_BY_OTHERS, {}),
    "POST /projects/{name}/share": (UNSEEN_BY_OTHERS, {"people": "nobody"}),
    "POST /projects/{name}/unshare": (UNSEEN_BY_OTHERS, {"people": "nobody"}),
    "GET /policy": (ADMINISTRATORS, None),
    "PUT /policy": (ADMINISTRATORS, {}),
    "GET /internal/policy/parts": (ADMINISTRATORS, None),
    "GET /internal/policy/rules": (ADMINISTRATORS, None),
    "GET /policy/history": (ADMINISTRATORS, None),
    "POST /policy/preview": (ADMINISTRATORS, {}),
    "GET /internal/history": (SITE, None),
    "POST /policy/rollback": (ADMINISTRATORS, {}),
    "GET /audit": (ANYONE, None),
    "GET /tokens": (ANYONE, None),
    "GET /tokens?all=true": (SITE, None),
    "POST /tokens": (ANYONE, {}),
    "POST /tokens/{id}/expire": (UNSEEN_BY_OTHERS, {"expires_in": "0s"}),
    "POST /tokens/{id}/revoke": (UNSEEN_BY_OTHERS, None),
    "POST /webhooks/secret": (ANYONE, {"url": "https://hooks.test"}),
    "GET /me": (ANYONE, None),
    "POST /me/link": (ANYONE, None),
    "GET /server": (ANYONE, None),
    "POST /server/stop": (SITE, None),
}
SECRET = "hunter2"


class Scene:
    def __init__(self, lab):
        self.lab, self.owner = lab, lab.as_user(lab.ada)
        self.policy = f"""
        admins: [{lab.dee}]
        groups: {{imaging: {{members: [{lab.ada}], admins: [{lab.cy}]}}}}
        apps: {{study: {{}}}}
        webhooks: {{allowed: ["https://hooks.test"]}}
        """
        lab.site.client.apply_policy(self.policy)
        users = dict(zip(CALLERS[1:], (lab.bo, lab.ada, lab.cy, lab.dee), strict=True))
        self.tokens = {caller: lab.as_user(user).client.create_token()["token"] for caller, user in users.items()}

    def send(self, caller, method, path, body=None, **headers):
        bearer = {"Authorization": f"Bearer {self.tokens[caller]}"} if caller in self.tokens else {}
        headers = {"Content-Type": "application/json", **bearer, **headers}
        with closing(HTTPConnection(urlsplit(self.lab.site.client.server()["url"]).netloc)) as connection:
            connection.request(method, f"/api/v1{path}", None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def set_up(self, route, caller, body):
        """Makes something of the owner's for the route to act on, in a state where it can."""
        client, values = self.owner.client, {"name": "study", "step": "a"}
        if "/jobs" in route:
            folder = self.owner.work / SECRET
            folder.mkdir(exist_ok=True)
            command = ["sh", "-c", f"echo {SECRET}; exec sleep 600"]
            values["id"] = client.submit(command, directory=folder, environment={"KEY": SECRET})["id"]
            if route.endswith("retry"):
                client.wait(client.cancel(values["id"])["id"])
        elif "/services" in route:
            options = {"listen": "socket", "max_replicas": 2, "sidecars": {"side": {"command": ["echo", SECRET]}}}
            service = client.apply_service(
                json.dumps({"command": ["echo", SECRET], **options}), file_name="study", directory="/"
            )
            client.share_service("study", "nobody")
            values["id"] = service["replicas"][0]["id"]
            route += f"?owner={self.owner.name}" if "{name}" in route else ""
        elif "/nodes/" in route:
            values["name"] = client.nodes()[0]["name"]
        elif "/tokens" in route:
            values["id"] = client.create_token(name=SECRET)["id"]
        elif "/projects" in route or "/audit" in route:
            client.apply_project(f"description: {SECRET}\n{PROJECT}", file_name="study.yaml")
            client.share_project("study", "nobody")
            client.create_token(name=SECRET)
        elif "/policy" in route:
            admin = self.lab.site.client
            admin.apply_policy(self.policy, based_on=admin.policy()["version"])
            admin.apply_policy(f"{self.policy}# {SECRET}")
            self.send(caller, "GET", "/policy")
            body = {"text": self.policy} if route.startswith("PUT") or route.endswith("preview") else body
        return *route.format(**values).split(), body


@pytest.fixture(scope="module")
def scene(lab):
    return Scene(lab)


def test_the_table_has_every_route(scene):
    paths = json.loads(scene.send("owner", "GET", "/openapi.json")[1])["paths"]
    served = {f"{method.upper()} {path.removeprefix('/api/v1')}" for path in paths for method in paths[path]}
    assert served == {re.sub(r"\?.*", "", route) for route in ROUTES}


@pytest.mark.parametrize("route", ROUTES)
def test_each_caller_gets_what_is_theirs_and_no_more(scene, route):
    expected, given = ROUTES[route]
    site, statuses = scene.lab.site, []
    for caller in CALLERS:
        status, text = scene.send(caller, *scene.set_up(route, caller, given))
        statuses.append(200 if status == 201 else status)
        if caller not in ("owner", "site administrator") and not (status == 200 and "/policy" in route):
            assert SECRET not in text, caller
    if route == "POST /server/stop":
        until(lambda: Home(site.home).holder() is None, "the server to stop")
        site.start(*FLAGS, policy=None)
    site.clear()
    assert dict(zip(CALLERS, statuses, strict=True)) == dict(zip(CALLERS, expected, strict=True))


def test_only_a_site_administrator_may_act_as_another(scene):
    statuses = [scene.send(caller, "GET", "/limits", **{"Dibs-As": scene.lab.ada})[0] for caller in CALLERS]
    assert tuple(statuses) == SITE
