"""One claimed attempt: keeps its processes in the state that was ordered, and tells how it ended."""

import json
import re
import resource
import signal
from typing import NamedTuple

from dibs.backends.local.launcher import files, processes
from dibs.backends.local.launcher.cgroups import Cgroup, cgroup
from dibs.backends.local.launcher.family import Family
from dibs.backends.local.launcher.messages import Outcome, Use
from dibs.backends.local.launcher.spool import BOOT_ID, Record, uptime

PATROL = 0.5  # Seconds between looks at an attempt that is just running.
SOON = 0.01  # And at one that is between states.
DRAIN = 2.0  # How long the log is kept open for a process outside the job that was handed its output.
UPTIME_STEP = 0.01  # /proc/uptime rounds down to this.
NOTE_PEAK_AFTER_GROWTH = 1.05

REBOOTED = "the machine was restarted while it ran"
SHIM_KILLED = "the shell that watched over it was killed"


class Result(NamedTuple):
    outcome: Outcome
    boot: str
    ended: float  # Uptime.

    @property
    def ago(self) -> float:
        """For an earlier boot, all we know is that it ended before this one began."""
        return max(0.0, uptime() - self.ended) if self.boot == BOOT_ID else uptime()


def recorded_cgroup(facts: dict[str, str]) -> Cgroup:
    return cgroup(*json.loads(facts.get("cgroups", "[null, {}]")))


def recorded_outcome(facts: dict[str, str], problem: str) -> Outcome:
    """`problem` is for when there is no exit status."""
    keys = [*facts, "exited"]
    times = re.findall(r"(\d+)m([\d.]+)s", facts.get("times", ""))
    return {
        "exit_code": int(facts["exited"]) if "exited" in facts else None,
        "interrupted": "stopping" in keys[: keys.index("exited")],
        "out_of_memory": "oom" in facts,
        "below_limit": "below" in facts,
        "problem": None if "exited" in facts else problem,
        "cpu_time": sum(60 * int(minutes) + float(seconds) for minutes, seconds in times) if times else None,
        "peak_memory": int(facts.get("peak", 0)) or None,
    }


