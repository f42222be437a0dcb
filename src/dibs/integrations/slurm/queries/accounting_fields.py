"""The columns that sacct can show."""

from collections.abc import Callable
from typing import NamedTuple

from dibs.core.text.units import KIB, MINUTE
from dibs.integrations.slurm.queries.rows import Row
from dibs.integrations.slurm.units import PREFIXES, format_full_time, format_moment, format_size

_STOPPED = ("CANCELLED", "TIMEOUT", "NODE_FAIL")


class Line(NamedTuple):
    """Of a job; or of its step `batch`, which is where Slurm has what was measured. Dibs knows of no other steps."""

    row: Row
    is_step: bool
    unit: str | None  # One of K, M, G, T and P for every size; or "" for sizes as Slurm stores them.

    @property
    def state(self) -> str:
        if self.is_step and self.row.state != "OUT_OF_MEMORY" and (self.row.exit[1] or self.row.state in _STOPPED):
            return "CANCELLED"
        return "RUNNING" if self.row.state == "COMPLETING" else self.row.state

    @property
    def exit_code(self) -> str:
        return "0:0" if self.row.state in _STOPPED and not self.is_step else "{}:{}".format(*self.row.exit)

    @property
    def nodes(self) -> int:
        return 1 if self.is_step else int(self.row.job["nodes"])

    @property
    def cpus(self) -> int:
        return self.row.cpus_per_node * self.nodes

    @property
    def memory(self) -> str:
        return self._size(self.row.memory_per_node * self.nodes, "M")

    @property
    def tres(self) -> str:
        billing, gpus = "" if self.is_step else f"billing={self.cpus},", self.row.gpus_per_node * self.nodes
        return f"{billing}cpu={self.cpus},{f'gres/gpu={gpus},' if gpus else ''}mem={self.memory},node={self.nodes}"

    @property
    def peak_memory(self) -> str:
        peaks = [rank["peak_memory"] for rank in self.row.ranks if rank["peak_memory"] is not None]
        if not (self.is_step and peaks):
            return ""
        return str(max(peaks)) if self.unit == "" else self._size(max(peaks), "K")

    @property
    def total_cpu(self) -> str:
        seconds = sum(rank["cpu_time"] or 0 for rank in self.row.ranks)
        full, thousandths = format_full_time(seconds), int(seconds % 1 * 1000)
        return f"{full[3:]}.{thousandths:03}" if seconds and full.startswith("00:") else full

    def _size(self, size: int, stored_in: str) -> str:
        if self.unit is None:
            return format_size(size, stored_in)
        unit = self.unit or stored_in
        amount = size / KIB ** (PREFIXES.index(unit) + 1)
        return f"{amount:.{2 if amount % 1 else 0}f}{unit}"


class Field(NamedTuple):
    name: str
    width: int  # Negative for one that is aligned to the left.
    value: Callable[[Line], object]


def _of_the_job(value: Callable[[Row], object]) -> Callable[[Line], object]:
    return lambda line: "" if line.is_step else value(line.row)


def start_of(row: Row) -> float | None:
    return None if row.state == "PENDING" else row.start


def _submitted(line: Line) -> str:
    return format_moment(line.row.start if line.is_step else line.row.job["submitted"])


def _eligible(line: Line) -> str:
    return "Unknown" if line.row.reason in ("JobHeldUser", "Dependency", "BeginTime") else _submitted(line)


def _limit(form: Callable[[float], object]) -> Callable[[Line], object]:
    return _of_the_job(lambda row: "UNLIMITED" if row.time_limit is None else form(row.time_limit))


def _waited(row: Row) -> str:
    return format_full_time((start_of(row) or row.job["submitted"]) - row.job["submitted"])


def _with_step(text: object, line: Line) -> str:
    return f"{text}.batch" if line.is_step else str(text)


# Dibs does not measure or keep these, so they are empty.
_EMPTY = {
    10: "Account AveCPU AveCPUFreq AvePages AveRSS AveVMSize MaxRSSNode MaxRSSTask MaxVMSize MinCPU SystemCPU UserCPU "
    "MinCPUNode MinCPUTask Suspended WCKey",
    8: "MaxPages NTasks",
    12: "MaxDiskRead MaxDiskWrite",
    14: "AveDiskRead AveDiskWrite Comment ConsumedEnergy",
    20: "Constraints Reservation SubmitLine",
}
# An abbreviation stands for the first that begins so.
FIELDS = [
    Field("JobID", -12, lambda line: _with_step(line.row.id, line)),
    Field("JobIDRaw", -12, lambda line: _with_step(line.row.raw_id, line)),
    Field("JobName", 10, lambda line: "batch" if line.is_step else line.row.job["name"]),
    Field("User", 9, _of_the_job(lambda row: row.job["user"])),
    Field("UID", 6, _of_the_job(lambda row: row.owner.uid)),
    Field("Group", 9, _of_the_job(lambda row: row.owner.group)),
    Field("GID", 6, _of_the_job(lambda row: row.owner.gid)),
    Field("Cluster", 10, lambda _: "dibs"),
    Field("Partition", 10, _of_the_job(lambda row: ",".join(row.partitions))),
    Field("QOS", 10, _of_the_job(lambda row: row.job["priority"])),
    Field("Priority", 10, _of_the_job(lambda row: row.priority)),
    Field("Start", 19, lambda line: format_moment(start_of(line.row))),
    Field("State", 10, lambda line: line.state),
    Field("Reason", 22, _of_the_job(lambda row: row.reason if row.state == "PENDING" else "None")),
    Field("ExitCode", 8, lambda line: line.exit_code),
    Field("DerivedExitCode", 15, _of_the_job(lambda _: "0:0")),
    Field("Submit", 19, _submitted),
    Field("End", 19, lambda line: format_moment(line.row.job["finished"])),
    Field("Elapsed", 10, lambda line: format_full_time(line.row.elapsed)),
    Field("ElapsedRaw", 10, lambda line: line.row.elapsed),
    Field("Eligible", 19, _eligible),
    Field("Reserved", 10, _of_the_job(_waited)),
    Field("Timelimit", 10, _limit(format_full_time)),
    Field("TimelimitRaw", 10, _limit(lambda seconds: -int(-seconds // MINUTE))),
    Field("CPUTime", 10, lambda line: format_full_time(line.row.elapsed * line.cpus)),
    Field("CPUTimeRAW", 10, lambda line: line.row.elapsed * line.cpus),
    Field("TotalCPU", 10, lambda line: line.total_cpu),
    Field("MaxRSS", 10, lambda line: line.peak_memory),
    Field("AllocCPUS", 10, lambda line: line.cpus),
    Field("AllocNodes", 10, lambda line: line.nodes if line.row.nodes else 0),
    Field("AllocTRES", 10, lambda line: line.tres if line.row.nodes else ""),
    Field("NCPUS", 10, lambda line: line.cpus),
    Field("NNodes", 8, lambda line: line.nodes),
    Field("NodeList", 15, lambda line: (line.row.nodes[0] if line.is_step else line.row.node_list) or "None assigned"),
    Field("ReqCPUS", 8, lambda line: line.cpus),
    Field("ReqMem", 10, lambda line: "" if line.is_step else line.memory),
    Field("ReqNodes", 8, lambda line: line.nodes),
    Field("ReqTRES", 10, lambda line: "" if line.is_step else line.tres),
    Field("WorkDir", 20, _of_the_job(lambda row: row.job["directory"] or "")),
    *(Field(name, width, lambda _: "") for width, names in _EMPTY.items() for name in names.split()),
]
