"""One of everything on an inert site, and a request for each route that should succeed there."""

import re

from tests.api.inert import FAILING_COMMAND
from tests.shared.test_routes import PROJECT, ROUTES
from tests.site import until

PREFIX = "/api/v1"
POLICY = """
groups: {imaging: {members: [bo], admins: [bo], quota: {gpu: 1}, budget: {cpu_hours: 1000}}}
apps: {solver: {version: "2", command: [solve], resources: {cpu: 1}}}
profiles: {small: {resources: {cpu: 0.5}}}
rules: [{for: "group:imaging", max: {memory: 8Gi}}]
webhooks: {allowed: ["https://hooks.test"]}
scheduling: {retry_delay: 1h}
"""
STATE_NEEDED = {"resume": "suspended", "retry": "failed"}


class Scene:
    """All of it is the site administrator's."""

    def __init__(self, site):
        self._site = site
        self._tokens = {"site administrator": site.token_of(None), "other user": site.token_of("bo")}
        self.restore()

    def credentials(self, caller):
        return {"Authorization": f"Bearer {self._tokens[caller]}"}

    def restore(self):
        client, small = self._site.client, {"cpu": 0.1, "directory": "/"}
        self._clear()
        client.apply_policy(POLICY, based_on=client.policy()["version"])
        self._jobs = {
            "running": client.submit(["true"], **small)["id"],
            "failed": client.submit(FAILING_COMMAND, **small)["id"],
            "suspended": client.submit(["true"], suspended=True, **small)["id"],
            "array": client.submit(["true"], array="0-2%1", **small)["id"],
        }
        self._jobs["task"] = self._jobs["array"] + "_2"
        self._jobs["waiting"] = client.submit(["true"], after=self._jobs["running"], **small)["id"]
        service = client.start_service("study", ["true"], max_replicas=2, listen="socket", **small)
        self._jobs["replica"] = service["replicas"][0]["id"]
        self._tokens["replica"] = self._site.replica_token(self._jobs["replica"])
        client.share_service("study", "nobody")
        client.apply_project(PROJECT, file_name="study.yaml")
        client.share_project("study", "nobody")
        self._token = client.create_token()["id"]

    def _clear(self):
        client = self._site.client
        for service in client.services():
            client.stop_service(f"{service['owner']}/{service['name']}", force=True)
        ids = [job["id"] for job in client.jobs()]
        self._site.send(self._tokens["site administrator"], "POST", "/jobs/cancel", {"ids": ids})
        until(lambda: not (client.jobs() or client.services()), "all work to end")
        if client.nodes()[0]["state"] != "ready":
            client.resume_node("only")

    def good_request(self, route, dice=None):
        """The path's parameters, and the body. With dice, it may name a job in any state."""
        path, body = route.split()[1], ROUTES[route][1]
        job = self._jobs[STATE_NEEDED.get(path.rpartition("/")[2], "running")]
        if path.startswith("/services"):
            job = self._jobs["replica"]
        if dice and dice.random() < 0.7:
            job = dice.choice(list(self._jobs.values()))
        values = {
            "id": self._token if path.startswith("/tokens") else job,
            "name": {"nodes": "only", "apps": "solver"}.get(path.split("/")[1], "study"),
            "step": "a",
        }
        if route in ("PUT /policy", "POST /policy/preview"):
            body = {"text": f"{POLICY}admins: [cy]", **({"based_on": self._version()} if "PUT" in route else {})}
        elif route == "POST /policy/rollback":
            body = {"version": 1}
        elif route in ("POST /services/{name}/stop", "POST /nodes/{name}/drain"):
            body = {}
        return {name: values[name] for name in re.findall(r"{(\w+)}", path)}, body

    def _version(self):
        return self._site.client.policy()["version"]
