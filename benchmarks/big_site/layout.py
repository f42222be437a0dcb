"""The nodes, the people and the kinds of job."""

import json
import random

from dibs.core.events import Changes
from dibs.core.jobs.model import Preempt, Priority
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.resources import BackendName
from dibs.core.text.units import GIB, HOUR, WHOLE

NODES, JOBS, LARGE_ARRAY = 1000, 100_000, 20_000
ARRAY_NAME = "sweep"
USERS = [f"user{number}" for number in range(200)]
ADMIN = USERS[0]
GROUPS, SHAPES_EACH = 20, 5
APPS = [f"app{number}" for number in range(10)]
CLUSTER = BackendName.NOMAD  # That the stand-in passes for.
SERVER = {"name": "head", "cpu": "64", "memory": "512Gi"}

# CPUs, GiB and GPUs.
SIZES = [(1, 2, 0), (1, 8, 0), (2, 4, 0), (2, 16, 0), (4, 8, 0), (4, 16, 0), (4, 32, 0), (8, 16, 0), (8, 32, 0)]
SIZES += [(16, 64, 0), (32, 120, 0), (2, 8, 0.5), (4, 16, 1), (8, 32, 2)]
TIME_LIMITS = [4 * HOUR, 8 * HOUR, 12 * HOUR, 24 * HOUR, None]
VARIABLES, NUMBERS_IN_A_SESSION = 50, 20_000


def nodes() -> list[NodeSpec]:
    """One in ten has four GPUs."""
    gpus = tuple(Gpu(device, "A100") for device in range(4))
    kinds = (("gpu", gpus) if number % 10 == 0 else ("cpu", ()) for number in range(NODES))
    return [
        NodeSpec(f"node{number}", 32 * WHOLE, 128 * GIB, devices, node_type=kind, backend=CLUSTER)
        for number, (kind, devices) in enumerate(kinds)
    ]


def policy() -> str:
    """Each group has a share, and every other one a quota."""
    groups = {
        f"group{number}": {"members": USERS[number::GROUPS], "share": 1 + number % 3}
        | ({"quota": {"cpu": 3000}} if number % 2 else {})
        for number in range(GROUPS)
    }
    document = {
        "admins": [ADMIN],
        "groups": groups,
        "apps": {app: {"version": "1.0", "command": [app], "resources": {"cpu": 2, "memory": "4Gi"}} for app in APPS},
        "rules": [{"for": "everyone", "max": {"cpu": 32, "memory": "128Gi", "gpu": 4}}],
        "control": {"slots_per_cpu": 256, "memory_per_slot": "16Mi"},
    }
    return json.dumps(document, indent=1)


def shape(pick: random.Random) -> Changes:
    """One in ten has a low priority, and gives way."""
    cpu, memory, gpu = pick.choice(SIZES)
    asked = Changes(cpu=cpu * WHOLE, memory=memory * GIB, gpu=int(gpu * WHOLE))
    if limit := pick.choice(TIME_LIMITS):
        asked["time_limit"] = limit
    if pick.random() < 0.1:
        asked |= Changes(priority=Priority.LOW, preempt=Preempt.REQUEUE)
    return asked


def command(name: str, number: int) -> list[str]:
    files = ["--input", f"/data/cohort-{number // 1000}/sample-{number}.bam", "--output", f"results/{number}"]
    return ["env", f"./{name}", *files, "--seed", str(number)]


def environment(user: str, number: int) -> dict[str, str]:
    """About 3 kB, as a login shell with a few modules has. It changes each time that its user logs in."""
    modules = {f"MODULE{each}_ROOT": f"/opt/software/2024a/module{each}/1.{each}-GCC-13" for each in range(VARIABLES)}
    session = {"SSH_TTY": f"/dev/pts/{number // NUMBERS_IN_A_SESSION}", "USER": user, "HOME": f"/home/{user}"}
    return {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", **session, **modules}
