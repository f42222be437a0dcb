"""Real Snakemake, through its dibs executor."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.site import PATIENCE, POLICY, until

EXAMPLE = Path(__file__).parents[2] / "examples/snakemake/Snakefile"
TROUBLED = """
workdir: "in here"
envvars: "PASSWORD"

rule all:
    input: "broken", "hungry", "vast", "tiny", "second"

rule broken:
    output: "broken"
    threads: 2
    resources: mem="1GiB", gpu=1, gpu_model="t4", runtime="1h"
    shell: "echo $PASSWORD on GPU $CUDA_VISIBLE_DEVICES; exit 3"

rule hungry:
    output: "hungry"
    retries: 1
    resources: mem_mib=lambda wildcards, attempt: 300 * attempt**2
    shell: "dd if=/dev/zero of=/dev/null bs=400M count=$(( {resources.mem_mib} < 400 ? 9999 : 1 )); touch {output}"

rule vast:
    output: "vast"
    resources: mem_mb=100_000
    shell: "touch {output}"

rule tiny:
    output: "tiny"
    resources: mem_mb=4
    shell: "touch {output}"

rule first:
    output: "first"
    group: "pair"
    resources: mem_mb=600, runtime=5
    shell: "touch {output}"

rule second:
    input: "first"
    output: "second"
    group: "pair"
    resources: mem_mb=700, runtime=7
    shell: "false"
"""
MB, MIB = 10**6, 2**20
# What a rule says, and the CPUs, memory and GPUs that it gets where Snakemake's default is mem_mb=1000.
SIZES = {
    "plain": ("threads: 3", (3, 1000 * MB, 0)),
    "decimal": ('resources: mem="200M"', (1, 200 * MB, 0)),
    "binary": ("resources: mem_mib=200", (1, 200 * MIB, 0)),
    "half_a_gpu": ('resources: gpu="0.5"', (1, 1000 * MB, 0.5)),
    "model_alone": ('resources: gpu_model="t4"', (1, 1000 * MB, 1)),
    "no_gpu": ('resources: gpu=0, gpu_model="t4"', (1, 1000 * MB, 0)),
    "profile": ('resources: dibs_profile="wide", dibs_pool="default"', (2, 3072 * MIB, 0)),
    "profile_and_more": ('resources: dibs_profile="wide", mem_mb=5000', (2, 5000 * MB, 0)),
}
UNSIZED = """
rule misspelt:
    output: "misspelt"
    resources: dibs_pol="default"
    shell: "true"

rule unit_in_a_number:
    output: "unit_in_a_number"
    resources: mem_mb="4G"
    shell: "true"

rule left:
    output: pipe("left")
    group: "mixed"
    resources: mem="2GB"
    shell: "true"

rule right:
    input: "left"
    output: "right"
    group: "mixed"
    resources: mem_mib=2000
    shell: "true"
"""


@contextmanager
def snakemake(site, *flags, **variables):
    words = [sys.executable, "-m", "snakemake", "--executor", "dibs", "--jobs", "20", "--scheduler", "greedy", *flags]
    environment = site.environment | {"XDG_CACHE_HOME": str(site.work / "cache")} | variables
    with (site.work / "said").open("w") as said:
        process = subprocess.Popen(words, cwd=site.work, env=environment, stdout=said, stderr=said)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(said_by_snakemake(site))


def said_by_snakemake(site):
    return (site.work / "said").read_text()


def test_failures_are_explained_and_a_retry_asks_for_more(site):
    (site.work / "Snakefile").write_text(TROUBLED)
    before = len(site.client.jobs(all=True))
    with snakemake(
        site, "--keep-going", "--default-resources", "--jobname", "{name}-{jobid}", PASSWORD="sesame"
    ) as run:
        assert run.wait(2 * PATIENCE) == 1
    jobs = sorted(site.client.jobs(all=True)[before:], key=lambda job: job["name"])
    asked = [(job["name"].split("-")[0], *job["resources"].values(), job["time_limit"], job["state"]) for job in jobs]
    assert asked == [
        ("broken", 2, 1074 * MB, 1, 3600, "failed"),
        ("hungry", 1, 300 * MIB, 0, None, "failed"),
        ("hungry", 1, 1200 * MIB, 0, None, "succeeded"),
        ("pair_first_second", 1, 700 * MB, 0, 12 * 60, "failed"),
    ]
    assert (site.work / "in here/hungry").exists()

    broken, pair, said = jobs[0], jobs[-1], said_by_snakemake(site)
    assert broken["gpu_model"] == "t4"
    assert "sesame on GPU 0" in site.output(broken["id"])
    assert "sesame" not in str(broken["command"])
    for job in (broken, pair):
        assert f"Dibs job {job['id']} failed. It exited with status 1. `dibs logs {job['id']}` has its output." in said
    assert "over its memory limit of 300Mi. Ask for more with mem_mb." in said
    assert "Error in rule vast:\n    message: It was refused. No node can ever hold" in said
    assert "is too little memory. The least is 4Mi." in said


def test_the_example_rides_out_a_restart_of_the_server(fresh):
    flags = ("--cpu", "2", "--memory", "2Gi")
    site = fresh.start(*flags)
    shutil.copy(EXAMPLE, site.work)
    with snakemake(site) as run:
        until(site.client.jobs, "the first job")
        site.kill_server()
        until(lambda: "waiting for it to come back" in said_by_snakemake(site), "Snakemake to notice")
        site.start(*flags, policy=None)
        assert run.wait(2 * PATIENCE) == 0
    assert site.lines("results/total.txt") == ["2000"]
    jobs = [(job["name"].split(".")[0], job["priority"]) for job in site.client.jobs(all=True)]
    assert jobs == [("count", "normal"), ("count", "normal"), ("total", "low")]


def test_rules_get_their_sizes_and_ctrl_c_cancels_their_jobs(site):
    site.client.apply_policy(f"{POLICY}\nprofiles: {{wide: {{resources: {{cpu: 2, memory: 3Gi}}}}}}")
    rules = [f'rule {name}:\n  output: "{name}"\n  {line}\n  shell: "true"\n' for name, (line, _) in SIZES.items()]
    (site.work / "Snakefile").write_text("".join(rules) + UNSIZED)
    blocker = site.submit(["sleep", "600"], cpu=4)
    with snakemake(site, *SIZES, "misspelt", "unit_in_a_number", "right", "--keep-going", "--default-resources") as run:
        until(lambda: len(site.client.jobs()) == len(SIZES) + 2, "the jobs")
        until(lambda: "Did you mean 'dibs_pool'?" in said_by_snakemake(site), "the misspelt resource")
        until(lambda: "mem_mb is '4G', which is not a whole number" in said_by_snakemake(site), "the unit")
        asked = {job["name"].split(".")[0]: tuple(job["resources"].values()) for job in site.client.jobs()[1:]}
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == 1
    assert asked.pop("mixed_left_right") == (2, 2000 * MB + 2000 * MIB, 0)
    assert asked == {name: size for name, (_, size) in SIZES.items()}
    assert [job["id"] for job in site.client.jobs()] == [blocker]
