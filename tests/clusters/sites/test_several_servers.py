"""Two hybrid servers on PostgreSQL, with no cluster."""

import os
import socket
import sys
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from dibs import Client, DibsError
from dibs.client.unpublished import site_history
from tests.clusters.sites.servers import Server, Servers
from tests.monitoring.scraping import probes, scrape, values_in
from tests.pool import Pool
from tests.site import POLICY, gated, is_alive, until, visit
from tests.webhooks.receiver import Receiver, outcomes

ON_EACH = f"{POLICY}\npools: {{on-a: {{nodes: [a]}}, on-b: {{nodes: [b]}}}}"
PAGE = """
import http.server, os
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"page of " + os.environb[b"DIBS_REPLICA_ID"])
http.server.HTTPServer(("127.0.0.1", int(os.environ["DIBS_LISTEN_PORT"])), Page).serve_forever()
"""


@pytest.fixture
def servers(postgresql, tmp_path):
    with Servers(tmp_path, postgresql.new_database(), "--cpu", "2", "--memory", "2Gi", policy=ON_EACH) as both:
        yield both


def test_either_server_answers_and_each_runs_what_it_is_given(servers):
    a, b = servers.a, servers.b
    odd = "caf\udce9 $HOME"
    assert b.dibs("run", "--pool", "on-a", "--", "printf", "%s", odd).stdout == odd
    assert a.dibs("run", "--pool", "on-b", "--", "sh", "-c", 'printf "$0"; exit 3', odd, status=3).stdout == odd
    jobs = b.json("ls", "--all")
    assert [(job["node"], job["controller"]) for job in jobs] == [("a", "a"), ("b", "b")]
    assert (b.home / "spool/jobs/2").is_dir()
    assert not (a.home / "spool/jobs/2").exists()
    assert "was not found on the job's PATH" in a.refusal("submit", "--pool", "on-b", "--", "no-such-program")

    with Client(b.url, token=a.client.create_token()["token"]) as remote:
        assert remote.job(2)["exit_code"] == 3
        assert remote.server().items() >= {"name": "b", "pid": b.pid, "leader": "a", "servers": ["a", "b"]}.items()
    with pytest.raises(DibsError, match="valid token"):
        Client(b.url, token="dibs_wrong").jobs()

    gang = a.dibs("run", "--nodes", "2", "--", "sh", "-c", "echo $DIBS_RANK of $DIBS_NODES $DIBS_PEERS").stdout
    assert gang.splitlines() == [f"{rank} of 2 127.0.0.1,127.0.0.1" for rank in (0, 1)]

    for part in (log := b.home / "spool/jobs/2", *log.iterdir()):
        os.utime(part, (0, 0))
    a.client.apply_policy(f"{ON_EACH}\nretention: {{logs: 1h}}")
    until(lambda: not log.exists(), "the follower to remove the old log")

    measured = a.submit(["sleep", "600"], pool="on-b")
    assert until(lambda: a.client._object("GET", f"/jobs/{measured}/use")["memory"]) > 0
    a.client.cancel(measured)
    a.client.wait(measured)

    both = {"DIBS_URL": f"{b.url}, {a.url}", "DIBS_TOKEN": a.client.create_token()["token"]}
    attached = a.spawn("run", "--pool", "on-a", "--", *gated("job", then="echo out"), env=both)
    a.started("job")
    b.dibs("server", "stop")
    a.sees(a)
    a.release("job")
    assert (attached.communicate()[0], attached.returncode) == ("out\n", 0)
    assert "kept on the server b, which is away" in a.refusal("logs", "2")


def test_a_dead_servers_own_jobs_are_unknown_until_it_returns(servers):
    a, b = servers.a, servers.b
    job = b.submit(gated("job", then="echo out; exit 7"), pool="on-a")
    a.started("job")
    a.kill()
    b.sees(b)
    assert b.reaches(job, "unknown")["reason"]["code"] == "node_lost"
    b.release("job")
    assert b.dibs("run", "--", "echo", "meanwhile").stdout == "meanwhile\n"

    a.begin().sees(b, a)
    assert b.reaches(job, "failed")["exit_code"] == 7
    assert (b.output(job), len(b.lines("job.started"))) == ("out\n", 1)


