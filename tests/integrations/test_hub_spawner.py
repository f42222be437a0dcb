"""The Spawner on a personal server, called as the hub calls it. tests/tools has the hub itself."""

import asyncio
import getpass
import json
import os
import re
import sys
from types import SimpleNamespace

import pytest
from jupyterhub.objects import Hub
from tornado.web import HTTPError

from dibs.integrations.jupyterhub import DibsSpawner
from dibs.integrations.jupyterhub.options import options_in
from dibs.integrations.jupyterhub.service import service_name
from tests.site import PATIENCE, POLICY, gated, until, visit

# It answers with its pid, and fills its memory when it is asked for /swell.
SERVER = """
import http.server, os, urllib.parse
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.send_header("Content-Length", 9); self.end_headers()
        self.wfile.write(b"%9d" % os.getpid())
        held = []
        while "swell" in self.path:
            held.append(os.urandom(2**20))
url = urllib.parse.urlsplit(os.environ["JUPYTERHUB_SERVICE_URL"])
http.server.HTTPServer((url.hostname, url.port), Page).serve_forever()
"""


@pytest.fixture
def run():
    with asyncio.Runner() as runner:
        yield lambda awaited: runner.run(asyncio.wait_for(awaited, PATIENCE))


@pytest.fixture
def spawner_on(monkeypatch):
    def spawner_on(site, state=None, user=None, **settings):
        monkeypatch.setenv("DIBS_HOME", str(site.home))
        monkeypatch.delenv("DIBS_URL", raising=False)
        user = SimpleNamespace(name=user or getpass.getuser(), url="/user/me/")
        spawner = DibsSpawner(**{"user": user, "hub": Hub(), "cmd": [sys.executable, "-c", SERVER], **settings})
        spawner.load_state(json.loads(json.dumps(state or {})))
        return spawner

    return spawner_on


async def hears(spawner, words):
    async for event in spawner.progress():
        if words in event["message"]:
            return


async def begun(awaited):
    return asyncio.ensure_future(awaited)


ENDINGS = {
    "memory": (lambda site, job, url: visit(f"{url}/swell"), "over its memory limit of 64Mi. Ask for more."),
    "exit": (lambda site, job, url: os.kill(int(visit(url).text), 15), "exited with status 143"),
    "drain": (lambda site, job, url: site.client.drain_node(job["node"], force=True), "drained"),
    "cancel": (lambda site, job, url: site.client.cancel(job["id"]), "cancelled it"),
    "stop": (lambda site, job, url: site.client.stop_service("jupyterhub"), "stopped the service"),
}


@pytest.mark.parametrize(("end", "reason"), ENDINGS.values(), ids=ENDINGS)
def test_a_server_that_ends_stays_ended_and_the_next_form_says_why(site, spawner_on, run, end, reason):
    spawner = spawner_on(site, user_options={"memory": "64Mi"})
    host, port = run(spawner.start())
    assert run(spawner.poll()) is None
    job = site.client.job(site.client.service("jupyterhub")["replicas"][0]["id"])
    try:
        end(site, job, f"http://{host}:{port}")
        until(lambda: run(spawner.poll()), "the end")
    finally:
        if site.client.nodes()[0]["drain"]:
            site.client.resume_node(job["node"])
    until(lambda: not site.client.jobs(), "the service to stop")
    spawner.clear_state()
    form = run(spawner_on(site, spawner.get_state()).get_options_form())
    assert reason in form
    assert "restart" not in form


def test_a_time_limit_is_told_of(site, spawner_on, run):
    spawner = spawner_on(site, cmd=["sleep", "600"], user_options={"time_limit": "1s"})
    with pytest.raises(HTTPError, match="time limit of 1s"):
        run(spawner.start())


def test_a_server_that_gives_way_before_it_listens_waits_again(site, spawner_on, run):
    gate = site.work / "server"
    spawner = spawner_on(site, cmd=[*gated(gate, 'exec "$@"'), "sh", sys.executable, "-c", SERVER])
    starting = run(begun(spawner.start()))
    run(hears(spawner, "It has room"))
    first, node = site.started("server"), site.client.nodes()[0]["name"]
    site.client.drain_node(node, force=True)
    try:
        run(hears(spawner, "until a node is resumed"))
    finally:
        site.client.resume_node(node)
    site.release("server")
    assert int(visit("http://{}:{}".format(*run(starting))).text) == site.started("server") != first
    assert run(spawner.poll()) is None


def test_a_server_that_cannot_start_shows_its_output(site, spawner_on, run):
    spawner = spawner_on(site, cmd=["no-such-jupyter"])
    with pytest.raises(HTTPError, match=r"(?s)status 127\. Its output ends: .*no-such-jupyter"):
        run(spawner.start())
    assert run(spawner.poll()) == 0
    until(lambda: not site.client.jobs(), "the service to stop")


@pytest.mark.slow
def test_an_outage_ends_no_wait_and_no_server_and_loses_no_stop(fresh, spawner_on, run):
    site = fresh.start("--cpu", "1")
    blocker, spawner = site.submit(["sleep", "600"]), spawner_on(site)
    starting = run(begun(spawner.start()))
    run(hears(spawner, "In the queue"))
    site.kill_server()
    run(hears(spawner, "not answering"))
    site.dibs("cancel", blocker)  # Which starts the server again.
    run(starting)

    site.kill_server()
    after_a_restart = spawner_on(site, spawner.get_state())
    assert run(after_a_restart.poll()) is None
    stopping = run(begun(after_a_restart.stop()))
    assert run(after_a_restart.poll()) is None  # It takes its turn after the stop's first try.
    assert site.json("service", "show", "jupyterhub")["state"] != "stopped"
    run(stopping)
    assert site.client.jobs() == []


