"""Processes as /proc shows them."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from dibs.backends.local.launcher import files

KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")
TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
STOP_PAUSES = [0.0005 * 2**n for n in range(9)]  # A quarter of a second: one that we may not signal never stops.


class Status(NamedTuple):
    parent: int
    session: int
    started: int  # In clock ticks since boot. With the pid, it names one process for good.


class CpuTicks(NamedTuple):
    own: int
    waited_for: int  # Of the children that it has reaped.


def _stat(pid: int) -> list[str]:
    """The fields after its name, which may itself hold spaces and brackets."""
    return files.read(f"/proc/{pid}/stat").rpartition(")")[2].split()


def status(pid: int) -> Status | None:
    """None once it has ended, reaped or not."""
    fields = _stat(pid)
    # A process whose first thread has ended looks like a zombie while its other threads run on.
    if not fields or (fields[0] in "ZX" and int(fields[17]) <= 1):
        return None
    return Status(int(fields[1]), int(fields[3]), int(fields[19]))


def start_time(pid: int) -> int | None:
    found = status(pid)
    return found.started if found else None


def works_in(pid: int, directory: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(f"/proc/{pid}/cwd", directory)
    return False


def own_start_time() -> bytes:
    """For a fresh fork that is about to exec, where `start_time` would cost a hundred page faults."""
    return os.read(os.open("/proc/self/stat", os.O_RDONLY), 1024).rpartition(b")")[2].split(b" ", 21)[20]


def search(wanted: Callable[[Status], bool]) -> set[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    return {pid for pid in pids if (found := status(pid)) and wanted(found)}


def children(pid: int) -> set[int]:
    if not KERNEL_LISTS_CHILDREN:
        return search(lambda found: found.parent == pid)
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return set()
    return {int(child) for thread in threads for child in files.read(f"/proc/{pid}/task/{thread}/children").split()}


def generations(roots: Iterable[int]) -> Iterator[set[int]]:
    found: set[int] = set()
    generation = set(roots)
    while generation:
        yield generation
        found |= generation
        generation = {child for pid in generation for child in children(pid)} - found


def with_descendants(roots: Iterable[int]) -> set[int]:
    return {pid for generation in generations(roots) for pid in generation}


def cpu_ticks(pid: int) -> CpuTicks:
    if not (fields := _stat(pid)):
        return CpuTicks(0, 0)
    return CpuTicks(int(fields[11]) + int(fields[12]), int(fields[13]) + int(fields[14]))


def send(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def stop(pids: set[int]) -> None:
    """Parents first: a shell that saw its program stop would take the terminal back, as after Ctrl-Z."""
    above: set[int] = set()
    for layer in _parents_first(pids):
        for pause in STOP_PAUSES:
            if not (above := {pid for pid in above if _stat(pid)[:1] in (["R"], ["S"])}):
                break
            time.sleep(pause)
        send(above := layer, signal.SIGSTOP)


def resume(pids: set[int]) -> None:
    """Children first, for the same reason."""
    for layer in reversed(_parents_first(pids)):
        send(layer, signal.SIGCONT)


def _parents_first(pids: set[int]) -> list[set[int]]:
    parent_of = {pid: found.parent for pid in pids if (found := status(pid))}
    roots = {pid for pid, parent in parent_of.items() if parent not in parent_of}
    layers = [generation & pids for generation in generations(roots)]
    return [*layers, missed] if (missed := pids.difference(*layers)) else layers


def resident_memory(pid: int) -> int:
    """Bytes that are not page cache. Cheap, but pages that processes share count in full for each."""
    return 1024 * sum(files.read_counters(f"/proc/{pid}/status", "RssAnon", "RssShmem").values())


def proportional_memory(pid: int) -> int:
    """The same with shared pages split between their users, at the cost of a walk over every page."""
    counters = files.read_counters(f"/proc/{pid}/smaps_rollup", "Pss_Anon", "Pss_Shmem", "Pss")
    if "Pss_Anon" in counters:
        return 1024 * (counters["Pss_Anon"] + counters["Pss_Shmem"])
    return 1024 * counters.get("Pss", 0) or resident_memory(pid)