def test_a_leader_that_is_stopped_hands_over_and_only_then_sees_its_stops_through(servers):
    a, b = servers.a, servers.b
    a.client.apply_policy(ON_EACH.replace("grace: 1s", "grace: 1h"))
    stubborn = a.submit(["sh", "-c", f"trap '' TERM; {gated('stubborn')[2]}"], pool="on-a")
    a.started("stubborn")
    a.client.cancel(stubborn)
    a.client.stop_server()
    b.sees(b)
    assert b.dibs("run", "--", "echo", "meanwhile").stdout == "meanwhile\n"
    assert is_alive(a.pid)
    a.release("stubborn")
    until(lambda: not is_alive(a.pid), "it to stop")


def test_an_interactive_job_is_kept_to_the_server_that_was_asked(servers, terminal):
    b, line = servers.b, ("--", "test", "-t", "0")
    assert "Keep it to the pool on-b" in b.refusal("run", "--tty", "--pool", "on-a", *line, stdin=terminal.slave)
    assert "cannot be a gang" in b.refusal("run", "--tty", "--nodes", "2", *line, stdin=terminal.slave)
    b.dibs("run", "--tty", "--pool", "on-b", "--no-fallback", *line, stdin=terminal.slave)
    assert "2 of 2 nodes are ready" in b.dibs("doctor").stdout


def test_a_query_of_the_election_that_fails_is_tried_again(servers):
    with psycopg.connect(servers.database) as blocker, psycopg.connect(servers.database, autocommit=True) as other:
        blocker.execute("LOCK TABLE servers")
        waiting = "FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        until(lambda: other.execute(f"SELECT count(*) {waiting}").fetchone() == (2,), "both to wait")
        other.execute(f"SELECT pg_cancel_backend(pid) {waiting}")
    until(lambda: not servers.a.client.server()["troubles"], "a leader")
    servers.a.kill()
    servers.b.sees(servers.b)


def test_a_server_that_was_given_up_on_while_paused_stops_what_it_ran_and_launches_no_more(servers):
    a, b = servers.a, servers.b
    a.submit(gated("running"), pool="on-b")
    process = b.started("running")
    a.submit(gated("ordered"), pool="on-b", after=[a.submit(gated("first"), pool="on-a")])
    b.pause()
    a.release("first")
    assert a.state(a.submit(["true"], pool="on-b")) == "pending"
    a.sees(a)
    a.dibs("node", "forget", "b")
    a.clear()
    b.resume()
    a.sees(a, b)
    until(lambda: not is_alive(process), "its job to be stopped")
    assert not b.lines("ordered.started")


def test_a_server_that_will_not_return_can_be_forgotten(servers):
    a, b = servers.a, servers.b
    assert "b is answering" in a.refusal("node", "forget", "b")
    job = a.submit(gated("job"), pool="on-b")
    b.started("job")
    b.kill()
    a.reaches(job, "unknown")
    a.release("job")
    a.dibs("node", "forget", "b")
    assert a.client.job(job)["reason"]["message"] == "root gave up on b, where it was running."
    assert [node["name"] for node in a.client.nodes()] == ["a"]


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_a_lease_taken_through_a_follower_outlasts_the_leader(servers, fault):
    a, b = servers.a, servers.b
    pool = Pool(b, 2, "--pool", "on-b")
    pool.begin_task(pool[1])
    getattr(a, fault)()
    b.sees(b)
    pool.dibs("scale", "0")
    pool.has_only(pool[1])
    assert pool.replicas()[pool[1]]["busy"]
    pool.end_task(pool[1])
    pool.has_only()


