"""Files past a limit. Run as a program, it gives each to its command under a cap, and prints what was said."""

import gzip
import json
import resource
import sys
from pathlib import Path

from click.testing import CliRunner

from dibs import DibsError
from dibs.cli.main import dibs
from dibs.core.reasons import Refusal
from dibs.core.text.units import GIB, MIB

MOST_MEMORY, MOST_SECONDS = GIB, 30  # Of CPU, for them all. Any one, if it were expanded, would take more.

NODE = "nodes: [{name: a, cpu: 1}]\n"
SACCT = "JobID|Submit|Start|Elapsed|AllocTRES|NodeList\n"
RAN = "2026-03-01T10:00:00|2026-03-01T10:00:00|01:00:00"
IMPORT, SIMULATE, SBATCH = "profiles import {}", "simulate {}", "sbatch {}"


def laughs(first, wrap):
    rows = (f"a{level}: &a{level} " + wrap.format(", ".join([f"*a{level - 1}"] * 10)) for level in range(1, 12))
    return "\n".join([f"a0: &a0 {first}", *rows])


def scenario(job, count=1):
    return f"{NODE}until: 1h\njobs:\n" + f"  - {{{job}}}\n" * count


def script(lines):
    return f"#!/bin/sh\n{lines}\n"


def choices(count):
    option = {"choices": {f"c{number}": {} for number in range(10)}}
    return json.dumps([{"slug": "a", "profile_options": {f"o{number}": option for number in range(count)}}])


# The command; its file, or None for one with no end; and what it must say.
CASES = {
    "a document with no end": (IMPORT, None, "more than 8Mi"),
    "a record with no end": (SIMULATE, None, "more than 512Mi"),
    "a script with no end": (SBATCH, None, "over 1 MiB"),
    "10Gi in a small gzip file": (SIMULATE, lambda: gzip.compress(bytes(4 * MIB)) * 2500, "more than 512Mi"),
    "a long scenario": (SIMULATE, lambda: NODE + "#" * 8 * MIB, "a file may have 8,388,608"),
    "many values": (IMPORT, lambda: "[" + "a," * 500_001 + "]", "a file may have 500,000"),
    "aliases of lists": (IMPORT, lambda: laughs("x", "[{}]"), "500,000 keys and values, with its aliases"),
    "aliases that are merged": (IMPORT, lambda: laughs("{k: v}", "{{<<: [{}]}}"), "500,000 keys and values"),
    "aliases of long text": (IMPORT, lambda: laughs("x" * 10_000, "[{}]"), "8,388,608 characters, with its aliases"),
    "nesting": (IMPORT, lambda: "[" * 100_000, "nested more than 32 deep"),
    "nesting in blocks": (IMPORT, lambda: "- " * 100_000, "nested more than 32 deep"),
    "nesting by aliases": (
        IMPORT,
        lambda: "a0: &a0 x\n" + "".join(f"a{level + 1}: &a{level + 1} [*a{level}]\n" for level in range(99)),
        "nested more than 32 deep",
    ),
    "nesting in JSON": ("profiles generate {}", lambda: "[" * 100_000, "nested too deep"),
    "choices that multiply": (IMPORT, lambda: choices(20), "over 1000 profiles"),
    "a long number": (SIMULATE, lambda: scenario(f"cpu: {'9' * 20_000}"), "may have 10,000"),
    "a large exponent": (IMPORT, lambda: "[{slug: a, kubespawner_override: {cpu_limit: 1e999999999}}]", "not a number"),
    "one repeat": (SIMULATE, lambda: scenario("repeat: {every: 1s, times: 999999999}"), "from 1 to 1000000"),
    "many repeats": (SIMULATE, lambda: scenario("repeat: {every: 1s, times: 999999}", 99), "at most 1,000,000 jobs"),
    "one array": (SIMULATE, lambda: scenario("array: 0-999999999"), "at most 20000 tasks"),
    "many arrays": (SIMULATE, lambda: scenario("array: 0-19999", 200), "at most 1,000,000 jobs"),
    "repeats that wait for repeats": (
        SIMULATE,
        lambda: scenario("name: a, repeat: &r {every: 1s, times: 99999}") + "  - {after: a, repeat: *r}",
        "at most 5,000,000 dependencies",
    ),
    "replicas": (SIMULATE, lambda: f"{NODE}services: [{'{replicas: 10000},' * 101}]", "at most 1,000,000 replicas"),
    "GPUs": (SIMULATE, lambda: "nodes: [{name: a, cpu: 1, gpu: 1024, count: 99999}]", "1,000,000 GPUs"),
    "GPUs in sacct": (SIMULATE, lambda: f"{SACCT}1|{RAN}|cpu=999999,gres/gpu=999999999,node=999999|", "1,000,000 GPUs"),
    "hosts in sacct": (
        SIMULATE,
        lambda: SACCT + "".join(f"{job}|{RAN}|cpu=99999|n[1-99999]\n" for job in range(1, 999)),
        "at most 5,000,000 nodes",
    ),
    "a long line": (SIMULATE, lambda: SACCT + "1," * MIB, "line 2: A line may have at most 100,000 characters"),
    "hosts that multiply": ("scontrol show hostnames n" + "[1-99999]" * 99, str, "at most 100,000 nodes"),
    "a long host": ("scontrol show hostnames " + "n" * 99_999 + "[1-99999]", str, "at most 255 characters"),
    "many bad directives": (SBATCH, lambda: script("#SBATCH --memry=1\n" * 50_000), "line 21: unrecognized option"),
}


def said_to(command, content, path):
    if content:
        data = content()
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
    try:
        return CliRunner().invoke(dibs, command.format(path if content else "/dev/zero"), catch_exceptions=False).stderr
    except (Refusal, DibsError) as refusal:
        return str(refusal)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    for name, (command, content, _) in CASES.items():
        print(json.dumps([name, said_to(command, content, Path(sys.argv[1]))]), flush=True)
