"""The everyday commands, through one server on SQLite, on each cluster."""

from urllib.request import urlopen

import pytest

from tests.clusters.sites.engines import engine_named
from tests.site import POLICY, Site, gated, until, visit

SMALL = ("--cpu", "100m", "--memory", "64Mi")
# It serves a page, and holds a lease for as long as its task's file is there.
WORKER = """
import http.server, os, threading, time, urllib.request
me, busy = os.environ["DIBS_REPLICA_ID"], False
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(me.encode())
address = os.environ["DIBS_LISTEN_HOST"], int(os.environ["DIBS_LISTEN_PORT"])
threading.Thread(target=http.server.ThreadingHTTPServer(address, Page).serve_forever, daemon=True).start()
def lease(method):
    token = {"Authorization": "Bearer " + os.environ["DIBS_REPLICA_TOKEN"]}
    url = os.environ["DIBS_REPLICA_URL"] + "/leases/task?ttl=1h"
    urllib.request.urlopen(urllib.request.Request(url, method=method, headers=token))
while True:
    if os.path.exists(me + ".task") != busy:
        busy = not busy
        lease("PUT" if busy else "DELETE")
    time.sleep(0.05)
"""


@pytest.fixture(scope="module", params=["kubernetes", "nomad"])
def _lasting(request, tmp_path_factory):
    engine, site = engine_named(request.param, request), Site(tmp_path_factory.mktemp("site"))
    site.engine, site.environment = engine, site.environment | engine.environment
    yield site.start(*engine.flags, "--name", "head", "--cpu", "2", "--memory", "7835545600", policy=engine.policy)
    site.close()


@pytest.fixture
def site(_lasting, tmp_path):
    _lasting.work_in(_lasting.engine.site(tmp_path.name)["work"])
    yield _lasting
    _lasting.clear()
    _lasting.client.apply_policy(_lasting.engine.policy)


def test_a_job_runs_there_and_its_log_outlasts_the_engines_copy(site):
    script = 'echo "$0 $GREETING"; pwd; exit 3'
    ran = site.dibs(
        "run", *SMALL, "--retries", "1", "--", "sh", "-c", script, "${x}", env={"GREETING": "$(y)"}, status=3
    )
    assert ran.stdout == f"${{x}} $(y)\n{site.work}\n" * 2
    job = site.json("ls", "--all")[-1]
    assert (job["controller"], job["backend"], job["attempts"]) == ("head", site.engine.name, 2)
    assert job["node"] in site.engine.cluster.nodes
    assert site.dibs("logs", job["id"], "--tail", "3").stdout == ran.stdout.split("\n", 1)[1]


def test_what_the_engine_cannot_do_is_refused_by_name(site):
    engine = site.engine.name.title()
    assert f"{engine} cannot freeze" in site.refusal("submit", "--preempt", "freeze", "--", "true")
    assert engine in site.refusal("service", "start", "s", "--listen", "socket", "--", "true")
    job = site.submit(gated("job"), cpu="100m")
    site.started("job")
    assert f"{engine} cannot freeze" in site.refusal("suspend", job)


def test_with_control_room_for_one_the_second_job_waits_and_says_so(site):
    control = "control: {cost: 50, slots_per_cpu: 4, memory_per_slot: 100Mi, reserved_memory: 2Gi, adjustment: 1.0}"
    site.client.apply_policy(site.engine.policy + control)
    first, second = (site.submit(gated(name), cpu="100m") for name in ("first", "second"))
    site.started("first")
    assert site.json("why", second)["reason"]["code"] == "control_capacity"
    (head,) = site.json("nodes", "head")
    figures = [head[key] for key in ("role", "slots", "slots_used", "percent_remaining", "jobs", "controlled")]
    assert figures == ["control", 54, 50, 7.41, 0, 1]
    site.release("first"), site.release("second")
    assert [site.client.wait(job)["state"] for job in (first, second)] == ["succeeded"] * 2
    kinds = [step["kind"] for step in site.client.events(second) if step["kind"] != "noted"]
    assert kinds == ["submitted", "waiting", "controller_chosen", "node_chosen", "started", "succeeded"]


def test_a_job_gives_way_by_requeue_and_starts_over(site):
    node = site.json("nodes", site.engine.cluster.nodes[0])[0]
    site.client.apply_policy(f"{site.engine.policy}pools: {{one: {{nodes: [{node['name']}]}}}}")
    most = {"cpu": node["capacity"]["cpu"] * 0.75, "pool": "one"}
    low = site.submit(gated("low"), priority="low", preempt="requeue", **most)
    site.started("low")
    assert site.output(site.submit(["echo", "urgent"], priority="high", **most)) == "urgent\n"
    until(lambda: len(site.lines("low.started")) == 2, "the second start")
    site.dibs("cancel", low)
    assert (site.reaches(low, "cancelled")["attempts"], site.client.job(low)["preemptions"]) == (2, 1)


def test_a_job_outlives_its_server(site):
    job = site.submit(gated("job", then="echo after; exit 4"), cpu="100m")
    site.started("job")
    site.kill_server()
    site.release("job")
    assert site.dibs("wait", job, status=4)
    assert (site.output(job), len(site.lines("job.started"))) == ("after\n", 1)


