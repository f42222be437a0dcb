"""How long a take-over lasts, and what a controller holds for each job on its own machine. See docs/performance.md.

As root, from the repository: PYTHONPATH=. .venv/bin/python benchmarks/servers.py
"""

import tempfile
import time
from pathlib import Path

import psutil
from one_machine import MB, report

from tests.clusters.postgresql.engine import running_postgresql
from tests.clusters.sites.servers import Servers
from tests.clusters.sites.test_taking_over import JOBS, check_each_ran_once, flow
from tests.site import Site, until

ROUNDS = 3
WATCHED, WATCH_SECONDS = 200, 10


def take_over(database: str, fault: str) -> float:
    """From the fault until the other server has committed a change."""
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder), database, "--cpu", "0.4") as servers:
        a, b, took = servers.a, servers.b, []

        def upset() -> None:
            start = time.monotonic()
            getattr(a, fault)()
            b.sees(b)
            b.client.create_token()
            took.append(time.monotonic() - start)
            a.resume() if fault == "pause" else a.begin()

        check_each_ran_once(b, flow(b, JOBS, upset))
    return took[0]


def held_for(site: Site) -> tuple[float, float]:
    """Bytes and CPU seconds of the server and all that it keeps beside the jobs' own processes."""
    server = psutil.Process(site.client.server()["pid"])
    ours = [server, *(each for each in server.children(recursive=True) if each.name() != "sleep")]
    return sum(each.memory_full_info().pss for each in ours), sum(sum(each.cpu_times()[:2]) for each in ours)


def watching(kind: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder)).start("--cpu", "200", "--memory", "200Gi")
        idle, _ = held_for(site)
        if kind == "job":
            site.submit(["sleep", "600"], array=f"1-{WATCHED}")
        else:
            site.client.start_service("pool", ["sleep", "600"], replicas=WATCHED)
        server = psutil.Process(site.client.server()["pid"])
        until(lambda: sum(each.name() == "sleep" for each in server.children(recursive=True)) == WATCHED)
        _, before = held_for(site)
        time.sleep(WATCH_SECONDS)
        memory, after = held_for(site)
        site.close()
    share = 1000 * (after - before) / WATCH_SECONDS / WATCHED
    report(f"Watching a local {kind}", f"{(memory - idle) / WATCHED / MB:.2f} MB", f"{share:.2f} thousandths of a CPU")


if __name__ == "__main__":
    watching("job")
    watching("replica")
    with running_postgresql() as postgresql:
        for fault in ("kill", "pause"):
            times = [take_over(postgresql.new_database(), fault) for _ in range(ROUNDS)]
            report(f"Taking over after a {fault}", f"{max(times):.1f} s", f"the longest of {ROUNDS}; target 10 s")
