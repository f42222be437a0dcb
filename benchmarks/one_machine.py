"""What a personal server costs when it is idle, and with the largest array. See docs/performance.md."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from dibs import Client
from dibs.core.jobs.model import MOST_TASKS

DIBS = str(Path(sys.executable).with_name("dibs"))
TRUE = str(shutil.which("true"))
IDLE_SECONDS = 10
MB = 10**6


def seconds_for(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def median_ms(measure: Callable[[], float], samples: int) -> float:
    return 1000 * statistics.median(measure() for _ in range(samples))


def command_ms(*words: str) -> float:
    return median_ms(lambda: seconds_for(lambda: subprocess.run(words, capture_output=True, check=True)), 15)


def own_processes(client: Client) -> list[psutil.Process]:
    server = psutil.Process(client.server()["pid"])
    return [server, *server.children()]


def memory_mb(client: Client) -> float:
    return sum(process.memory_info().rss for process in own_processes(client)) / MB


def idle_cpu_per_cent(client: Client) -> float:
    processes = own_processes(client)
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(IDLE_SECONDS)
    return 100 * (sum(sum(process.cpu_times()[:2]) for process in processes) - before) / IDLE_SECONDS


def report(what: str, figure: str, beside: str = "") -> None:
    print(f"{what:<48}{figure:>12}   {beside}", flush=True)


def measure_small(client: Client) -> None:
    queue = [client.submit(["sleep", "600"])["id"] for _ in range(20)]
    python = command_ms(sys.executable, "-c", "pass")
    report("dibs ls, 20 jobs", f"{command_ms(DIBS, 'ls'):.0f} ms", f"bare Python {python:.0f} ms; target 150 ms")
    for job in reversed(queue):
        client.wait(client.cancel(job)["id"])

    report("Idle CPU, server and launcher", f"{idle_cpu_per_cent(client):.1f} %")


def measure_long_queue(client: Client) -> None:
    blocker = client.submit(["sleep", "600"], cpu=client.nodes()[0]["capacity"]["cpu"])["id"]
    took = seconds_for(lambda: client.submit([TRUE], array=f"1-{MOST_TASKS}"))
    array = client.jobs()[-1]["id"]
    report(f"Accepting an array of {MOST_TASKS} tasks", f"{took:.1f} s")
    report("  then dibs ls", f"{command_ms(DIBS, 'ls'):.0f} ms")
    report("  then dibs why, of the last task", f"{command_ms(DIBS, 'why', f'{array}_{MOST_TASKS}'):.0f} ms")
    report("  then memory", f"{memory_mb(client):.0f} MB")
    client.cancel(array)
    client.cancel(blocker)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as home:
        os.environ.update(DIBS_HOME=home, DIBS_URL="")
        subprocess.run([DIBS, "server", "start"], check=True, capture_output=True)
        try:
            with Client() as client:
                (node,) = client.nodes()
                print(f"{node['capacity']['cpu']} CPUs; memory is enforced by: {node['enforcement']['memory']}")
                measure_small(client)
                measure_long_queue(client)
        finally:
            subprocess.run([DIBS, "server", "stop"], check=True, capture_output=True)


if __name__ == "__main__":
    main()
