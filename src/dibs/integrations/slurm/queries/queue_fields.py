"""The columns that squeue can show."""

import math
import time
from collections.abc import Callable

from dibs.integrations.slurm.queries.batch_files import files_of
from dibs.integrations.slurm.queries.layout import NULL, Field, Fields, always
from dibs.integrations.slurm.queries.rows import Row
from dibs.integrations.slurm.queries.states import CODES
from dibs.integrations.slurm.units import format_moment, format_size, format_time

Seconds = Callable[[Row], float | None]

_SHOWS_ITS_REASON = ("PENDING", "FAILED", "TIMEOUT", "OUT_OF_MEMORY")


def end_of(row: Row) -> float | None:
    """When it ended, or when its time will be up."""
    if row.job["finished"] is not None:
        return float(row.job["finished"])
    if row.start is None or row.time_left is None:
        return None
    return max(row.start + row.job["time_limit"], time.time() + row.time_left - 1)


def _of_seconds(
    form: Callable[[float], str], if_none: str, *, may_be_cut: bool
) -> Callable[[str, str, Seconds], Field[Row]]:
    def field(names: str, head: str, seconds: Seconds) -> Field[Row]:
        return Field(
            names,
            head,
            lambda row: if_none if (found := seconds(row)) is None else form(found),
            lambda row: math.inf if (found := seconds(row)) is None else found,
            may_be_cut,
        )

    return field


_moment = _of_seconds(format_moment, "N/A", may_be_cut=True)
_duration = _of_seconds(format_time, "UNLIMITED", may_be_cut=False)


def _nodes_or_reason(row: Row) -> str:
    return f"({row.reason})" if row.state in _SHOWS_ITS_REASON else row.node_list


def _pending_time(row: Row) -> int:
    return int((time.time() if row.state == "PENDING" else row.start or 0) - row.job["submitted"])


FIELDS = Fields[Row](
    Field("i JobArrayID", "JOBID", lambda row: row.id, lambda row: row.place),
    Field("A JobID", "JOBID", lambda row: row.raw_id, lambda row: row.place),
    Field("F ArrayJobID", "ARRAY_JOB_ID", lambda row: row.number),
    Field("K ArrayTaskID", "ARRAY_TASK_ID", lambda row: row.task_text or "N/A", lambda row: row.place[1]),
    Field("j Name", "NAME", lambda row: row.job["name"]),
    Field("u UserName", "USER", lambda row: row.job["user"]),
    Field("U UserID", "UID", lambda row: row.owner.uid),
    Field("g GroupName", "GROUP", lambda row: row.owner.group),
    Field("G GroupID", "GROUP", lambda row: row.owner.gid),
    Field("P Partition", "PARTITION", lambda row: ",".join(row.partitions)),
    Field("t StateCompact", "ST", lambda row: CODES[row.state]),
    Field("T State", "STATE", lambda row: row.state),
    Field("r Reason", "REASON", lambda row: row.reason),
    Field("R ReasonList", "NODELIST(REASON)", _nodes_or_reason),
    Field("N NodeList", "NODELIST", lambda row: row.node_list),
    Field("B BatchHost", "EXEC_HOST", lambda row: row.nodes[0] if row.nodes else "n/a"),
    Field("D NumNodes", "NODES", lambda row: row.job["nodes"]),
    Field("C NumCPUs", "CPUS", lambda row: row.cpus),
    Field("c MinCpus", "MIN_CPUS", lambda row: row.cpus_per_node),
    Field("m MinMemory", "MIN_MEMORY", lambda row: format_size(row.memory_per_node), lambda row: row.memory_per_node),
    Field("b tres-per-node Gres", "TRES_PER_NODE", lambda row: f"gres:gpu:{n}" if (n := row.gpus_per_node) else "N/A"),
    Field("tres-alloc tres", "TRES_ALLOC", lambda row: row.tres),
    _duration("M TimeUsed", "TIME", lambda row: row.elapsed),
    _duration("l TimeLimit", "TIME_LIMIT", lambda row: row.time_limit),
    _duration("L TimeLeft", "TIME_LEFT", lambda row: row.time_left),
    _moment("V SubmitTime", "SUBMIT_TIME", lambda row: row.job["submitted"]),
    _moment("S StartTime", "START_TIME", lambda row: row.start),
    _moment("e EndTime", "END_TIME", end_of),
    Field("PendingTime", "PENDING_TIME", _pending_time),
    Field("E Dependency", "DEPENDENCY", lambda row: row.dependency or NULL),
    Field("Q PriorityLong", "PRIORITY", lambda row: row.priority),
    Field("p Priority", "PRIORITY", lambda row: f"{row.priority / 2**32:.14f}"),
    Field("q QOS", "QOS", lambda row: row.job["priority"]),
    Field("o Command", "COMMAND", lambda row: files_of(row).command or NULL),
    Field("StdOut", "STDOUT", lambda row: files_of(row).output or NULL),
    Field("StdErr", "STDERR", lambda row: files_of(row).errors or NULL),
    Field("Z WorkDir", "WORK_DIR", lambda row: row.job["directory"] or NULL),
    Field("exit_code", "EXIT_CODE", lambda row: row.exit[0] * 256 + row.exit[1]),
    Field("RestartCnt", "RESTART_COUNT", lambda row: row.restarts),
    # What Dibs does not have is shown as Slurm shows it for a job that did not ask for it.
    always("a Account", "ACCOUNT"),
    always("k Comment", "COMMENT"),
    always("f Feature", "FEATURES"),
    always("v Reservation", "RESERVATION"),
    always("w WCKey", "WCKEY"),
    always("W Licenses", "LICENSES"),
    always("Y SchedNodes", "SCHEDNODES"),
    always("n ReqNodes", "REQ_NODES", ""),
    always("x ExcNodes", "EXC_NODES", ""),
    always("d MinTmpDisk", "MIN_TMP_DISK", 0),
    always("y Nice", "NICE", 0),
    always("h OverSubscribe", "OVER_SUBSCRIBE", "OK"),
    always("z SCT", "S:C:T", "*:*:*"),
    always("NumTasks", "TASKS", "N/A"),
    always("cpus-per-task", "CPUS_PER_TASK", "N/A"),
    always("Cluster", "CLUSTER", "dibs"),
)
