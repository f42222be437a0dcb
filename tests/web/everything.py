"""A site with one of everything, in which all that a user can write is markup."""

import json

from dibs.web.addresses import url
from tests.site import POLICY
from tests.web.browser import MARKUP

LONG = MARKUP + "w" * 150
NOT_PAGES = {"/sign-in", "/sign-in/provider", "/sign-in/callback", "/jobs/{id}/log/events"}


def furnish(site):
    """Returns the address of each of its pages."""
    client, me, group = site.client, site.client.limits()["user"], "<img/src=x>"
    client.apply_policy(f"""{POLICY}
# {MARKUP}
groups: {json.dumps({group: {"members": [me], "quota": {"cpu": 64}, "budget": {"cpu_hours": 100}}})}
apps: {json.dumps({"solver": {"description": LONG, "command": ["echo", LONG]}})}
profiles: {json.dumps({"small": {"display_name": LONG, "description": LONG, "resources": {"cpu": 0.5}}})}
rules: {json.dumps([{"for": f"group:{group}", "max": {"memory": "64Gi"}}])}""")
    node, version = client.nodes()[0], client.policy()["version"]
    ended = site.submit(["echo", LONG], name=LONG)
    client.wait(ended)
    running = site.submit(["sh", "-c", 'echo "$0"; exec sleep 600', LONG + "\udcff"], name=LONG, cpu=0.1)
    client.start_service("pool", ["sh", "-c", "exec sleep 600", LONG], cpu=0.1, replicas=2, directory=site.work)
    waiting = site.submit(["true"], name=LONG, cpu=node["capacity"]["cpu"], pool="default")
    array = site.submit(["true"], name=LONG, array="1-3", after=waiting)
    steps = {"first": {"command": ["echo", LONG]}, "second": {"app": "solver", "after": "first"}}
    client.apply_project(json.dumps({"name": "study", "description": LONG, "steps": steps}))
    client.run_project("study", directory=site.work)
    client.create_token(name=LONG)
    client.drain_node(node["name"], note=LONG)
    return [
        *("/", "/nodes", url("/nodes/{}", node["name"]), "/start", "/start?app=solver", "/tokens"),
        *("/usage", "/usage?by=group", "/usage.csv", "/jobs", url("/jobs", search=MARKUP)),
        *(f"/jobs/{job}" for job in (ended, running, waiting, array, f"{waiting}/change", f"{ended}/log")),
        *("/services", "/services/new", *(f"/services/{me}/pool{tail}" for tail in ("", "/scale", "/stop"))),
        *("/projects", "/projects/new", *(f"/projects/{me}/study{tail}" for tail in ("", "/edit", "/steps/second"))),
        *(f"/admin{tail}" for tail in ("", "/rules", "/rules/1", "/rules/new", "/groups", "/pools", "/nodes")),
        *(url("/admin/group", name=group), url("/admin/person", user=me), "/admin/policy", "/admin/audit"),
        *("/admin/history", f"/admin/history/{version}"),
    ]
