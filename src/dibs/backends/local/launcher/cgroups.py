"""One attempt's cgroup, under either version of the kernel's interface."""

import errno
import os
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple

from dibs.backends.local.launcher import files

LEAST_QUOTA = 1_000  # Microseconds. The kernel takes no less.
FREEZE_PAUSES = (0.0005, 0.001, 0.002, 0.004, 0.008)  # Seconds. A process that is stuck on a disk may never freeze.


class Allowance(NamedTuple):
    """Millicores or bytes: what a job keeps when the machine is busy, and what it can never pass."""

    reserved: int
    limit: int


def cpu_bandwidth(millicores: int) -> tuple[int, int]:
    """Quota and period in microseconds: the usual period unless that makes the quota too small."""
    period = 100_000 if millicores * 100 >= LEAST_QUOTA else 1_000_000
    return millicores * period // 1000, period


class Cgroup(ABC):
    """`paths` gives a directory for each of "cpu", "memory" and "freezer" that the machine lets us use."""

    version: int
    JOIN: str
    FREEZE: tuple[str, str, str]  # The file, and what to write to it to thaw and to freeze.
    FROZEN: tuple[str, str]  # The file, and its line once every process has come to a halt.
    EVENTS: str
    PEAK: str
    WEIGHT: tuple[str, int, int, int]  # The file, what one core weighs, and the least and most that it takes.
    MEMORY_RESERVED: str
    ANONYMOUS: str  # This and the next two are keys of memory.stat.
    SHARED: str
    CACHE: str

    def __init__(self, paths: dict[str, str]) -> None:
        self.paths = paths
        self.directories = sorted(set(paths.values()))

    @abstractmethod
    def _limit_cpu(self, directory: str, quota: int, period: int) -> None: ...

    @abstractmethod
    def _limit_memory(self, directory: str, limit: int) -> None: ...

    @abstractmethod
    def cpu_time(self) -> float | None:
        """Seconds used by all that have ever been in it, if it counts them."""

    def create(self, cpu: Allowance, memory: Allowance) -> None:
        for directory in self.directories:
            with suppress(FileExistsError):  # From a launcher that was killed before it could fork.
                os.mkdir(directory)
            os.chmod(directory, 0o755)  # Runtimes such as the JVM size themselves by reading their own limits.
        if cpu.limit and "cpu" in self.paths:
            self._limit_cpu(self.paths["cpu"], *cpu_bandwidth(cpu.limit))
            name, per_core, least, most = self.WEIGHT
            files.write(f"{self.paths['cpu']}/{name}", min(most, max(least, cpu.reserved * per_core // 1000)))
        if memory.limit and "memory" in self.paths:
            self._limit_memory(self.paths["memory"], memory.limit)
            with suppress(OSError):  # A kernel may refuse v1's soft limit, which is no reason to fail a job.
                files.write(f"{self.paths['memory']}/{self.MEMORY_RESERVED}", memory.reserved)

    def kill_singly(self) -> None:
        """For memory. Under v1 the kernel knows no other way."""
        if self.version == 2 and "memory" in self.paths:
            with suppress(FileNotFoundError):
                files.write(f"{self.paths['memory']}/memory.oom.group", 0)

    def join_files(self) -> list[str]:
        return [f"{directory}/{self.JOIN}" for directory in self.directories]

    def memory_events_file(self) -> str | None:
        return f"{self.paths['memory']}/{self.EVENTS}" if "memory" in self.paths else None

    def members(self) -> set[int]:
        nested = (path for directory in self.directories for path, _, _ in os.walk(directory))
        listed = {int(pid) for path in nested for pid in files.read(f"{path}/cgroup.procs").split()}
        return listed - {0}  # How a process outside our pid namespace is shown.

    def set_frozen(self, frozen: bool) -> bool:
        """False if there is no freezer to do it."""
        name, thaw, freeze = self.FREEZE
        try:
            files.write(f"{self.paths['freezer']}/{name}", freeze if frozen else thaw)
        except (KeyError, OSError):
            return False
        if frozen:
            self._let_freeze()
        return True

    def _let_freeze(self) -> None:
        """The write only asks for it, and a fork that was under way has yet to show its child."""
        name, line = self.FROZEN
        for pause in FREEZE_PAUSES:
            if line in files.read(f"{self.paths['freezer']}/{name}").splitlines():
                return
            time.sleep(pause)

    def kill(self) -> None:
        """Where the kernel can (v2, from Linux 5.14). Unlike a signal, it reaches what has become another user."""
        if self.version == 2 and self.directories:
            with suppress(OSError):
                files.write(f"{self.directories[0]}/cgroup.kill", 1)

    def ran_out_of_memory(self) -> bool:
        return bool(self._memory_count(self.EVENTS, "oom_kill"))

    def memory_in_use(self) -> int:
        """Without page cache, which the kernel gives back when it has to."""
        return self._memory_count("memory.stat", self.ANONYMOUS, self.SHARED)

    def peak_less_cache(self) -> int:
        """An estimate, for a job that ended before it could be watched."""
        peak = int(files.read(f"{self.paths['memory']}/{self.PEAK}") or 0) if "memory" in self.paths else 0
        return max(0, peak - self._memory_count("memory.stat", self.CACHE))

    def _memory_count(self, file: str, *counters: str) -> int:
        if "memory" not in self.paths:
            return 0
        return sum(files.read_counters(f"{self.paths['memory']}/{file}", *counters).values())

    def remove(self) -> bool:
        """With any that the job made inside it. False while the kernel still counts a process in one."""
        try:
            for directory in self.directories:
                _remove_tree(directory)
        except OSError as error:
            return error.errno != errno.EBUSY
        return True


def _remove_tree(directory: str) -> None:
    try:
        os.rmdir(directory)
    except OSError:
        for nested, _, _ in os.walk(directory, topdown=False):
            os.rmdir(nested)


class CgroupV1(Cgroup):
    version = 1
    JOIN = "tasks"  # Moving a single thread skips a machine-wide lock that cgroup.procs waits milliseconds for.
    FREEZE = ("freezer.state", "THAWED", "FROZEN")
    FROZEN = ("freezer.state", "FROZEN")
    EVENTS = "memory.oom_control"
    PEAK = "memory.max_usage_in_bytes"
    WEIGHT = ("cpu.shares", 1024, 2, 262_144)
    MEMORY_RESERVED = "memory.soft_limit_in_bytes"
    ANONYMOUS, SHARED, CACHE = "total_rss", "total_shmem", "total_cache"

    def cpu_time(self) -> float | None:
        """Most systems mount "cpuacct" together with "cpu"."""
        nanoseconds = files.read(f"{self.paths['cpu']}/cpuacct.usage") if "cpu" in self.paths else ""
        return int(nanoseconds) / 1e9 if nanoseconds else None

    def _limit_cpu(self, directory: str, quota: int, period: int) -> None:
        if period != 100_000:
            files.write(f"{directory}/cpu.cfs_period_us", period)
        try:
            files.write(f"{directory}/cpu.cfs_quota_us", quota)
        except OSError as error:
            if error.errno != errno.EINVAL:  # An ancestor allows less than this, and its limit holds.
                raise

    def _limit_memory(self, directory: str, limit: int) -> None:
        files.write(f"{directory}/memory.limit_in_bytes", limit)
        with suppress(OSError):  # A new cgroup inherits `oom_kill_disable`, under which a job hangs at its limit.
            files.write(f"{directory}/memory.oom_control", 0)
        try:
            files.write(f"{directory}/memory.memsw.limit_in_bytes", limit)
        except OSError:  # Swap is not accounted.
            files.write(f"{directory}/memory.swappiness", 0)


class CgroupV2(Cgroup):
    version = 2
    JOIN = "cgroup.procs"
    FREEZE = ("cgroup.freeze", "0", "1")
    FROZEN = ("cgroup.events", "frozen 1")
    EVENTS = "memory.events"
    PEAK = "memory.peak"
    WEIGHT = ("cpu.weight", 100, 1, 10_000)
    MEMORY_RESERVED = "memory.low"
    ANONYMOUS, SHARED, CACHE = "anon", "shmem", "file"

    def cpu_time(self) -> float | None:
        counters = files.read_counters(f"{self.directories[0]}/cpu.stat", "usage_usec") if self.directories else {}
        return counters["usage_usec"] / 1e6 if "usage_usec" in counters else None

    def _limit_cpu(self, directory: str, quota: int, period: int) -> None:
        files.write(f"{directory}/cpu.max", f"{quota} {period}")

    def _limit_memory(self, directory: str, limit: int) -> None:
        files.write(f"{directory}/memory.max", limit)
        with suppress(FileNotFoundError):  # Before Linux 4.19. The launcher then kills the rest, as under v1.
            files.write(f"{directory}/memory.oom.group", 1)
        with suppress(FileNotFoundError):  # Swap is not accounted.
            files.write(f"{directory}/memory.swap.max", 0)


def cgroup(version: int | None, paths: dict[str, str]) -> Cgroup:
    """With no paths it confines nothing, and every method says so."""
    return CgroupV2(paths) if version == 2 else CgroupV1(paths)
