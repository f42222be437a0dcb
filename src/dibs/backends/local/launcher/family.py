"""All the processes of one attempt, by its cgroup where it has one and by descent from its shim in any case."""

import math
import signal

from dibs.backends.local.launcher import files, processes
from dibs.backends.local.launcher.cgroups import Cgroup

REMEASURE_AFTER_GROWTH = 1.05
FREEZE_ROUNDS = 20  # A process that we may not signal could go on forking for ever.


class Family:
    def __init__(self, shim: int, cgroup: Cgroup) -> None:
        self.shim = shim
        self.cgroup = cgroup
        self.keeper: int | None = None  # Known once the command has started.
        self._last_seen: dict[int, int | None] = {}  # Start times by pid, to find them by if the shim is killed.
        self.memory_in_use: int | None = None  # At the last look. Between exact measures, it is an estimate.
        self._resident_when_measured = 0
        self._unshared_part = 1.0  # Of what was resident then.
        self._session_is_ours = True

    def adopt(self, shim_started: int, keeper: int, directory: str) -> None:
        """While nobody was watching, the session may have ended, and its number and the keeper's gone to others."""
        shim_lives = processes.start_time(self.shim) == shim_started
        keepers = processes.status(keeper) if processes.works_in(keeper, directory) else None
        self._session_is_ours = shim_lives or (keepers is not None and keepers.session == self.shim)

    def members(self) -> set[int]:
        """The job's own processes: neither the shim nor the log keeper."""
        descendants = processes.with_descendants(processes.children(self.shim) - {self.keeper})
        return descendants | self.cgroup.members()

    def orphans(self) -> set[int]:
        """What can still be found once the shim has been killed, and no longer gathers descendants."""
        roots = {pid for pid, started in self._last_seen.items() if started and processes.start_time(pid) == started}
        # The kernel does not reuse a pid while a session bears it, so if the shim's is in use our session is over.
        if self._session_is_ours and processes.status(self.shim) is None:
            roots |= processes.search(lambda found: found.session == self.shim)
        found = processes.with_descendants(roots)
        self._last_seen = {pid: processes.start_time(pid) for pid in found}
        return {pid for pid, started in self._last_seen.items() if started} | self.cgroup.members()

    def freeze(self) -> None:
        if self.cgroup.set_frozen(True):
            return
        stopped: set[int] = set()
        for _ in range(FREEZE_ROUNDS):  # Any of them may have forked since we looked.
            if not (fresh := self.members() - stopped):
                return
            processes.stop(fresh)
            stopped |= fresh

    def thaw(self) -> None:
        if not self.cgroup.set_frozen(False):
            processes.resume(self.members())

    def end(self, number: signal.Signals) -> None:
        """Frozen first, so that none can fork a child that the signal misses."""
        self.freeze()
        members = self.members()
        processes.send(members, number)
        if number == signal.SIGKILL:
            self.cgroup.kill()
        self.cgroup.set_frozen(False)
        processes.resume(members)
        processes.send([-self.shim], signal.SIGCONT)  # `kill -STOP 0` in a job stops the shim's group.

    def deliver(self, number: int, all_processes: bool, having: str | None) -> None:
        if having is not None:
            targets = [pid for pid in self.members() if f"\0{having}=" in "\0" + files.read(f"/proc/{pid}/environ")]
        elif all_processes:
            targets = list(self.members())
        else:  # The shim's other children are orphans, which started later.
            children = processes.children(self.shim) - {self.keeper}
            targets = sorted(children, key=lambda pid: (processes.start_time(pid) or math.inf, pid))[:1]
        processes.send(targets, signal.Signals(number))

    def cpu_time(self) -> float:
        """Seconds so far. Short of a cgroup's count, a process that has ended is counted by whoever waited for it."""
        if (counted := self.cgroup.cpu_time()) is not None:
            return counted
        ticks = processes.cpu_ticks(self.shim).waited_for
        # Parents first, so that a child that is reaped meanwhile is not counted twice.
        for generation in processes.generations(processes.children(self.shim) - {self.keeper}):
            ticks += sum(sum(processes.cpu_ticks(pid)) for pid in generation)
        return ticks / processes.TICKS_PER_SECOND

    def memory(self, limit: int) -> int:
        """Bytes in use, or 0 if the cheap measure shows neither growth nor danger."""
        if "memory" in self.cgroup.paths:
            self.memory_in_use = self.cgroup.memory_in_use()
            return self.memory_in_use
        members = self.members()
        self._last_seen = {pid: processes.start_time(pid) for pid in members}
        resident = sum(map(processes.resident_memory, members))
        if len(members) == 1:
            self.memory_in_use = resident
            return resident
        if resident <= self._resident_when_measured * REMEASURE_AFTER_GROWTH and not 0 < limit < resident:
            self.memory_in_use = round(resident * self._unshared_part)
            return 0
        self.memory_in_use = sum(map(processes.proportional_memory, members))
        self._resident_when_measured, self._unshared_part = resident, self.memory_in_use / resident
        return self.memory_in_use
