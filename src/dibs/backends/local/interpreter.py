"""The command lines of the launcher and its standby, which run on a bare Python with no site packages."""

import os
import subprocess
import sys
from pathlib import Path

from dibs.backends.local.launcher.hierarchy import needs_own_scope, own_cgroups

LAUNCHER, STANDBY = "dibs.backends.local.launcher.main", "dibs.backends.local.standby"
PATIENCE = 20  # Seconds for a launcher to start, which includes waiting for the last one to leave, or to end.
SYSTEMD_PATIENCE = 3
SCOPE_PROPERTIES = "--property=Delegate=yes", "--property=TasksMax=infinity"  # Or all jobs share one unit's threads.

_IMPORT_ROOT = str(Path(__file__).parents[3])


def running(module: str, *arguments: object) -> list[str]:
    code = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main(*sys.argv[2:])"
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", code, _IMPORT_ROOT, *map(str, arguments)]


def started_by_server(module: str, spool: Path, *more: object, use_cgroups: bool) -> list[str]:
    if not use_cgroups:
        return running(module, spool, "no-cgroups", os.getpid(), *more)
    return [*_own_scope(), *running(module, spool, "cgroups", os.getpid(), *more)]


def _own_scope() -> list[str]:
    """What to put before a command for systemd to give it a cgroup of its own, where that is needed and works."""
    if not needs_own_scope(own_cgroups(), {os.getpid()}):
        return []
    manager = "--user" if os.geteuid() else "--system"
    prefix = ["systemd-run", manager, "--scope", "--quiet", "--collect", *SCOPE_PROPERTIES, "--"]
    try:
        subprocess.run([*prefix, "true"], input=b"", capture_output=True, timeout=SYSTEMD_PATIENCE, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return prefix
