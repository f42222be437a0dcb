"""How fast the pages answer on a large site, and what open ones cost the scheduler. See docs/performance.md.

As root: .venv/bin/python benchmarks/pages.py [pending] [finished]
"""

import json
import os
import selectors
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from big_site import layout
from big_site.running import OWNERS, BigSite, Visitor

FINISHED_JOBS = {"pending": 5000, "finished": 85_000}
SAMPLES = 7
OPEN_PAGES, ROUNDS, ROUND_SECONDS, ENDED_AT_ONCE = 50, 20, 6, 10
TARGET_MS, TARGET_LOSS = 300, 0.1

Request = tuple[str, dict[str, object] | None]


class Subjects(NamedTuple):
    """Jobs to look at."""

    first_in_queue: str
    last_in_queue: str
    running: str
    finished: str
    array: str


def subjects_for(admin: Visitor) -> Subjects:
    def get(path: str) -> list | dict:
        return json.loads(admin.fetch(f"/api/v1{path}"))

    def newest(state: str) -> str:
        return next(job["id"] for job in get(f"/jobs?all=true&state={state}&limit=500") if not job["array"])

    first = get("/queue")["jobs"][0]["id"]
    array = get(f"/jobs?all=true&search={layout.ARRAY_NAME}")[0]["id"]
    return Subjects(first, newest("pending"), newest("running"), newest("succeeded"), array)


def requests_for(jobs: Subjects) -> dict[str, Request]:
    service, project = f"/services/{layout.ADMIN}/pool", f"/projects/{layout.ADMIN}/study"
    small, urgent = {"cpu": "1", "memory": "1Gi"}, {"cpu": "32", "memory": "120Gi", "priority": "high"}
    plain = ["/", "/?queue=all&span=30d", "/?name=node9&state=ready&skip=40", "/nodes/node10", "/nodes/head", "/start"]
    plain += ["/jobs", "/jobs?state=unfinished", "/jobs?state=failed", "/jobs?search=nothing", "/jobs?user=user7"]
    plain += ["/services", service, f"{service}/scale?replicas=100", "/projects", project, f"{project}/steps/step3"]
    plain += ["/usage", "/usage?by=app", "/usage.csv", "/tokens"]
    plain += [f"/admin{part}" for part in ("", "/groups", "/pools", "/policy", "/history", "/nodes", "/audit")]
    plain += [f"/api/v1/{route}" for route in ("occupancy", "occupancy/history", "nodes/head", "queue", "nodes")]
    requests: dict[str, Request] = {path: (path, None) for path in plain}
    for kind, job in jobs._asdict().items():
        requests[f"/jobs/ID ({kind})"] = f"/jobs/{job}", None
    for kind in "first_in_queue", "last_in_queue", "array":
        requests[f"/api/v1/jobs/ID/why ({kind})"] = f"/api/v1/jobs/{getattr(jobs, kind)}/why", None
    for kind, sizes in {"small": small, "urgent": urgent}.items():
        requests[f"/start/preview ({kind})"] = "/start/preview", {"command": "train", **sizes}
        requests[f"/api/v1/jobs/dry-run ({kind})"] = "/api/v1/jobs/dry-run", {"command": ["train"], **sizes}
    return dict(sorted(requests.items(), key=lambda item: item[0].startswith("/api")))


def time_requests(site: BigSite, admin: Visitor) -> None:
    """A job ends, and others start, before each request. A page's first also compiles its templates."""
    times: dict[str, list[tuple[float, float]]] = {}
    for _ in range(SAMPLES):
        for label in requests_for(subjects := subjects_for(admin)):
            before = site.end_jobs(1)
            if "first_in_queue" in label:
                subjects = subjects._replace(first_in_queue=json.loads(admin.fetch("/api/v1/queue"))["jobs"][0]["id"])
                before = site.end_jobs(0)
            began = time.perf_counter()
            admin.fetch(*requests_for(subjects)[label])
            took = time.perf_counter() - began
            times.setdefault(label, []).append((took, site.end_jobs(0).cpu_seconds - before.cpu_seconds))
    print(f"{'Milliseconds':<48}{'first':>8}{'median':>8}{'worst':>8}{'CPU':>8}")
    for label, samples in times.items():
        took, cpu = ([1000 * seconds for seconds in each] for each in zip(*samples, strict=True))
        columns = took[0], statistics.median(took), max(took), statistics.median(cpu)
        figures = "".join(f"{each:8.0f}" for each in columns)
        print(f"{label:<48}{figures}{f'  over {TARGET_MS}' if max(took) > TARGET_MS else ''}", flush=True)


