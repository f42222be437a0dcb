"""Finds the cgroups that this process is in, and which of them it may make jobs' cgroups under."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from dibs.backends.local.launcher import files
from dibs.backends.local.launcher.cgroups import Cgroup, cgroup

UNIFIED = ""  # Stands for cgroup v2 among the names of v1 controllers, as it does in /proc/self/cgroup.
SERVER_LEAF = "dibs-server"


class Place(NamedTuple):
    mount: str
    directory: str


class Hierarchy(NamedTuple):
    version: int | None
    parents: dict[str, str]  # By controller.

    def child(self, name: str) -> Cgroup:
        return cgroup(self.version, {controller: f"{parent}/{name}" for controller, parent in self.parents.items()})


NO_CGROUPS = Hierarchy(None, {})


def own_cgroups(proc: str = "/proc/self") -> dict[str, Place]:
    """By v1 controller, and UNIFIED."""
    memberships = (line.split(":", 2) for line in files.read(f"{proc}/cgroup").splitlines())
    paths = {controller: path for _, controllers, path in memberships for controller in controllers.split(",")}
    places = {}
    for line in files.read(f"{proc}/mountinfo").splitlines():
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1]
        root, mount = (re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) for field in fields[3:5])
        for controller in paths.keys() & {"cgroup": options.split(","), "cgroup2": [UNIFIED]}.get(kind, []):
            # A container may see only a part of the hierarchy. What is outside its namespace starts with "/..".
            inside = os.path.relpath(paths[controller], root)
            if not any(f"{path}/".startswith("/../") for path in (f"/{inside}", root, paths[controller])):
                places[controller] = Place(mount, os.path.normpath(f"{mount}/{inside}"))
    return places


def take_hierarchy(places: dict[str, Place], ours: set[int]) -> Hierarchy:
    """The best that this user may have. Under v2 the processes in `ours` may be moved; no others ever are."""
    marks = {"cpu": "cpu.cfs_quota_us", "memory": "memory.limit_in_bytes", "freezer": "tasks"}
    parents = {
        controller: place.directory
        for controller, place in places.items()
        if controller in marks and _may_divide(place.directory, marks[controller])
    }
    if parents:
        return Hierarchy(1, parents)
    if UNIFIED not in places or not _may_divide(parent := _outside_leaf(places[UNIFIED].directory), "cgroup.procs"):
        return NO_CGROUPS
    with suppress(OSError):
        _enable_controllers(parent, ours)
    usable = _usable_below(parent)
    return Hierarchy(2, dict.fromkeys(usable, parent)) if usable else NO_CGROUPS


def needs_own_scope(places: dict[str, Place], ours: set[int]) -> bool:
    """Whether v2 could limit memory, but not from the cgroup that we are in."""
    if UNIFIED not in places or "memory" not in _controllers(places[UNIFIED].mount, "cgroup.controllers"):
        return False
    parent = _outside_leaf(places[UNIFIED].directory)
    offered = "memory" in _controllers(parent, "cgroup.controllers")
    is_ours = _may_divide(parent, "cgroup.procs") and not _is_systemds(parent)
    return not (offered and is_ours and _residents(parent) <= ours)


def _is_systemds(directory: str) -> bool:
    """Root may divide a unit that is not delegated, but systemd takes the controllers away again when it reloads."""
    with suppress(OSError):
        return os.getxattr(directory, "user.delegate") != b"1"
    return directory.endswith((".service", ".scope"))


def _usable_below(parent: str) -> list[str]:
    """Found by trying, since a kernel may lack the freezer or CPU quotas, and an ancestor may allow no more cgroups."""
    marks = {"cpu": "cpu.max", "memory": "memory.max", "freezer": "cgroup.freeze"}
    trial = f"{parent}/dibs-trial-{os.urandom(4).hex()}"
    try:
        os.mkdir(trial)
    except OSError:
        return []
    usable = [controller for controller, name in marks.items() if os.path.exists(f"{trial}/{name}")]
    takes_processes = files.read(f"{trial}/cgroup.type") == "domain\n"  # Not so below a threaded cgroup.
    os.rmdir(trial)
    return usable if takes_processes else []


def _may_divide(directory: str, control_file: str) -> bool:
    return os.access(directory, os.W_OK) and os.access(f"{directory}/{control_file}", os.W_OK)


def _outside_leaf(directory: str) -> str:
    return directory.removesuffix(f"/{SERVER_LEAF}")


def _controllers(directory: str, name: str) -> list[str]:
    return [word for word in files.read(f"{directory}/{name}").split() if word in ("cpu", "memory")]


def _residents(directory: str) -> set[int]:
    """The processes that keep a v2 cgroup from sharing out resources. The root, which has no type, is exempt."""
    if not os.path.exists(f"{directory}/cgroup.type"):
        return set()
    return {int(pid) for pid in files.read(f"{directory}/cgroup.procs").split()}


def _enable_controllers(parent: str, ours: set[int]) -> None:
    offered, residents = _controllers(parent, "cgroup.controllers"), _residents(parent)
    if not offered or not residents <= ours:
        return
    for pid in residents:
        os.makedirs(f"{parent}/{SERVER_LEAF}", exist_ok=True)
        files.write(f"{parent}/{SERVER_LEAF}/cgroup.procs", pid)
    for controller in offered:
        with suppress(OSError):  # Real-time processes rule out "cpu", which is no reason to go without "memory".
            files.write(f"{parent}/cgroup.subtree_control", f"+{controller}")
