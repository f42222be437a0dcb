"""What one user's flood costs another, and what large requests cost. All on loopback, against a server that runs
nothing. "Unshared" is the same server with nobody ever made to wait their turn."""

import argparse
import asyncio
import json
import multiprocessing
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil

from benchmarks.markdown import print_heads, print_row
from dibs import Client
from dibs.core.jobs.bounds import LONGEST_CHAIN
from dibs.core.jobs.model import MOST_TASKS
from tests.api.inert import InertSite, open_inert_site

CONNECTIONS = 64
PAUSE = 0.05  # Between the other user's requests.
WAITING = {"suspended": True, "directory": "/"}
PROJECT = "steps:\n" + "".join(f"  s{number}: {{command: 'true'}}\n" for number in range(300))


class Flood(NamedTuple):
    caller: str
    request: str
    body: object = None


FLOODS = {
    "None": None,
    "Cheap reads": Flood("user", "GET /me"),
    "Submissions": Flood("user", "POST /jobs", {"command": ["true"], **WAITING}),
    "Listings of 1,000 tasks": Flood("user", "GET /jobs?tasks=true"),
    "Projects of 300 steps": Flood("user", "PUT /projects", {"text": PROJECT}),
    "A wrong token": Flood("stranger", "GET /me"),
    "A replica's leases": Flood("replica", "PUT /replica/leases/task"),
    "Arrays of 1,000": Flood("user", "POST /jobs", {"command": ["true"], "array": "1-1000", **WAITING}),
}


def send_flood(port: int, token: str, flood: Flood, seconds: float, results: multiprocessing.Queue) -> None:
    """It heeds no Retry-After."""
    (method, path), body, statuses = flood.request.split(), json.dumps(flood.body) if flood.body else "", Counter[int]()
    head = f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    request = f"{method} /api/v1{path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode()

    async def keep_sending() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while True:
            writer.write(request)
            answer = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            statuses[int(answer.split()[1])] += 1

    async def all_send() -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(keep_sending() for _ in range(CONNECTIONS))), seconds)

    asyncio.run(all_send())
    results.put(statuses)


def seconds_for(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def latencies_beside_floods(seconds: float, *, takes_turns: bool) -> Iterator[list[str]]:
    with open_inert_site(takes_turns=takes_turns) as site:
        flooder, results = site.client_of("flooder"), multiprocessing.Queue()
        flooder.submit(["true"], array="1-1000", **WAITING)
        (replica,) = flooder.start_service("pool", ["true"])["replicas"]
        tokens = {"user": site.token_of("flooder"), "replica": site.replica_token(replica["id"]), "stranger": "wrong"}
        submit = partial(site.client_of("other").submit, ["true"], **WAITING)
        for flood in FLOODS.values():
            flooder.apply_project("steps: {a: {command: 'true'}}")  # Behind whatever is left of the last flood.
            submit()
            if flood:
                arguments = site.port, tokens[flood.caller], flood, seconds, results
                multiprocessing.Process(target=send_flood, args=arguments, daemon=True).start()
            times, ends = list[float](), time.monotonic() + seconds
            while time.monotonic() < ends:
                time.sleep(PAUSE)
                times.append(1000 * seconds_for(submit))
            statuses = results.get() if flood else Counter()
            answers = ", ".join(f"{count:,} with {status}" for status, count in sorted(statuses.items()))
            yield [f"{statistics.median(times):,.1f} ms", f"{max(times):,.0f} ms", answers]


def measure_floods(seconds: float) -> None:
    print(f"Another user's submission, beside a flood of {seconds:g} s on {CONNECTIONS} connections:\n")
    print_heads("Flood", "Median", "Worst", "The flood's answers", "Unshared: median", "Unshared: worst")
    both = (latencies_beside_floods(seconds, takes_turns=each) for each in (True, False))
    for name, shared, unshared in zip(FLOODS, *both, strict=True):
        print_row([name, *shared, *unshared[:2]])


def measure_a_script(jobs: int) -> None:
    """Turn and turn about, so that both meet the same noise."""
    with open_inert_site() as shared, open_inert_site(takes_turns=False) as unshared:
        taken = {shared: 0.0, unshared: 0.0}
        for _ in range(jobs // 250):
            for site in taken:
                site.client_of("other").jobs(limit=1)
                submit = partial(site.client.submit, ["true"], **WAITING)
                taken[site] += sum(seconds_for(submit) for _ in range(250))
    print_heads("One job after another, with another user about", "Jobs a second", "Unshared")
    print_row([f"{jobs:,} jobs", *(f"{jobs / seconds:,.0f}" for seconds in taken.values())])


@contextmanager
def measured(site: InertSite, what: str) -> Iterator[None]:
    server = psutil.Process(site.process.pid)
    began, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
    yield
    seconds, cpu = time.perf_counter() - began, sum(server.cpu_times()[:2]) - cpu
    print_row([what, f"{seconds:.2f} s", f"{cpu:.2f} s", f"{server.memory_info().rss / 2**20:.0f} MiB"])


def chain_of(client: Client, length: int) -> str:
    first = last = client.submit(["true"], **WAITING)["id"]
    for _ in range(length - 1):
        last = client.submit(["true"], after=last, directory="/")["id"]
    return first


def measure_sizes() -> None:
    print_heads("Request", "Time", "Server's CPU", "Its memory after")
    with open_inert_site() as site:
        client = site.client
        for size in (50_000, 8_000_000):
            with measured(site, f"Submit with an environment of {size:,} bytes"):
                client.submit(["true"], environment={f"V{n}": "x" * 1000 for n in range(size // 1020)}, **WAITING)
        for tasks in (10_000, MOST_TASKS):
            with measured(site, f"Submit an array of {tasks:,}"):
                array = client.submit(["true"], array=f"1-{tasks}", directory="/")
            with measured(site, "Cancel it"):
                client.cancel(array["id"])
        for length in (1000, LONGEST_CHAIN):
            with measured(site, f"Submit a chain of {length:,}, job by job"):
                first = chain_of(client, length)
            with measured(site, "Cancel its first job, and so all"):
                client.cancel(first)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["floods", "script", "sizes"])
    parser.add_argument("--seconds", type=float, default=5, help="Of each flood.")
    options = parser.parse_args()
    parts = {
        "floods": partial(measure_floods, options.seconds),
        "script": partial(measure_a_script, 3000),
        "sizes": measure_sizes,
    }
    for part in options.parts:
        parts[part]()
        print()
