"""Checks of a server's home and machine. They change nothing, need no root, and may block."""

import os
import re
import shlex
import shutil
import stat
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from dibs.backends.local.launcher.files import read
from dibs.backends.local.launcher.hierarchy import UNIFIED, Place
from dibs.backends.local.launcher.spawn import SHIM_PATH
from dibs.core.reasons import listing
from dibs.core.text.units import GIB, MIB, format_bytes
from dibs.home import Home
from dibs.server.auth.people import user_name
from dibs.server.doctor.findings import Finding, ok, problem, warning

LITTLE_ROOM, NO_ROOM = GIB, 100 * MIB
NETWORK_FILE_SYSTEM = re.compile(
    r"nfs4?|cifs|smb3|9p|afs|beegfs|ceph|gpfs|lustre|panfs|wekafs|fuse\.(ceph|gluster|ssh).*"
)
SHIM_TOOLS = ("cat", "dd", "env", "nice", "rm", "sleep")
ELSEWHERE = "Stop the server, move the home to a local disk, and set DIBS_HOME to it."


def about_machine(home: Home, *, shared: bool) -> Iterator[Finding]:
    try:
        yield from about_permissions(home, shared=shared)
        existing = next(path for path in (home.path, *home.path.parents) if path.exists())
        yield from about_file_system(existing, {each.mountpoint: each.fstype for each in psutil.disk_partitions(True)})
        yield about_room(existing, shutil.disk_usage(existing).free)
    except OSError as error:
        fix = "Set DIBS_HOME to a folder that the server's account can reach."
        yield problem("home", f"{home.path} cannot be examined: {error.strerror}.", fix)
    yield about_tools(SHIM_PATH, shared=shared)
    yield from about_lingering(read("/proc/self/cgroup"), Path("/var/lib/systemd/linger"))


def about_permissions(home: Home, *, shared: bool) -> Iterator[Finding]:
    path, owner = shlex.quote(str(home.path)), 0 if shared else os.geteuid()
    if shared:
        yield from (problem("home", message, None) for message in home.sharing_warnings())
    if not home.path.is_dir():
        above = next(each for each in (home.path, *home.path.parents) if each.exists())
        if not (above.is_dir() and os.access(above, os.W_OK | os.X_OK)):
            message = f"{home.path} cannot be made, since {above} is not a folder that you may write to."
            yield problem("home", message, "Set DIBS_HOME to another folder.")
        return
    found, mode = home.path.stat(), 0o711 if shared else 0o700
    chmod = f"chmod {mode:o} {path}"
    if found.st_uid != owner:
        message = f"{home.path} belongs to {user_name(found.st_uid)}, and not to {user_name(owner)}."
        yield problem("home", message, f"Set DIBS_HOME to another folder, or run: chown -R {user_name(owner)} {path}")
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        yield problem("home", f"Others may change what is in {home.path}, and so what the server runs.", chmod)
    elif found.st_mode & mode != mode:
        yield problem("home", f"The mode of {home.path} keeps out those who need it.", chmod)
    private = (home.database, home.database_url, home.client_secret, home.spool)
    if found.st_mode & 0o011 and (seen := [each for each in private if each.exists() and each.stat().st_mode & 0o066]):
        message = f"Others may read {listing([each.name for each in seen])}, with the secrets and output of jobs."
        yield problem("home", message, shlex.join(["chmod", "go=", *map(str, seen)]))


def about_file_system(folder: Path, kinds: Mapping[str, str]) -> Iterator[Finding]:
    """`kinds` are by mount point."""
    real = folder.resolve()
    kind = next((kinds[str(each)] for each in (real, *real.parents) if str(each) in kinds), "")
    if NETWORK_FILE_SYSTEM.fullmatch(kind):
        yield problem("home", f"{folder} is on a network file system ({kind}), where locking is not safe.", ELSEWHERE)
    elif kind in ("tmpfs", "ramfs"):
        yield warning("home", f"{folder} is in memory ({kind}), so a reboot loses all that is in it.", ELSEWHERE)


def about_room(folder: Path, free: int) -> Finding:
    message = f"{format_bytes(free)} is free for {folder}."
    if free >= LITTLE_ROOM:
        return ok("disk", message)
    message += " On a full disk, submissions are refused and output is lost."
    fix = "Make room, such as with `retention: {logs: 30d}` in the policy."
    return (problem if free < NO_ROOM else warning)("disk", message, fix, free=free)


def about_tools(path: str, *, shared: bool) -> Finding:
    needed = (*SHIM_TOOLS, *(["setpriv"] if shared else []))
    if missing := [tool for tool in needed if shutil.which(tool, path=path) is None]:
        packages = sorted({"util-linux" if tool == "setpriv" else "GNU coreutils" for tool in missing})
        return problem("tools", f"Jobs cannot start without {listing(missing)}.", f"Install {listing(packages)}.")
    if subprocess.run(["env", "-S", "-i --"], env={"PATH": path}, capture_output=True).returncode:
        return problem("tools", "Jobs cannot start, since env has no -S.", "Install GNU coreutils 8.30 or later.")
    return ok("tools", "The programs that start jobs are there.")


def about_lingering(cgroups: str, lingerers: Path) -> Iterator[Finding]:
    """`cgroups` are the server's own, which show whether it belongs to a login."""
    user = user_name(os.geteuid())
    if f"/user-{os.geteuid()}.slice/" in cgroups and not (lingerers / user).exists():
        message = f"systemd may end the server and its jobs when {user} logs out."
        yield warning("logout", message, shlex.join(["loginctl", "enable-linger", user]))


def cgroup_remedy(places: Mapping[str, Place]) -> str:
    """For a server that wanted cgroups and did not get them all."""
    if not places:
        return "No cgroups are mounted. In a container, have /sys/fs/cgroup mounted writable; then restart the server."
    if places.keys() - {UNIFIED}:
        return (
            "Under cgroup v1, only root or the owner of a cgroup may divide it. Have root start a shared server, "
            "or give the server's user its cpu, memory and freezer cgroups."
        )
    return (
        "The server's cgroup is not delegated, or lacks a controller. Start it from a login in which "
        "`systemd-run --user --scope true` works, and have root set `Delegate=cpu memory` for user@.service."
    )
