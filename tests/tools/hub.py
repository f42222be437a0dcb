"""A real JupyterHub with its real proxy, set up by the example file."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import requests

from tests.site import PATIENCE, free_port, until

ROOT = Path(__file__).parents[2]
TOKEN = "a-token-for-the-tests"
CONFIG = """
load_subconfig({example!r})
c.JupyterHub.port, c.JupyterHub.hub_port = {port}, {hub_port}
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy_port}"
c.ConfigurableHTTPProxy.command = [{proxy!r}]
c.JupyterHub.authenticator_class = "dummy"
c.JupyterHub.tornado_settings = dict(slow_spawn_timeout=0)
c.JupyterHub.services = [dict(name="tests", api_token={token!r})]
scopes = ["admin:users", "admin:servers", "access:servers"]
c.JupyterHub.load_roles = [dict(name="tests", services=["tests"], scopes=scopes)]
c.Spawner.cmd, c.Spawner.poll_interval = [{command!r}], 1
c.Spawner.pre_spawn_hook = lambda spawner: spawner.name == "hasty" and setattr(spawner, "start_timeout", 1)
"""


class Hub:
    def __init__(self, folder, environment, command):
        self._folder, self._environment = folder, environment
        ports = {name: free_port() for name in ("port", "hub_port", "proxy_port")}
        proxy = ROOT / ".tools/hub-proxy/node_modules/.bin/configurable-http-proxy"
        paths = {"example": ROOT / "examples/jupyterhub_config.py", "proxy": proxy, "command": command}
        config = CONFIG.format(token=TOKEN, **ports, **{name: str(path) for name, path in paths.items()})
        (folder / "jupyterhub_config.py").write_text(config)
        self.url = f"http://127.0.0.1:{ports['port']}"

    def start(self):
        self._process = subprocess.Popen([sys.executable, "-m", "jupyterhub"], cwd=self._folder, env=self._environment)

        def answers():
            assert self._process.poll() is None
            with suppress(requests.ConnectionError):
                return self.request("GET", "/hub/api/users").ok

        until(answers, "the hub")

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE)

    def request(self, method, path, **how):
        headers = {"Authorization": f"token {TOKEN}"}
        return requests.request(method, self.url + path, headers=headers, timeout=PATIENCE, **how)

    def browser_of(self, user):
        """A session that is signed in, which also makes the user known to the hub."""
        session = requests.Session()
        session.get(f"{self.url}/hub/login")
        fields = {"username": user, "password": "any", "_xsrf": session.cookies["_xsrf"]}
        assert session.post(f"{self.url}/hub/login", fields, allow_redirects=False).status_code == 302
        return session

    def submit_form(self, browser, fields):
        action = re.search(r'id="spawn_form"\s+action="(.*?)"', browser.get(f"{self.url}/hub/spawn").text)[1]
        return browser.post(self.url + action, fields)

    def server(self, method, user, name="", **options):
        return self.request(method, f"/hub/api/users/{user}/servers/{name}", json=options or None)

    def active_servers(self, user):
        return self.request("GET", f"/hub/api/users/{user}").json()["servers"]

    def progress(self, user, name=""):
        """The messages of the page that a user waits on."""
        path = f"/hub/api/users/{user}/{f'servers/{name}' if name else 'server'}/progress"
        # While it clears up after a failed start, the hub answers 400. A response is true unless it is an error.
        with until(lambda: self.request("GET", path, stream=True), "the hub to tell of the start") as stream:
            yield from (json.loads(line[6:])["message"] for line in stream.iter_lines(1) if line.startswith(b"data: "))
