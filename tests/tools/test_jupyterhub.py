"""Real JupyterHub, for real Unix users of a shared server."""

import json
import re

import psutil
import pytest

from tests.shared.lab import open_lab
from tests.site import until
from tests.tools.hub import Hub

POLICY = """
scheduling: {{grace: 5s}}
rules:
  - {{for: everyone, max: {{cpu: 2, memory: 4Gi}}}}
  - {{for: "user:{lab.cy}", max: {{cpu: 32}}}}
profiles:
  small: {{display_name: "<b>Small</b>", default: true, resources: {{cpu: 1, memory: 1Gi}}}}
  hers: {{for: "user:{lab.ada}", resources: {{cpu: 2, memory: 2Gi}}}}
  huge: {{resources: {{cpu: 8, memory: 2Gi}}}}
"""


@pytest.fixture(scope="module")
def lab():
    with open_lab() as opened:
        opened.site.client.apply_policy(POLICY.format(lab=opened))
        yield opened


@pytest.fixture(scope="module")
def hub(lab, tmp_path_factory):
    command = lab.install("jupyterhub-singleuser", "jupyterhub.singleuser") / "jupyterhub-singleuser"
    secrets = {"DIBS_TOKEN": lab.site.client.create_token()["token"], "HUB_SECRET": "of the hub's alone"}
    started = Hub(tmp_path_factory.mktemp("hub"), lab.site.environment | secrets, command)
    started.secrets = secrets
    try:
        started.start()
        yield started
    finally:
        started.stop()


@pytest.fixture
def blocker(lab):
    """It holds every CPU."""
    job = lab.as_user(lab.cy).submit(["sleep", "600"], cpu=32, time_limit="1h")
    lab.site.reaches(job, "running")
    yield job
    lab.site.clear()


def processes_of(user):
    return [each for each in psutil.process_iter(["username"]) if each.info["username"] == user]


def test_a_server_waits_with_a_reason_is_reached_outlives_the_hub_and_stops(lab, hub, blocker):
    ada, browser = lab.as_user(lab.ada), hub.browser_of(lab.ada)
    assert "spawn-pending" in hub.submit_form(browser, {"profile": "hers", "/cpu": "0.5"}).url
    news = hub.progress(lab.ada)
    waiting = next(message for message in news if message.startswith("In the queue."))
    assert "CPU" in waiting
    assert re.search(r"It should start within (1h|5\dm)", waiting)

    lab.site.client.cancel(blocker)
    assert list(news)[-1] == f"Server ready at /user/{lab.ada}/"
    service = ada.client.service("jupyterhub")
    assert (service["profile"], service["resources"]["cpu"]) == ("hers", 2)
    notes = f"/user/{lab.ada}/api/contents/notes.txt"
    hub.request("PUT", notes, json={"type": "file", "format": "text", "content": "hello"}).raise_for_status()
    assert (ada.work / "notes.txt").owner() == lab.ada

    (server,) = processes_of(lab.ada)
    variables = server.environ()
    assert not [secret for secret in hub.secrets.values() if secret in json.dumps(variables)]
    assert (variables["HOME"], variables["MEM_LIMIT"]) == (str(ada.work), str(2 * 2**30))
    command_lines = [each.info["cmdline"] for each in psutil.process_iter(["cmdline"])]
    assert variables["JUPYTERHUB_API_TOKEN"] not in json.dumps([command_lines, service])

    hub.stop()
    hub.start()
    until(lambda: hub.active_servers(lab.ada)[""]["ready"], "the hub to find it")
    assert until(lambda: hub.request("GET", notes).json().get("content")) == "hello"
    assert processes_of(lab.ada) == [server]

    hub.server("DELETE", lab.ada).raise_for_status()
    until(lambda: not hub.active_servers(lab.ada), "it to stop")
    assert not server.is_running()
    assert lab.site.client.jobs() == []


def test_each_user_is_offered_what_they_may_have(lab, hub):
    pages = {user: hub.browser_of(user).get(f"{hub.url}/hub/spawn").text for user in (lab.ada, lab.bo, lab.cy)}
    offered = [set(re.findall(r'name="profile" value="(\w+)"', page)) for page in pages.values()]
    assert offered == [{"small", "hers"}, {"small"}, {"small", "huge"}]
    assert "At most 2<" in pages[lab.bo]
    assert "At most 32<" in pages[lab.cy]
    assert "&lt;b&gt;Small&lt;/b&gt;" in pages[lab.bo]


def test_a_refusal_is_shown_with_its_reason(lab, hub):
    refusals = {lab.bo: ("<i>3", "&lt;i&gt;3&#39; is not a number of CPUs"), "nobody-here": ("1", "account")}
    for user, (cpu, reason) in refusals.items():
        browser = hub.browser_of(user)
        hub.submit_form(browser, {"profile": "", "/cpu": cpu})
        assert list(hub.progress(user))[-1].startswith("Spawn failed")
        assert reason in browser.get(f"{hub.url}/hub/spawn-pending/{user}").text


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"cpu": 3}, "may ask for is 2 CPUs"), ({"profile": "hers"}, "hers"), ({"replicas": 9}, "no option 'replicas'")],
)
def test_dibs_has_the_last_word_on_options_from_the_rest_api(lab, hub, options, reason):
    hub.browser_of(lab.bo)
    answer = hub.server("POST", lab.bo, **options)
    assert reason in (list(hub.progress(lab.bo))[-1] if answer.ok else answer.json()["message"])
    assert lab.site.client.jobs() == []


def test_a_wait_that_is_cancelled_or_times_out_leaves_nothing(lab, hub, blocker):
    dee = lab.as_user(lab.dee).client
    hub.browser_of(lab.dee)
    hub.server("POST", lab.dee, "patient").raise_for_status()
    until(dee.services, "it to wait")
    hub.server("POST", lab.dee, "hasty").raise_for_status()
    assert list(hub.progress(lab.dee, "hasty"))[-1].startswith("Spawn failed")
    assert [service["name"] for service in dee.services()] == ["jupyterhub-patient"]
    hub.server("DELETE", lab.dee, "patient").raise_for_status()
    until(lambda: not hub.active_servers(lab.dee), "the hub to give up")
    assert [job["id"] for job in lab.site.client.jobs()] == [blocker]
