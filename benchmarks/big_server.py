"""A server with a long queue and a long past: its memory, its restart, and its answers. See docs/performance.md.

As root: PYTHONPATH=. .venv/bin/python benchmarks/big_server.py [--help]
"""

import argparse
import os
import pty
import random
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil
from big_site import layout
from big_site.multiplying import fill_gaps
from big_site.running import BigSite, Visitor
from big_site.seeding import seed_with_gaps

from benchmarks.markdown import print_heads, print_row
from dibs.core.jobs.model import FINISHED
from dibs.core.text.units import WHOLE
from dibs.home import Home

DIBS = str(Path(sys.executable).with_name("dibs"))
COPIES = 100  # Of each finished job that went through the core, itself included.
SAMPLES, ROUNDS, IN_A_ROUND, SUBMITTERS = 7, 5, 20, 20
MB = 10**6
TARGET_MB, TARGET_SECONDS, TARGET_MS = 400, 10, 300


def row(measure: str, figure: str, target: str = "", *, is_met: bool = True) -> None:
    print_row([measure, figure, target if is_met else f"{target}: missed"])


def report_memory(site: BigSite, measure: str, field: str = "VmRSS") -> None:
    """The server with its launcher."""
    pids = [site.pid, *(child.pid for child in psutil.Process(site.pid).children())]
    kib = sum(int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids)
    row(measure, f"{kib * 1024 / MB:.0f} MB", f"{TARGET_MB} MB", is_met=kib * 1024 < TARGET_MB * MB)


def submit(site: BigSite, user: str, numbers: range) -> list[str]:
    pick, ids = random.Random(user), []
    shapes = [layout.shape(pick) for _ in range(layout.SHAPES_EACH)]
    with site.client(user) as client:
        for number in numbers:
            asked, name = pick.choice(shapes), f"train-{number}"
            sizes = {"cpu": asked["cpu"] / WHOLE, "memory": asked["memory"], "gpu": asked["gpu"] / WHOLE}
            limit = f"{asked['time_limit']}s" if "time_limit" in asked else None
            program = {"command": layout.command(name, number), "environment": layout.environment(user, number)}
            ids.append(client.submit(**program, **sizes, name=name, time_limit=limit, directory="/")["id"])
    return ids