def test_a_gang_starts_on_two_nodes_and_knows_its_peers(site):
    ran = site.dibs("run", *SMALL, "--nodes", "2", "--", "sh", "-c", "echo $DIBS_RANK $DIBS_PEERS")
    (first, peers), (second, same_peers) = map(str.split, ran.stdout.splitlines())
    assert (first, second, peers, len(set(peers.split(",")))) == ("0", "1", same_peers, 2)
    ranks = site.client.tasks(site.json("ls", "--all")[-1]["id"])
    assert {rank["node"] for rank in ranks} == set(site.engine.cluster.nodes)


def test_the_proxy_reaches_replicas_and_scale_down_spares_the_busy_one(site):
    site.dibs("service", "start", "pool", "--replicas", "2", *SMALL, "--listen", "port", "--", "python3", "-c", WORKER)

    def replicas():
        return {replica["id"]: replica for replica in site.client.service("pool")["replicas"]}

    token, url = {"Authorization": f"Bearer {site.client.create_token()['token']}"}, site.client.service("pool")["url"]
    until(lambda: visit(url, token).text in replicas(), "a page")
    newest = max(replicas())
    until(lambda: replicas()[newest]["health"] == "healthy", "it to listen")
    with urlopen("http://{host}:{port}/".format(**site.client.replica_address("pool", newest))) as page:
        assert page.read().decode() == newest
    (site.work / f"{newest}.task").touch()
    until(lambda: replicas()[newest]["busy"], "the lease")
    site.dibs("service", "scale", "pool", "0")
    until(lambda: list(replicas()) == [newest], "the idle replica to go")
    assert replicas()[newest]["state"] == "running"
    (site.work / f"{newest}.task").unlink()
    until(lambda: not replicas(), "the busy replica to go")


def test_a_gang_that_fails_says_why(site):
    failed = site.dibs("run", *SMALL, "--nodes", "2", "--", "sh", "-c", "exit 7", status=7)
    assert "exited with status 7" in failed.stderr


def test_the_namespace_cannot_change_under_running_work(kubernetes, fresh):
    chart, admin = ("--kubernetes", kubernetes.kubeconfig), ("--kubernetes", kubernetes.admin_kubeconfig)
    assert "may not use the namespace typo" in fresh.refusal("server", "start", *chart, "--namespace", "typo")
    fresh.start(*chart, policy=f"{POLICY}\n{kubernetes.policy}").submit(["sleep", "600"], cpu="100m")
    fresh.dibs("server", "stop")
    assert "has work running in the kubernetes namespace dibs-work" in fresh.refusal("server", "start", *admin)


def test_a_rollout_to_an_image_that_cannot_be_pulled_leaves_replicas_that_work(kubernetes, fresh):
    site = fresh.start("--kubernetes", kubernetes.kubeconfig, policy=f"{POLICY}\n{kubernetes.policy}")
    site.dibs("service", "start", "pool", "--replicas", "2", *SMALL, "--", "sleep", "600")
    until(lambda: site.client.service("pool")["reason"]["code"] == "steady", "both to be seen")
    site.dibs("service", "update", "pool", "--image", "nosuch:1")
    until(lambda: "has failed 2 times" in site.client.service("pool")["reason"]["message"], "two failures")
    assert [each["state"] for each in site.client.service("pool")["replicas"] if each["id"].startswith("1_")] == [
        "running"
    ]


def test_an_interactive_job_is_refused_and_the_doctor_finds_no_fault(site, terminal):
    assert "only on the server's own machine" in site.refusal("run", "--tty", *SMALL, "--", "sh", stdin=terminal.slave)
    assert "nodes are ready" in site.dibs("doctor").stdout


def test_a_batch_script_needs_only_a_shell_there(site):
    (site.work / "job.sh").write_text(
        '#!/bin/sh\n#SBATCH -a 3 --mem=64\necho "$1 $(echo $SLURM_ARRAY_TASK_ID) $$" >&2\n'
    )
    job = site.dibs("sbatch", "--parsable", "--wait", "job.sh", "${x}").stdout.strip()
    assert site.lines(f"slurm-{job}_3.out")[0].startswith("${x} 3 ")


@pytest.mark.parametrize("_lasting", ["nomad"], indirect=True)  # Its nodes have this Python.
def test_srun_starts_tasks_on_every_node_of_a_gang(site):
    task = "sh -c 'echo $SLURM_PROCID $SLURM_NODEID $DIBS_RANK; exit $SLURM_PROCID'"
    script = f"echo once; srun -l {task} 2>/dev/null >tasks; echo $?"
    job = site.dibs("sbatch", "--parsable", "--wait", "-N2", "-n3", "--mem=200", "--wrap", script).stdout.strip()
    assert site.lines(f"slurm-{job}.out") == ["once", "2"]
    assert sorted(site.lines("tasks")) == ["0: 0 0 0", "1: 1 0 0", "2: 2 1 1"]

    assert site.dibs("srun", "-N2", "--mem=200", "printenv", "DIBS_RANK").stdout.split() in (["0", "1"], ["1", "0"])