def live_pages(visitors: list[Visitor], jobs: Subjects) -> Iterator[tuple[Visitor, str]]:
    kinds = ["/", "/jobs", "/jobs?user={}", "/", "/nodes/node10", "/services/{}/pool", "/projects/{}/study"]
    kinds += [f"/jobs/{job}" for job in (jobs.last_in_queue, jobs.running, jobs.array)]
    for number, kind in zip(range(OPEN_PAGES), cycle(kinds)):
        visitor = visitors[number % len(visitors)]
        yield visitor, kind.format(visitor.user)


class Round(NamedTuple):
    ended: int
    seconds: float
    cpu_seconds: float
    pages_sent: int


def run_round(site: BigSite, pages: list[tuple[Visitor, str]]) -> Round:
    """Jobs end as fast as the scheduler can fill their room."""
    with ExitStack() as kept, selectors.DefaultSelector() as streams:
        for visitor, path in pages:
            streams.register(kept.enter_context(closing(visitor.keep_open(path))), selectors.EVENT_READ)
        ended, sent, before, began = 0, 0, site.end_jobs(0), time.perf_counter()
        while time.perf_counter() < began + ROUND_SECONDS:
            after, ended = site.end_jobs(ENDED_AT_ONCE), ended + ENDED_AT_ONCE
            sent += sum(os.read(stream.fd, 2**22).count(b"event: page") for stream, _ in streams.select(0))
        return Round(ended, time.perf_counter() - began, after.cpu_seconds - before.cpu_seconds, sent)


def compare_throughput(site: BigSite, admin: Visitor) -> None:
    """In the order without, with, with, without, so that a drift counts for neither."""
    visitors = [admin, *(Visitor(site, user) for user in OWNERS[1:-1])]
    rounds: dict[bool, list[Round]] = {False: [], True: []}
    run_round(site, [])  # The first jobs to end leave more to do than later ones.
    for number, has_pages in zip(range(ROUNDS), cycle([False, True, True, False])):
        done = run_round(site, list(live_pages(visitors, subjects_for(admin))) if has_pages else [])
        rounds[has_pages].append(done)
        with site.client(layout.USERS[-1 - number]) as client:  # Or the queue would run dry.
            client.submit(["refill"], array=f"1-{done.ended}", cpu=4, memory="16Gi", directory="/", environment={})
    without, with_pages = (Round(*map(sum, zip(*rounds[key], strict=True))) for key in (False, True))
    for clock, measure in ("a second", "seconds"), ("a second of the server's CPU", "cpu_seconds"):
        alone, beside = (each.ended / getattr(each, measure) for each in (without, with_pages))
        loss = f"{1 - beside / alone:.1%} slower; target {TARGET_LOSS:.0%}"
        print(f"Jobs replaced in {clock}: {alone:.1f} alone, {beside:.1f} with {OPEN_PAGES} pages open: {loss}")
    for has_pages, done in rounds.items():
        rates = " ".join(f"{each.ended / each.seconds:.0f}" for each in done)
        print(f"In each round {'with' if has_pages else 'without'} them: {rates}")
    print(f"Pages sent meanwhile: {with_pages.pages_sent} in {with_pages.seconds:.0f} s", flush=True)


def main(cases: list[str]) -> None:
    for case in cases:
        print(f"\n{layout.NODES} nodes and {layout.JOBS} jobs, mostly {case}", flush=True)
        with (
            tempfile.TemporaryDirectory(prefix="dibs-bench-") as folder,
            closing(BigSite(Path(folder), FINISHED_JOBS[case])) as site,
        ):
            site.furnish()
            admin = Visitor(site, layout.ADMIN)
            time_requests(site, admin)
            compare_throughput(site, admin)


if __name__ == "__main__":
    main(sys.argv[1:] or list(FINISHED_JOBS))
