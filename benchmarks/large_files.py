"""The CPU time to read each kind of file at a large site's size, and at ten times that. See docs/performance.md."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime

from markdown import print_heads, print_row

from dibs.documents.policy.spec import read_policy
from dibs.documents.projects.spec import read_project
from dibs.documents.yaml.edits import Keyword, edited
from dibs.integrations.slurm.batch.script import header_of, script_from
from dibs.profiles.generating import generate, source_from_flags
from dibs.profiles.importing import import_profiles
from dibs.simulator.traces.reading import read_workload
from dibs.simulator.traces.source import Source


def lines(head: str, count: int, line: Callable[[int], str]) -> str:
    return "\n".join([head, *map(line, range(count))]) + "\n"


def policy(users: int) -> str:
    groups = lines("groups:", users // 10, lambda n: f"  g{n}: {{members: {[f'u{n}-{m}' for m in range(10)]}}}")
    apps = lines("apps:", users // 10, lambda n: f"  a{n}: {{version: 1.{n}, command: run, for: group:g{n}}}")
    return (
        groups
        + apps
        + lines("rules:", users // 2, lambda n: f"  - {{for: user:u{n}, app: a{n // 5}, max: {{cpu: 4}}}}")
    )


def project(steps: int) -> str:
    return lines("steps:", steps, lambda n: f"  s{n}: {{command: run {n}, cpu: 2{f', after: s{n - 1}' * bool(n)}}}")


def profile_list(profiles: int) -> str:
    sizes = "kubespawner_override: {mem_limit: 2G, cpu_limit: 2, image: lab/python}"
    return lines("profileList:", profiles, lambda n: f"  - {{display_name: Size {n}, allowed_groups: [g{n}], {sizes}}}")


def kubectl(nodes: int) -> str:
    size = {"cpu": "8", "memory": "32Gi"}
    labels = {"node.kubernetes.io/instance-type": "big"}
    items = [{"metadata": {"name": f"n{n}", "labels": labels}, "status": {"allocatable": size}} for n in range(nodes)]
    containers = [{"name": "c", "resources": {"requests": {"cpu": "100m"}}}]
    for n in range(10 * nodes):
        items.append({"metadata": {"name": f"p{n}"}, "spec": {"nodeName": f"n{n // 10}", "containers": containers}})
    return json.dumps({"items": items}, indent=4)


def scenario(jobs: int) -> str:
    head = "nodes: [{name: a, cpu: 8, count: 10}]\njobs:"
    return lines(head, jobs, lambda n: f"  - {{name: j{n}, at: {n}s, runs_for: 1m{f', after: j{n - 1}' * bool(n)}}}")


def sacct(jobs: int) -> str:
    def row(n: int) -> str:
        at = f"{datetime.fromtimestamp(1.8e9 + 60 * n, UTC):%Y-%m-%dT%H:%M:%S}"
        return f"{n}|u{n % 99}|{at}|{at}|00:30:00|01:00:00|COMPLETED|cpu=8,mem={n % 64 + 1}G,node=2|n[{n % 999},999]"

    return lines("JobID|User|Submit|Start|Elapsed|Timelimit|State|AllocTRES|NodeList", jobs, row)


def swf(jobs: int) -> str:
    return lines("; MaxProcs: 128", jobs, lambda n: f"{n} {n} 9 100 4 1 -1 4 100 -1 0 {n % 99} -1 -1 -1 -1 -1 -1")


def script(length: int) -> str:
    return lines("#!/bin/sh", length, lambda n: f"#SBATCH --comment='line {n}'" if n % 10 == 0 else f"# Note {n}")


def workload_in(text: str) -> object:
    return read_workload(Source("file", text.encode()))


FILES: dict[str, tuple[int, Callable[[int], str], Callable[[str], object]]] = {
    "Policy, users": (2000, policy, lambda text: read_policy(text, "file")),
    "Policy changed by a form, users": (2000, policy, lambda text: edited(text, {Keyword("rules"): {0: None}})),
    "Project, steps": (100, project, lambda text: read_project("ada", text, "file")),
    "`profileList`, profiles": (100, profile_list, lambda text: import_profiles(text, "file")),
    "`kubectl` output, nodes": (200, kubectl, lambda text: generate(source_from_flags({"nodes": text}))),
    "Scenario, jobs written out": (2000, scenario, workload_in),
    "`sacct` output, jobs": (20_000, sacct, workload_in),
    "SWF log, jobs": (50_000, swf, workload_in),
    "Batch script, lines": (1000, script, lambda text: header_of(script_from(text.encode(), "file"))),
}


def seconds_to(read: Callable[[str], object], text: str) -> float:
    began = time.process_time()
    read(text)
    return time.process_time() - began


def main() -> None:
    print_heads("File", "Usual size", "Time", "Ten times the size", "Time", "Ratio")
    for name, (size, write, read) in FILES.items():
        read(write(10))
        usual, large = (seconds_to(read, write(each)) for each in (size, 10 * size))
        print_row([name, f"{size:,}", f"{usual:.3f} s", f"{10 * size:,}", f"{large:.2f} s", f"{large / usual:.1f}"])


if __name__ == "__main__":
    main()