def test_the_next_hub_gives_up_a_start_that_was_cut_short(site, spawner_on, run):
    blocker, spawner = site.submit(["sleep", "600"], cpu=4), spawner_on(site)
    starting = run(begun(spawner.start()))
    run(hears(spawner, "In the queue"))
    starting.cancel()
    assert run(spawner_on(site).poll()) == 0
    assert [job["id"] for job in site.client.jobs()] == [blocker]


def test_a_server_that_the_hub_forgot_is_replaced(site, spawner_on, run):
    forgotten, new = (visit("http://{}:{}".format(*run(spawner_on(site).start()))).text for _ in range(2))
    assert forgotten != new
    until(lambda: len(site.client.service("jupyterhub")["replicas"]) == 1, "the first to go")


def test_the_users_own_service_of_that_name_is_left_alone(site, spawner_on, run):
    site.client.start_service("jupyterhub", ["sleep", "600"], directory=site.work)
    spawner = spawner_on(site)
    with pytest.raises(HTTPError, match="started already"):
        run(spawner.start())
    assert run(spawner.poll()) == 0
    assert site.client.service("jupyterhub")["wanted"] == 1


def test_a_personal_server_starts_nobody_elses(site, spawner_on, run):
    spawner = spawner_on(site, user="someone-else")
    with pytest.raises(HTTPError, match="only its owner's work"):
        run(spawner.start())
    assert run(spawner.poll()) == 0


SMALL = "profiles: {small: {default: true, resources: {cpu: 1, memory: 1Gi}}}"
FIXED = "rules: [{may_override: false}]"
OWN_SIZE = ["/cpu", "/memory", "/gpu", "/time_limit"]
FORMS = {
    "no policy": ([], {}, [""], "", OWN_SIZE),
    "no GPUs allowed": (["rules: [{max: {gpu: 0}}]"], {}, [""], "", ["/cpu", "/memory", "/time_limit"]),
    "a default profile": ([SMALL], {}, ["small", ""], "small", OWN_SIZE),
    "the last choice": ([SMALL], {"cpu": "2"}, ["small", ""], "", OWN_SIZE),
    "a last choice that is gone": ([SMALL], {"profile": "old"}, ["small", ""], "small", OWN_SIZE),
    "no overriding": ([FIXED], {}, [""], "", []),
    "profiles alone": ([FIXED, SMALL], {"cpu": "2"}, ["small"], "small", []),
}


@pytest.mark.parametrize(("policy", "last", "choices", "chosen", "fields"), FORMS.values(), ids=FORMS)
def test_the_form_follows_the_policy(site, spawner_on, run, policy, last, choices, chosen, fields):
    site.client.apply_policy("\n".join([POLICY, *policy]))
    form = run(spawner_on(site, user_options=last).get_options_form())
    assert re.findall(r'name="profile" value="(\w*)"', form) == choices
    assert re.findall(r'value="(\w*)" checked', form) == [chosen]
    assert re.findall(r'name="(/\w+)"', form) == fields


def test_a_size_of_ones_own_does_not_start_from_the_default_profile(site, spawner_on, run):
    site.client.apply_policy(SMALL)
    assert 'name="/memory" value="512Mi"' in run(spawner_on(site).get_options_form())


def test_a_profiles_default_image_is_not_asked_for_by_name(site, spawner_on, run):
    site.client.apply_policy("profiles: {p: {images: {plain: lab/plain:1, torch: lab/torch:1}}}")
    form = run(spawner_on(site, user_options={"profile": "p", "image": "torch"}).get_options_form())
    assert re.findall(r"<option (.*?)</", form) == ['value="">plain', 'value="torch" selected>torch']


def test_what_was_typed_stays_text(site, spawner_on, run):
    markup = '"><script>'
    site.client.apply_policy(json.dumps({"profiles": {"p": {"description": markup, "free_image": {"pattern": ".+"}}}}))
    for last in ({"cpu": markup}, {"profile": "p", "image": markup}):
        form = run(spawner_on(site, {"ended": markup}, user_options=last).get_options_form())
        assert (form.count("<script>"), form.count("&#34;&gt;&lt;script&gt;")) == (0, 3)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ({"profile": [""], "/cpu": [" 2 "], "/gpu": [""], "a/image": ["x"], "_xsrf": ["y"]}, {"cpu": "2"}),
        ({"profile": ["a"], "/cpu": ["2"], "a/image": ["x", ""], "b/image": ["y"]}, {"profile": "a", "image": "x"}),
        ({"profile": ["a"], "a/image": ["x", "lab/own:1"]}, {"profile": "a", "image": "lab/own:1"}),
        ({"profile": ["a"], "time_limit": ["2h"]}, {"profile": "a", "time_limit": "2h"}),
    ],
)
def test_only_the_chosen_profiles_fields_count(form, options):
    assert options_in(form) == options


def test_every_server_name_gives_a_service_name_of_its_own(site):
    servers = ["", "gpu", "GPU", "my lab", "mylab", "é,/", "x" * 200, "x" * 201]
    names = [service_name("jupyterhub", server) for server in servers]
    assert names[:2] == ["jupyterhub", "jupyterhub-gpu"]
    started = {site.client.start_service(name, ["true"], replicas=0)["name"] for name in names}
    assert len(started) == len(servers)