def test_a_visitor_at_either_server_reaches_a_replica_on_either(servers):
    a, b = servers.a, servers.b
    token = {"Authorization": f"Bearer {a.client.create_token()['token']}"}
    for place in ("on-a", "on-b"):
        a.dibs("service", "start", place, "--pool", place, "--listen", "port", "--", sys.executable, "-c", PAGE)
        service = a.client.service(place)
        for door in (a, b):
            url = f"http://{urlsplit(service['url']).hostname}:{urlsplit(door.proxy_url).port}/"
            until(lambda url=url: visit(url, token).status == 200, "the page")
            assert visit(url, token).text == f"page of {service['replicas'][0]['id']}"


def test_jobs_run_on_while_the_database_is_away(servers, postgresql):
    a, b = servers.a, servers.b
    jobs = [a.submit(gated(name), pool=f"on-{name}") for name in "ab"]
    a.started("a"), a.started("b")
    postgresql.stop()
    try:
        a.release("a"), a.release("b")
        until(lambda: b.client.server()["troubles"] == ["The database is away. Running jobs go on."])
        until(lambda: probes(a.url) == probes(b.url) == [200, 503], "both to be alive and not ready")
    finally:
        postgresql.start()
    assert [b.client.wait(job)["state"] for job in jobs] == ["succeeded"] * 2
    assert len(a.lines("a.started") + a.lines("b.started")) == 2
    until(lambda: probes(a.url) == probes(b.url) == [200, 200], "both to be ready")


def test_only_the_leader_reports_the_site_and_its_heir_makes_the_calls_that_it_owed(servers):
    a, b, token = servers.a, servers.b, servers.a.client.create_token()["token"]
    with Receiver() as receiver:
        a.client.apply_policy(f"{ON_EACH}\nwebhooks: {{allowed: ['{receiver.url}']}}")
        secret = b.client.webhook_secret(receiver.url)["secret"]
        receiver.answering.clear()
        gang = b.submit(["true"], nodes=2, webhook=receiver.url)
        (cut_off,) = receiver.heard()
        assert values_in(scrape(b.url, token)) == {"dibs_leader": 0}
        assert values_in(scrape(a.url, token)).items() >= {"dibs_nodes ready": 2, "dibs_webhook_backlog": 1}.items()

        a.kill()
        receiver.answering.set()
        until(lambda: probes(b.url) == [200, 503], "the follower to miss its leader")
        assert [each["code"] for each in outcomes(b.client, gang)] == ["webhook_delivered"]
    _, again = receiver.calls
    assert (again.headers["webhook-id"], again.verified(secret)) == (
        cut_off.headers["webhook-id"],
        cut_off.verified(secret),
    )
    assert values_in(scrape(b.url, token)).items() >= {"dibs_leader": 1, "dibs_webhook_backlog": 0}.items()


def test_only_the_sites_own_servers_get_in(servers, tmp_path):
    (tmp_path / "other").mkdir()
    twin = Server(tmp_path / "other", tmp_path, "b", (), {"DIBS_DATABASE": servers.database})
    assert "Another server named b is running" in twin.refusal("server", "start", *twin.flags)

    (port,) = [
        each.laddr.port
        for each in psutil.Process(servers.a.pid).net_connections()
        if each.status == "LISTEN" and f":{each.laddr.port}" not in servers.a.url + servers.a.proxy_url
    ][:1]
    with socket.create_connection(("127.0.0.1", port)) as stranger, stranger.makefile("rb") as heard:
        stranger.sendall(b"\x01" + bytes(64))
        assert len(heard.read()) == 32  # Its challenge, and nothing more.


def test_a_policy_is_previewed_through_a_follower(servers):
    b = servers.b
    array = b.submit(["true"], array="0-59", cpu=0.1)
    b.client.wait(b.submit(["true"], cpu=2, after=array))

    preview = b.client.preview_policy(f"{ON_EACH}\nrules: [{{for: everyone, max: {{cpu: 1}}}}]")

    assert (preview["replay"]["jobs"], [row["id"] for row in preview["refused"]]) == (61, ["2"])
    assert sum(len(part["jobs"]) for part in site_history(b.client)["submissions"]) == 61
