"""A real Nomad cluster of two clients, in which Dibs has only the ACL policy that its manual gives."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

ROOT = Path(__file__).parents[3]
SCRIPT = ROOT / "tests/clusters/scripts/nomad-up"
TOOLS = ROOT / ".tools/nomad"


class Nomad:
    nodes = ("nomad-1", "nomad-2")
    policy = "nomad: {driver: raw_exec, mhz_per_cpu: 1000}\n"  # Each node then has 16 CPUs.

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / "scratch"
        self.url = (folder / "url").read_text().strip()
        self.host_address = urlsplit(self.url).hostname.rpartition(".")[0] + ".1"
        self.management_token = (folder / "token").read_text().strip()
        acl_policy = re.search(r"```hcl\n(namespace .*?)```", (ROOT / "docs/topics/nomad.md").read_text(), re.DOTALL)[1]
        self.nomad("acl", "policy", "apply", "dibs", "-", input=acl_policy)
        self.token = json.loads(self.nomad("acl", "token", "create", "-policy", "dibs", "-json"))["SecretID"]
        self.environment = {"NOMAD_TOKEN": self.token}  # What a Dibs server needs beside the URL.

    def nomad(self, *arguments: str, input: str = "") -> str:
        """Runs Nomad's own command line as the cluster's administrator."""
        environment = {"NOMAD_ADDR": self.url, "NOMAD_TOKEN": self.management_token}
        command = [TOOLS / "env/bin/nomad", *arguments]
        done = subprocess.run(command, env=environment, input=input, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def api(self, path, body=None, method=None):
        """Calls Nomad's HTTP API as the cluster's administrator."""
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
            content = None if body is None else json.dumps(body)
            headers = {"X-Nomad-Token": self.management_token}
            connection.request(method or ("PUT" if content else "GET"), f"/v1/{path}", content, headers)
            response = connection.getresponse()
            answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer or "null")

    def node_id(self, name: str) -> str:
        return next(node["ID"] for node in self.api("nodes") if node["Name"] == name)

    def unplug(self, node: str) -> None:
        nomad_up("unplug", self.folder, node)

    def plug(self, node: str) -> None:
        nomad_up("plug", self.folder, node)


def nomad_up(*arguments: str | Path) -> None:
    subprocess.run([SCRIPT, *arguments], env=os.environ | {"NOMAD_UP_TOOLS": str(TOOLS)}, check=True)


@pytest.fixture(scope="session")
def nomad():
    folder = Path(tempfile.mkdtemp(prefix="dibs-nomad-"))
    folder.chmod(0o755)  # Tasks of every user start below it.
    try:
        nomad_up("up", folder)
        yield Nomad(folder)
    finally:
        nomad_up("down", folder)
    shutil.rmtree(folder)  # Kept, with its logs, if it did not start.
