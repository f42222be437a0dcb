"""What is kept on disk for each job: `jobs/<id>/attempt.<number>` and `jobs/<id>/log.<offset>`.

Each side-car has the same in `jobs/<id>/sidecar.<name>`, and a health check, while it runs, in `health.<attempt>`.
"""

import errno
import os
import re
import time
from contextlib import suppress

from dibs.backends.local.launcher import files

BOOT_ID = files.read("/proc/sys/kernel/random/boot_id").strip()
SPOOL_UMASK = 0o027  # A shared server reads logs by their group.
NO_ROOM = errno.ENOSPC, errno.EDQUOT


def uptime() -> float:
    """The clock of /proc/uptime, which nobody can set."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def stamp_of(started: float) -> str:
    return f"{started:.6f}"


def is_sidecar_name(name: str) -> bool:
    return re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name) is not None


def sidecar_directory(job_directory: str, name: str) -> str:
    return f"{job_directory}/sidecar.{name}"


def log_segments(directory: str) -> list[tuple[int, int]]:
    """The offsets at which each kept part of a job's log starts and ends, in order."""
    try:
        starts = sorted(int(name[4:]) for name in os.listdir(directory) if name.startswith("log."))
    except FileNotFoundError:
        return []
    segments = []
    for start in starts:
        with suppress(FileNotFoundError):  # The keeper has just dropped it.
            segments.append((start, start + os.stat(f"{directory}/log.{start}").st_size))
    return segments


class Record:
    """One attempt's history: lines of `key value` that the launcher and the shim append, so in their true order.

    stamp     tells it from any attempt that a restore lets have the same job and number
    limit     its memory limit
    cgroups   where its cgroups are about to be made
    claimed   boot id, pid and start time of the shim; from here on it is never launched again
    started   the command's process exists; the value is the pid of the log keeper
    stopping  it has been told to stop; the value is the uptime at which it is killed
    peak      the most memory seen so far
    oom       it is being killed for its memory
    below     but had not reached its own limit, which only cgroup v2 can tell
    exited    the command's exit status
    ended     the uptime at which the last descendant had gone
    times     user and system time of them all, as in "0m1.25s 0m0.01s"; the shell writes this line without its key
    result    the outcome as it was reported

    The record of a replica's main process also has these, and its result is that of the one process:

    sidecars  their names
    address   where it is to listen
    ending    the main process has ended or is to stop; from here on no side-car is launched

    A full disk or a power cut may leave half a line, or NULs. So each write begins with a line of "#", which marks
    whatever it lands on as cut short.
    """

    def __init__(self, directory: str, attempt: int) -> None:
        self.directory = directory
        self.path = f"{directory}/attempt.{attempt}"

    def read(self) -> dict[str, str]:
        """The latest value of each key, in order of first appearance. A line that was cut short is left out."""
        lines = (line for line in files.read(self.path).split("\n")[:-1] if line[-1:] != "#" and "\0" not in line)
        keyed = (f"times {line}" if line[:1].isdigit() else line for line in lines)
        return {key: value for key, _, value in (line.partition(" ") for line in keyed)}

    def write(self, lines: str) -> None:
        with suppress(FileExistsError):
            os.mkdir(self.directory)
        with open(self.path, "ab", buffering=0, opener=files.private) as file:
            if file.write(data := f"#\n{lines}".encode()) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def note(self, key: str, value: object = "") -> None:
        """A full disk must not keep us from stopping or reporting a job, so failure is passed over."""
        with suppress(OSError):
            self.write(f"{key} {value}\n")
