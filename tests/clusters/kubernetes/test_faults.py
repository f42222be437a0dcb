"""The way to the API server fails, in each of the ways that it does."""

import json

import pytest

from dibs.backends.kubernetes import view
from dibs.backends.kubernetes.backend import KubernetesBackend
from dibs.backends.kubernetes.names import pod_name
from dibs.core.events import NodeGone, NodeLost, NodeSeen
from dibs.core.jobs.model import Wanted
from dibs.core.reasons import Refusal
from tests.clusters.conformance.harness import AWAIT_GO, attempt
from tests.clusters.kubernetes.parts import bare_node, strangers_pod
from tests.clusters.kubernetes.relay import Relay

JOB = attempt(1)


def server_with(site, kubeconfig):
    usual = site.engine
    site.engine = usual._replace(backend_for=lambda tenancy: KubernetesBackend(tenancy, kubeconfig, None))
    try:
        return site.server()
    finally:
        site.engine = usual


@pytest.fixture
def relay(kubernetes, site, tmp_path):
    relay = Relay(kubernetes, tmp_path / "relay.kubeconfig")
    site.loop.run_until_complete(relay.start())
    yield relay
    site.loop.run_until_complete(relay.stop())


@pytest.fixture
def server(site, relay):
    return server_with(site, relay.kubeconfig)


def test_broken_streams_lose_and_repeat_nothing(site, server, relay):
    counting = "n=0; until [ -e go ]; do n=$((n + 1)); echo $n; sleep 0.01; done; echo $n >last; exit 3"
    server.run(JOB, counting)
    for _ in range(2):
        size = len(server.log(JOB))
        server.until(lambda size=size: len(server.log(JOB)) > size + 100)
        relay.cut()
    site.go()

    assert server.exit_of(JOB).exit_code == 3
    assert server.log(JOB).decode().split() == [str(n + 1) for n in range(int(site.text("last")))]
    assert not any(isinstance(each, NodeLost) for each in server.reports)


def test_a_create_that_is_throttled_waits_as_told_and_one_whose_answer_is_lost_runs_once(site, server, relay):
    relay.throttled_creates = relay.unanswered_creates = 1
    server.run(JOB, "echo ran >>runs")

    assert server.exit_of(JOB).exit_code == 0
    assert site.text("runs") == "ran\n"
    throttled, again, *_ = (at for at, method, _ in relay.requests if method == "POST")
    assert again - throttled > 1.9  # A floor, which no slow machine can break.


def test_an_outage_is_reported_and_all_that_changed_in_it_is_found_after_a_410(admin, site, server, relay, monkeypatch):
    monkeypatch.setattr(view, "LOST_AFTER", 1)
    stays, goes, theirs = bare_node("stays"), bare_node("goes"), strangers_pod("theirs", "stays", {"cpu": "1"})
    admin.create(stays, goes, theirs)
    server.until(lambda: any(node.name == "stays" and node.others.cpu for node in server.nodes))
    stripped, late = attempt(2), attempt(3)
    server.run(JOB, f"echo before; {AWAIT_GO}; echo during; exit 4", node="node-1")
    server.run(stripped, "true", node="stays")
    server.printed(JOB, "before")
    quick = server.work("true", node="node-2")

    server.call(relay.stop())
    server.until(lambda: isinstance(server.latest_of("node-1"), NodeLost))
    assert "lost touch with the Kubernetes API server at http://127.0.0.1" in server.latest_of("node-1").why
    server.until(lambda: "cannot be reached" in server.backend.trouble())
    server.order(late, Wanted.RUN, quick)
    site.go()
    admin.delete(goes, theirs)
    admin.patch("pod", pod_name(site.id, stripped), {"metadata": {"finalizers": None}})
    admin.kubectl("delete", "pod", pod_name(site.id, stripped), "--force")
    relay.forgets, relay.requests = True, []
    server.call(relay.start())

    assert (server.exit_of(JOB).exit_code, server.log(JOB)) == (4, b"before\nduring\n")
    assert server.exit_of(late).exit_code == 0
    assert (server.exit_of(stripped).trouble.code, server.exit_of(stripped).withdrawn) == ("evicted", False)
    server.until(lambda: isinstance(server.latest_of("goes"), NodeGone))
    assert isinstance(server.latest_of("node-1"), NodeSeen)
    assert server.latest_of("stays").node.others.cpu == 0
    assert server.backend.trouble() is None
    assert {"/api/v1/nodes?limit=500", "/api/v1/pods?limit=500"} <= {path for _, _, path in relay.requests}


def test_it_opens_without_the_api_server_and_finds_the_nodes_later(site, relay):
    site.loop.run_until_complete(relay.stop())
    server = server_with(site, relay.kubeconfig)
    assert server.reports == []
    assert "cannot be reached" in server.backend.trouble()

    server.call(relay.start())
    server.until(lambda: server.nodes and server.backend.trouble() is None)


def test_credentials_that_are_not_let_in_are_refused_at_once(kubernetes, site, tmp_path):
    config, path = json.loads(kubernetes.kubeconfig.read_text()), tmp_path / "other"
    roleless = kubernetes.kubectl("create", "token", "default").strip()
    for token, said in ("wrong", "Unauthorized"), (roleless, 'cannot list resource "nodes"'):
        config["users"][0]["user"] = {"token": token}
        path.write_text(json.dumps(config))
        with pytest.raises(Refusal, match=f"does not let this server in: .*{said}.*Helm chart"):
            server_with(site, path)


@pytest.mark.parametrize("source", ["file", "plug-in"])
def test_a_new_token_is_fetched_when_the_old_one_is_refused(kubernetes, site, tmp_path, source):
    config, token = json.loads(kubernetes.kubeconfig.read_text()), tmp_path / "token"
    token.write_text(config["users"][0]["user"]["token"])
    script = f"""printf '{{"status": {{"token": "%s"}}}}' $(cat {token})"""
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}
    config["users"][0]["user"] = {"tokenFile": "token"} if source == "file" else {"exec": plugin}
    (tmp_path / "other").write_text(json.dumps(config))
    server = server_with(site, tmp_path / "other")

    server.backend._credentials._token = "expired"
    server.run(JOB, "true")

    server.until(lambda: JOB in server.backend.standing())


def test_a_log_that_the_server_may_not_read_says_so(site, server, relay):
    relay.forbids_logs = True
    server.run(JOB, "echo unread")

    assert server.exit_of(JOB).exit_code == 0
    assert server.log(JOB) == b'\n[dibs: this log could not be fetched: cannot get resource "pods/log"]\n'