class Attempt:
    def __init__(self, record: Record, family: Family, memory_limit: int) -> None:
        self.record = record
        self.family = family
        self.memory_limit = memory_limit
        self.due = uptime() + PATROL  # When `tend` should next be called.
        self.adopted_start: int | None = None  # The shim's start time, if it is not our child and has to be polled.
        self.signals: list[tuple[int, bool, str | None]] = []  # They wait here until the command has started.
        self._shim_gone = False
        self._usage: resource.struct_rusage | None = None
        self._result: Result | None = None
        self._frozen: bool | None = False  # None: we cannot tell what an earlier launcher did.
        self._wants_frozen = False
        self._grace: float | None = None  # Set by an order to stop.
        self._kill_at: float | None = None  # Set once that order has reached the processes.
        self._drained_at: float | None = None
        self._peak = self._noted_peak = 0

    @classmethod
    def adopt(cls, record: Record, facts: dict[str, str]) -> "Attempt":
        _, pid, started = facts["claimed"].split()
        attempt = cls(record, Family(int(pid), recorded_cgroup(facts)), int(facts.get("limit", 0)))
        attempt.adopted_start = int(started)
        attempt.family.adopt(int(started), int(facts.get("started", 0)), record.directory)
        attempt._frozen = None
        attempt._kill_at = float(facts["stopping"]) if "stopping" in facts else None
        attempt._peak = attempt._noted_peak = int(facts.get("peak", 0))
        return attempt

    def want_frozen(self, frozen: bool) -> None:
        self._wants_frozen = frozen

    def want_stopped(self, grace: float) -> None:
        self._grace = grace
        if self._kill_at is not None:
            self._kill_at = min(self._kill_at, uptime() + grace)

    def has_started(self) -> bool:
        """Until it has, its family cannot tell the command from the log keeper."""
        if self.family.keeper is None and (keeper := self.record.read().get("started")):
            self.family.keeper = int(keeper)
        return self.family.keeper is not None

    def use(self, *, with_pids: bool) -> Use | None:
        """Its memory is as the last patrol found it, so there is none until the first."""
        family = self.family
        if family.memory_in_use is None or self._shim_gone:
            return None
        pids = list(family.members()) if with_pids else []
        return Use(family.cpu_time(), family.memory_in_use, max(self._peak, family.memory_in_use), pids)

    def reaped(self, usage: resource.struct_rusage) -> None:
        self._shim_gone, self._usage = True, usage

    def tend(self) -> Result | None:
        """The result, once nothing of the attempt is left."""
        if self.adopted_start is not None and processes.start_time(self.family.shim) != self.adopted_start:
            self._shim_gone = True
        facts = self.record.read()
        if self._shim_gone:
            self.due = uptime() + SOON
            return self._clear_up(facts)
        self.due = uptime() + self._steer(facts)
        return None

    def _steer(self, facts: dict[str, str]) -> float:
        """Seconds until the next look."""
        if "started" not in facts:
            return SOON
        self.family.keeper = int(facts["started"])
        self._watch_memory(facts)
        while self.signals and "exited" not in facts:
            self.family.deliver(*self.signals.pop(0))
        if "exited" in facts:
            self._see_out()
        elif self._kill_at is None and self._grace is not None:
            self._kill_at = uptime() + self._grace
            self.record.note("stopping", self._kill_at)
            self.family.end(signal.SIGTERM)
            self._frozen = False
        self._set_frozen(self._wants_frozen and self._kill_at is None and "exited" not in facts)
        if self._kill_at is None:
            return PATROL
        if (left := self._kill_at - uptime()) <= 0:
            self.family.end(signal.SIGKILL)
        return min(PATROL, max(SOON, abs(left)))  # Soon after the kill, and less often if something will not die.

    def _set_frozen(self, frozen: bool) -> None:
        if frozen != self._frozen:
            self._frozen = frozen
            if frozen:
                self.family.freeze()
            else:
                self.family.thaw()

    def _watch_memory(self, facts: dict[str, str]) -> None:
        in_use = self.family.memory(self.memory_limit)
        self._peak = max(self._peak, in_use)
        if self._peak > self._noted_peak * NOTE_PEAK_AFTER_GROWTH:
            self._noted_peak = self._peak
            self.record.note("peak", self._peak)
        is_over = "memory" not in self.family.cgroup.paths and 0 < self.memory_limit < in_use
        was_killed = "oom" in facts or self.family.cgroup.ran_out_of_memory()
        if (is_over or was_killed) and "oom" not in facts:
            self.record.note("oom")
        if "spares" not in facts and (is_over or was_killed):
            self.family.end(signal.SIGKILL)  # Where the kernel has killed one process, the rest go too.
        elif is_over:
            processes.send(sorted(self.family.members(), key=processes.resident_memory)[-1:], signal.SIGKILL)

    def _see_out(self) -> None:
        """The command has ended but the shim is still here, which it normally is only for a moment."""
        if self._kill_at is None:
            self.family.end(signal.SIGKILL)
        if self._drained_at is None or self.family.members():
            self._drained_at = uptime() + DRAIN
        elif uptime() >= self._drained_at:
            processes.send(processes.with_descendants(processes.children(self.family.shim)), signal.SIGKILL)

    def _clear_up(self, facts: dict[str, str]) -> Result | None:
        group = self.family.cgroup
        shim_saw_to_it = "ended" in facts and processes.KERNEL_LISTS_CHILDREN
        if not shim_saw_to_it and (orphans := self.family.orphans()):
            processes.send(orphans, signal.SIGKILL)
            group.set_frozen(False)
            return None
        if self._result is None:
            ended = float(facts["ended"]) + UPTIME_STEP if "ended" in facts else uptime()
            self._result = Result(self._outcome(facts), BOOT_ID, ended)
            self.record.note("result", json.dumps(self._result))
        return self._result if dismantle(group) else None

    def _outcome(self, facts: dict[str, str]) -> Outcome:
        outcome = recorded_outcome(facts, SHIM_KILLED)
        outcome["out_of_memory"] |= self.family.cgroup.ran_out_of_memory()
        if "spares" in facts and outcome["exit_code"] != 128 + signal.SIGKILL:
            outcome["out_of_memory"] = False  # It outlived that, and ended for another cause.
        if self._usage is not None and "ended" in facts:
            outcome["cpu_time"] = round(self._usage.ru_utime + self._usage.ru_stime, 6)
            # The shim began as a copy of the launcher, so a mark no higher than ours says nothing of the job.
            if self._usage.ru_maxrss > _own_high_water():
                self._peak = max(self._peak, self._usage.ru_maxrss * 1024)
        outcome["peak_memory"] = self._peak or self.family.cgroup.peak_less_cache() or None
        return outcome


def _own_high_water() -> int:
    """In KiB. Our own `ru_maxrss` would not do: it remembers the server that we were forked from."""
    return files.read_counters("/proc/self/status", "VmHWM")["VmHWM"]


def dismantle(group: Cgroup) -> bool:
    """Whether the cgroup is gone. If not, whatever was in it has been killed, so try again."""
    if group.remove():
        return True
    processes.send(group.members(), signal.SIGKILL)
    group.kill()
    group.set_frozen(False)
    return False
