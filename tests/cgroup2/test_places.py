"""What the back end makes of each kind of place in which it may be started. Root sets them up."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dibs.core.text.units import MIB

# Starts a job, runs the given command beside it, and tells what then holds.
REPORT = """
import json, subprocess, sys, tempfile
from pathlib import Path
from tests.backends.harness import Harness
from tests.backends.replicas import JOB, idle

local = Harness(Path(tempfile.mkdtemp()), use_cgroups=True)
local.shell(JOB, idle("pid"))
shield = int(Path(f"/proc/{local.process('pid').pid}/oom_score_adj").read_text())
subprocess.run(sys.argv[1:], check=True)
_, paths = json.loads(local.record(JOB).read()["cgroups"])
limits = {file.name for path in paths.values() for file in Path(path).glob("*.max")} & {"cpu.max", "memory.max"}
node = local.backend.node()
offers = [node.cpu, node.memory]
print(json.dumps({"claims": sorted(paths), "limits": sorted(limits), "offers": offers, "shield": shield}))
local.tear_down()
"""
SERVICE = ["systemd-run", "--quiet", "--wait", "--pipe", "--collect", "--working-directory=/source"]
LIMITED = [*SERVICE, "-pDelegate=yes", "-pMemoryMax=256M", "-pCPUQuota=50%"]
ALL = {"claims": ["cpu", "freezer", "memory"], "limits": ["cpu.max", "memory.max"]}


def shell(script):
    return ["sh", "-ec", script.replace("$", "$$"), "sh"]  # Or systemd would expand it.


def container(mount_options, then='exec "$@"', descendants="max"):
    """As a runtime makes one: its own cgroup at the root of the hierarchy, and no systemd within reach."""
    top = "/sys/fs/cgroup"
    mounts = f"umount {top}; mount -t cgroup2 none {top}; mount -o remount,bind,{mount_options} {top}"
    outside = f'echo {descendants} > {top}$(cut -d: -f3 /proc/self/cgroup)/cgroup.max.descendants; exec "$@"'
    inside = f"{mounts}; mount -t tmpfs none /run; {then}"
    return [*LIMITED, *shell(outside), "unshare", "--cgroup", "--mount", *shell(inside)]


def report(place, *meanwhile):
    command = [*place, sys.executable, "-c", REPORT, *(meanwhile or ["true"])]
    return json.loads(subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True).stdout)


CONTAINERS = {
    "that may divide its cgroup": (container("rw"), ALL),
    "that may not": (container("ro"), {"claims": [], "limits": []}),
    "with another process in it": (container("rw", '"$@"; true'), {"claims": ["freezer"], "limits": []}),
    "whose cgroup is threaded": (
        container("rw", 'cd /sys/fs/cgroup; mkdir t; echo threaded > t/cgroup.type; cd /source; exec "$@"'),
        {"claims": [], "limits": []},
    ),
    "that may have no more cgroups": (container("rw", descendants=0), {"claims": [], "limits": []}),
}


@pytest.mark.parametrize(("place", "expected"), CONTAINERS.values(), ids=CONTAINERS)
def test_a_container_offers_its_limits_and_claims_only_what_it_enforces(place, expected):
    assert report(place) == expected | {"offers": [500, 192 * MIB], "shield": 0}


@pytest.mark.parametrize("delegate", ["yes", "no"])
def test_limits_outlast_a_reload_of_systemd_whether_or_not_roots_service_is_delegated(delegate):
    assert report([*SERVICE, f"-pDelegate={delegate}"], "systemctl", "daemon-reload").items() >= ALL.items()


def test_a_job_does_not_inherit_the_servers_shield_from_memory_kills():
    assert report([*SERVICE, "-pDelegate=yes", "-pOOMScoreAdjust=-1000"])["shield"] == 0


def test_a_user_who_is_not_delegated_the_cpu_still_has_memory_limited():
    """So it is before systemd 252."""
    override = Path("/run/systemd/system/user@.service.d/no-cpu.conf")
    override.parent.mkdir(exist_ok=True)
    override.write_text("[Service]\nDelegate=\nDelegate=pids memory\n")
    subprocess.run("useradd bo && systemctl daemon-reload", shell=True, check=True)
    try:
        found = report([*SERVICE, "--uid=bo", "-pPAMName=runuser-l"])
    finally:
        override.unlink()

    assert found["claims"] == ["freezer", "memory"]
    assert found["limits"] == ["memory.max"]
