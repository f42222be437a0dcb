"""Binding pods through Dibs beside creating them directly, and what watching one costs. See docs/performance.md.

As root, from the repository: PYTHONPATH=. .venv/bin/python benchmarks/kubernetes.py [binding] [watching]
"""

import asyncio
import secrets
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import psutil
import uvloop
from one_machine import MB, report

from dibs.backends.contract import Program, Work
from dibs.backends.kubernetes.connection.api import Api
from dibs.backends.kubernetes.connection.credentials import Credentials
from dibs.backends.kubernetes.connection.watching import Page
from dibs.backends.kubernetes.manifests import Launch, pod_for
from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.policy.kubernetes import Account
from dibs.core.resources import Amount
from dibs.core.text.units import MIB
from dibs.documents.policy.spec import read_policy
from tests.clusters.kubernetes.engine import Kubernetes, running_cluster
from tests.clusters.kubernetes.parts import Admin, bare_node
from tests.site import Site

PODS, NODES, ROUNDS = 1000, 10, 3
RATE_LIMITS = {"its default rate limit": 50, "that limit raised": 5000}
WATCHED, WATCH_SECONDS, SETTLE_SECONDS = 100, 20, 3
ENVIRONMENT = {"DATA": "/data"}  # Each variable costs the API server time, which would flatter Dibs.
JOB = {"cpu": "10m", "memory": "16Mi", "environment": ENVIRONMENT}
ROOM_TO_CONTROL = "control: {slots_per_cpu: 10000, memory_per_slot: 4Mi, adjustment: 1}\n"


@contextmanager
def dibs_server(cluster: Kubernetes) -> Iterator[Site]:
    """Its pods are left behind, and go with the cluster."""
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as folder:
        site = Site(Path(folder)).start("--kubernetes", cluster.kubeconfig, policy=cluster.policy + ROOM_TO_CONTROL)
        try:
            yield site
        finally:
            site.client.close()
            site.dibs("server", "stop")


async def binding_rate(cluster: Kubernetes, launch: Callable[[], object]) -> float:
    """From the first request until a watch has seen the last pod bound."""
    api, path = Api(Credentials(cluster.kubeconfig), lambda: True), f"/api/v1/namespaces/{cluster.namespace}/pods"
    version = msgspec.json.decode(await api.get(path, {"limit": "1"}), type=Page).metadata.resource_version
    bound, began = 0, time.perf_counter()
    launching = asyncio.create_task(asyncio.to_thread(launch))
    while bound < PODS:  # The API server drops watches under load.
        query = {"watch": "1", "fieldSelector": "spec.nodeName!=", "resourceVersion": version}
        async with api.stream(path, query) as events:
            while bound < PODS and (line := await events.readline()):
                event = msgspec.json.decode(line)
                version, bound = event["object"]["metadata"]["resourceVersion"], bound + (event["type"] == "ADDED")
    seconds = time.perf_counter() - began
    await launching
    await api.close()
    return PODS / seconds


def directly(cluster: Kubernetes, nodes: list[str]) -> float:
    """The same pods, ready-made, over as many connections as Dibs uses."""
    policy, site = read_policy(cluster.policy, "policy"), secrets.token_hex(4)
    work = Work("true", "root", Program(["true"], "/", ENVIRONMENT), Amount(10, 16 * MIB))
    works = [work._replace(node=nodes[task % NODES]) for task in range(PODS)]
    pods = [
        pod_for(Launch(site, AttemptId(JobId(1, n), 1), each, Account(0, 0)), policy) for n, each in enumerate(works)
    ]

    async def create_all() -> None:
        api = Api(credentials, lambda: True)
        await asyncio.gather(*(api.change("POST", f"/api/v1/namespaces/{cluster.namespace}/pods", pod) for pod in pods))
        await api.close()

    credentials = Credentials(cluster.kubeconfig)
    return uvloop.run(binding_rate(cluster, lambda: uvloop.run(create_all())))


def as_an_array(cluster: Kubernetes, _nodes: list[str]) -> float:
    with dibs_server(cluster) as site:
        return uvloop.run(binding_rate(cluster, lambda: site.submit(["true"], array=f"1-{PODS}", **JOB)))


def one_by_one(cluster: Kubernetes, _nodes: list[str]) -> float:
    with dibs_server(cluster) as site:
        return uvloop.run(binding_rate(cluster, lambda: [site.submit(["true"], **JOB) for _ in range(PODS)]))


def measure_binding() -> None:
    """Each run fills new nodes. The order turns, so that each way meets a cluster as full as the others do."""
    ways = [directly, as_an_array, one_by_one]
    for setting, limit in RATE_LIMITS.items():
        rates = defaultdict(list)
        with running_cluster(nodes=0, scheduler_qps=limit) as cluster:
            for turn in range(ROUNDS):
                for way in ways[turn:] + ways[:turn]:
                    nodes = [f"bare-{secrets.token_hex(4)}" for _ in range(NODES)]
                    Admin(cluster).create(*(bare_node(name, pods=str(PODS // NODES)) for name in nodes))
                    time.sleep(SETTLE_SECONDS)
                    rates[way].append(way(cluster, nodes))
        print(f"kube-scheduler with {setting}")
        for way in ways:
            rate, runs = statistics.median(rates[way]), ", ".join(f"{each:.0f}" for each in rates[way])
            ratio = (
                "" if way is directly else f"; {rate / statistics.median(rates[directly]):.2f} of direct, target 0.8"
            )
            report(f"  {PODS} pods bound, {way.__name__.replace('_', ' ')}", f"{rate:.0f}/s", f"runs {runs}{ratio}")


def measure_watching() -> None:
    """On real kubelets, each pod printing a line a second."""
    with running_cluster() as cluster, dibs_server(cluster) as site:
        server = psutil.Process(site.client.server()["pid"])

        def cpu_share() -> float:
            before = sum(server.cpu_times()[:2])
            time.sleep(WATCH_SECONDS)
            return (sum(server.cpu_times()[:2]) - before) / WATCH_SECONDS

        site.client.wait(site.submit(["echo"], **JOB))
        idle_cpu, idle_memory = cpu_share(), server.memory_info().rss
        printing = ["sh", "-c", "while echo a line of output; do sleep 1; done"]
        jobs = [site.submit(printing, cpu="30m", memory="32Mi") for _ in range(WATCHED)]
        for job in jobs:
            next(filter(None, site.client.logs(job, follow=True)))
        cpu, memory = (cpu_share() - idle_cpu) / WATCHED, (server.memory_info().rss - idle_memory) / WATCHED
        report("Server memory for each watched pod", f"{memory / MB:.2f} MB", f"{idle_memory / MB:.0f} MB with none")
        report("Server CPU for each watched pod", f"{1000 * cpu:.2f} millicores", f"{1000 * idle_cpu:.1f} with none")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["binding", "watching"]:
        {"binding": measure_binding, "watching": measure_watching}[part]()
