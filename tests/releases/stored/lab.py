"""A personal server whose owner is ada and whose machine is head, wherever it runs."""

import json
import subprocess
import sys
from contextlib import contextmanager

from dibs.home import Home
from tests.site import until

AS_ADA = """
import pwd
pwd.getpwuid = lambda uid: pwd.struct_passwd(("ada", "", uid, uid, "", "/", "/bin/sh"))
from dibs.cli.main import main
main()
"""
FLAGS = "--name", "head", "--cpu", "4", "--memory", "8Gi", "--gpu", "1", "--gpu-model", "T4", "--no-cgroups"
CHANGING = {"url", "advice"}  # With the port, and with the date.


def dibs_as_ada(site, *arguments):
    return subprocess.Popen([sys.executable, "-c", AS_ADA, *map(str, arguments)], env=site.environment, cwd="/")


@contextmanager
def served(site):
    with dibs_as_ada(site, "server", "run", *FLAGS) as server:
        try:
            until(lambda: server.poll() is not None or Home(site.home).answers(), "the server")
            assert server.returncode is None
            yield site.client
        finally:
            server.terminate()
            site.client.close()


def answers(client, finished):
    """All that the API says of the site which the passing of time does not change."""
    services, projects = (
        [each["name"] for each in listed] for listed in (client.services(all=True), client.projects())
    )
    said = {
        "jobs": {job: client.job(job) for job in finished},
        "events": {job: client.events(job) for job in finished},
        "output": {job: client.output(job) for job in finished if not client.job(job)["array"]},
        "services": {name: client.service(name) for name in services},
        "service events": {name: client.service_events(name) for name in services},
        "projects": {name: client.project(name) for name in projects},
        "policy": client.policy(),
        "policy history": client.policy_history(),
        "tokens": client.tokens(all=True),
        "audit": {str(line["id"]): line for line in client.audit()},
    }
    return json.loads(json.dumps(said), object_hook=lambda each: {k: v for k, v in each.items() if k not in CHANGING})
