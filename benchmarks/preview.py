"""How quickly the scheduler answers with and without a preview of a large history. See docs/performance.md.

As root: .venv/bin/python benchmarks/preview.py [--finished N] [--pending N] [--keep FOLDER]
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
from big_site import layout
from big_site.running import BigSite
from big_site.seeding import seed_with_gaps

from dibs.home import Home

QUIET_SECONDS, BETWEEN_PROBES = 15, 0.02
MB = 10**6


def probe(site: BigSite, goes_on: Callable[[], bool]) -> list[float]:
    """Milliseconds for a change that takes a turn of the scheduler and a commit, and leaves the queue as it is."""
    times = []
    with site.client(layout.ADMIN) as client:
        token = client.create_token()["id"]
        while goes_on():
            began = time.perf_counter()
            client.expire_token(token, expires_in="1d")
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(BETWEEN_PROBES)
    return times


def row(measure: str, times: list[float]) -> None:
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    print(f"| {measure} | {len(times)} | {statistics.median(times):.1f} | {p99:.1f} | {max(times):.1f} |", flush=True)


def probe_for(site: BigSite, seconds: float) -> list[float]:
    end = time.monotonic() + seconds
    return probe(site, lambda: time.monotonic() < end)


def measure(site: BigSite) -> None:
    policy = json.loads(layout.policy())
    policy["groups"]["group0"]["quota"] = {"cpu": 200}
    server, most_memory = psutil.Process(site.pid), [0]
    usual = set(server.children())

    def is_replaying() -> bool:
        return bool(set(server.children()) - usual)

    def watch_memory() -> None:
        while not preview.done():
            for child in set(server.children()) - usual:
                with suppress(psutil.Error):
                    most_memory[0] = max(most_memory[0], child.memory_full_info().uss)
            time.sleep(1)

    probe_for(site, 2)
    print("| A committed change, in ms | Samples | Median | 99th percentile | Worst |\n|---|---|---|---|---|")
    row("No preview", probe_for(site, QUIET_SECONDS))
    with ThreadPoolExecutor(2) as threads, site.client(layout.ADMIN) as client:
        began = time.monotonic()
        preview = threads.submit(client.preview_policy, json.dumps(policy), since="30d")
        threads.submit(watch_memory)
        row("While the history is read", probe(site, lambda: not (is_replaying() or preview.done())))
        read = time.monotonic() - began
        row("While it is replayed", probe(site, lambda: not preview.done()))
        found, took = preview.result(), time.monotonic() - began
    print(f"\nIt took {took:.0f} s, {read:.0f} s of that to read, and {most_memory[0] / MB:.0f} MB of its own.")
    print(f"It replayed {found['replay']['played']:,} jobs.", *found["summary"], *found["caveats"], sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--finished", type=int, default=20_000, metavar="N")
    parser.add_argument("--pending", type=int, default=2000, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Build the site there, or use the one that is.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as folder:
        home = Home(options.keep or Path(folder, "home"))
        if not home.database.exists():
            home.create(to_share=True)
            with ProcessPoolExecutor(1) as apart:
                apart.submit(seed_with_gaps, home.database, options.finished, 0, options.pending).result()
        with closing(BigSite(home.path)) as site:
            measure(site)


if __name__ == "__main__":
    main()