def build(short: Home, long: Home, options: argparse.Namespace) -> None:
    """Two sites with the same queue, of which one has a hundredth of the past."""
    for home in short, long:
        home.create(to_share=True)
    with ProcessPoolExecutor(1) as apart:  # Or this process would keep the memory, and be slow to start commands.
        pending = layout.NODES if options.through_api else options.pending  # Enough to take up what room is left.
        apart.submit(seed_with_gaps, short.database, max(1, options.finished // COPIES), COPIES - 1, pending).result()
    if options.through_api:
        with closing(BigSite(short.path)) as site, ThreadPoolExecutor(SUBMITTERS) as threads:
            shares = [range(first, options.pending, len(layout.USERS)) for first in range(len(layout.USERS))]
            list(threads.map(lambda user, numbers: submit(site, user, numbers), layout.USERS, shares))
            report_memory(site, "Peak memory while they were submitted", "VmHWM")
    shutil.copy(short.database, long.database)
    fill_gaps(long.database, COPIES - 1)


def report_size(home: Home) -> None:
    with closing(sqlite3.connect(home.database)) as connection:
        jobs = Counter(dict(connection.execute("SELECT state, count(*) FROM jobs GROUP BY state")))
    finished, size = sum(jobs[state] for state in FINISHED), home.database.stat().st_size / MB
    row("The site", f"{jobs['pending']:,} pending, {jobs['running']:,} running, {finished:,} finished: {size:,.0f} MB")


def time_restart(site: BigSite, began: float) -> None:
    """From the signal to stop the last server until this one has answered, and has started a job that was waiting."""
    with site.client(layout.ADMIN) as client:
        client.jobs(limit=1)
    running = site.end_jobs(0).started
    while site.end_jobs(1).started == running:
        pass
    took = time.perf_counter() - began
    row("Restart", f"{took:.1f} s", f"{TARGET_SECONDS} s", is_met=took <= TARGET_SECONDS)


def on_a_terminal(site: BigSite, words: list[str], expected: str) -> float:
    """Milliseconds for the whole process."""
    screen, terminal = pty.openpty()
    began, shown = time.perf_counter(), b""
    with subprocess.Popen([DIBS, *words], stdout=terminal, stderr=terminal, env=_environment_for(site)) as command:
        os.close(terminal)
        with suppress(OSError):  # Linux's word for the end of a terminal's output.
            while more := os.read(screen, 2**16):
                shown += more
    took = time.perf_counter() - began
    os.close(screen)
    assert command.returncode == 0, shown
    assert expected in shown.decode(), shown
    return 1000 * took


def _environment_for(site: BigSite) -> dict[str, str]:
    return os.environ | {"DIBS_URL": site.url}


def time_commands(site: BigSite) -> None:
    """Each runs just after a job has ended and others have started, and then once more."""
    with site.client(layout.ADMIN) as client:
        last = [job["id"] for job in client.jobs(limit=100) if job["state"] == "pending"][-SAMPLES:]
    commands = {
        "`dibs ls`": [(["ls"], "latest 100")] * SAMPLES,
        "`dibs ls --all`": [(["ls", "--all"], "latest 100")] * SAMPLES,
        "`dibs ls --user`": [(["ls", "--user", user], user) for user in layout.USERS[:SAMPLES]],
        "`dibs why`, at the back of the queue": [(["why", job], "Ahead of it") for job in last],
        "`dibs why`, finished a month ago": [(["why", str(job)], f"Job {job} ") for job in range(1, 1 + SAMPLES)],
    }
    for measure, samples in commands.items():
        fresh, again = [], []
        for words, expected in samples:
            site.end_jobs(1)
            for times in fresh, again:
                times.append(on_a_terminal(site, words, expected))
        worst = max(fresh + again)
        figure = f"{statistics.median(fresh):.0f} ms; again {statistics.median(again):.0f}; worst {worst:.0f}"
        row(measure, figure, f"{TARGET_MS} ms", is_met=worst <= TARGET_MS)


def time_the_whole_list(site: BigSite) -> None:
    began = time.perf_counter()
    listed = subprocess.run([DIBS, "ls"], env=_environment_for(site), check=True, capture_output=True).stdout
    took, jobs = time.perf_counter() - began, listed.count(b"\n") - 1
    row(f"`dibs ls` into a pipe, which gets all {jobs:,} unfinished jobs", f"{took:.1f} s")


def time_scrapes(site: BigSite) -> None:
    prometheus, spent = Visitor(site, layout.ADMIN), []
    for _ in range(SAMPLES):
        before = site.end_jobs(1).cpu_seconds
        series = sum(line.startswith("dibs_") for line in prometheus.fetch("/metrics").splitlines())
        spent.append(site.end_jobs(0).cpu_seconds - before)
    row(f"A scrape of `/metrics`, with {series:,} series", f"{1000 * statistics.median(spent):.0f} ms of CPU")


def compare_costs(long: BigSite, short: BigSite) -> None:
    """The two servers take turns, with the same work."""

    def end_jobs(site: BigSite, _: str) -> None:
        for _ in range(IN_A_ROUND):
            site.end_jobs(1)

    actions: dict[str, Callable[[BigSite, str], object]] = {
        "A submission": lambda site, user: submit(site, user, range(IN_A_ROUND)),
        "A job's end, with what starts in its place": end_jobs,
    }
    for measure, action in actions.items():
        spent = dict.fromkeys((long, short), 0.0)
        for user, site in ((user, site) for user in layout.USERS[:ROUNDS] for site in spent):
            before = site.end_jobs(0).cpu_seconds
            action(site, user)
            spent[site] += site.end_jobs(0).cpu_seconds - before
        with_all, with_few = (1000 * seconds / ROUNDS / IN_A_ROUND for seconds in spent.values())
        row(measure, f"{with_all:.1f} ms of CPU; {with_few:.1f} with a hundredth of the finished jobs")


def measure(folder: Path, options: argparse.Namespace) -> None:
    short, long = Home(folder / "short"), Home(folder / "long")
    print_heads("Measure", "Dibs", "Target")
    if options.keep and options.keep.exists():
        shutil.copytree(options.keep, folder, dirs_exist_ok=True)
    else:
        build(short, long, options)
        if options.keep:
            shutil.copytree(folder, options.keep, ignore=shutil.ignore_patterns("socket"))
    report_size(long)
    os.sync()  # Or the first commits would wait for the disk to take all that.
    with closing(BigSite(long.path)) as site:
        with closing(BigSite(short.path)) as beside:
            compare_costs(site, beside)
        stopped = time.perf_counter()
    with closing(BigSite(long.path)) as site:
        time_restart(site, stopped)
        time_commands(site)
        time_the_whole_list(site)
        time_scrapes(site)
        report_memory(site, "Memory after all that")
        report_memory(site, "Its peak", "VmHWM")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pending", type=int, default=100_000, metavar="N")
    parser.add_argument("--finished", type=int, default=1_000_000, metavar="N")
    parser.add_argument("--through-api", action="store_true", help="Submit each pending job to a server. It is slow.")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="Keep the sites there, or copy those that are.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dibs-bench-") as folder:
        measure(Path(folder), options)


if __name__ == "__main__":
    main()
