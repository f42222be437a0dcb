"""What Slurm would show as one job: a job, a task, the tasks of an array that wait alike, or all of a gang."""

import grp
import math
import pwd
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, cast

from dibs.client.calls import Json
from dibs.core.text.hostlists import hostlist
from dibs.integrations.slurm import ids
from dibs.integrations.slurm.queries.states import reason_of, state_of
from dibs.integrations.slurm.units import format_size

_OUT_OF_MEMORY = 125  # Slurm's own stand-in for a signal.
_NOBODY = 65534
_PRIORITIES = {"low": 1, "normal": 2, "high": 3}


class Owner(NamedTuple):
    uid: int
    gid: int
    group: str


class Row:
    def __init__(self, ranks: Sequence[Json], tasks: Sequence[int] | None = None, *, folded: bool = False) -> None:
        """`tasks` rise, and are None unless it is part of an array. Only a gang has several `ranks`."""
        self.ranks, self.tasks, self.folded = ranks, tasks, folded
        self.job = job = next((rank for rank in ranks if rank["state"] in ("running", "unknown")), ranks[0])
        self.number = int(job["id"].partition("_")[0])
        self.state = state_of(job)
        self.expected_start: float | None = None

    def only(self, tasks: Sequence[int], *, folded: bool) -> "Row":
        """Some of its tasks. Slurm shows no limit on how many of those run at once."""
        return Row([self.job | {"array_limit": None}] if folded else self.ranks, tasks, folded=folded)

    @property
    def place(self) -> tuple[int, int]:
        return self.number, self.tasks[0] if self.tasks else -1

    @property
    def dibs_ids(self) -> list[str]:
        return [f"{self.number}_{task}" for task in self.tasks] if self.tasks else [str(self.number)]

    @property
    def id(self) -> str:
        return f"{self.number}_[{self.task_text}]" if self.folded else self.dibs_ids[0]

    @property
    def raw_id(self) -> int:
        return self.number if self.folded else ids.numeric(self.id)

    @property
    def task_text(self) -> str | None:
        limit = self.folded and self.job["array_limit"]
        return ids.format_tasks(self.tasks) + (f"%{limit}" if limit else "") if self.tasks else None

    @property
    def reason(self) -> str:
        return reason_of(self.job)

    @property
    def owner(self) -> Owner:
        return _owner(self.job["user"])

    @property
    def priority(self) -> int:
        return 0 if self.reason == "JobHeldUser" else _PRIORITIES[self.job["priority"]]

    @property
    def partitions(self) -> list[str]:
        return [self.job["pool"]] if self.job["pool"] else self.job["pools"] or ["default"]

    @property
    def nodes(self) -> list[str]:
        return [rank["node"] for rank in self.ranks if rank["node"]]

    @property
    def node_list(self) -> str:
        return hostlist(self.nodes)

    @property
    def cpus_per_node(self) -> int:
        return math.ceil(float(self.job["resources"]["cpu"]))

    @property
    def cpus(self) -> int:
        return self.cpus_per_node * int(self.job["nodes"])

    @property
    def memory_per_node(self) -> int:
        return int(self.job["resources"]["memory"])

    @property
    def memory(self) -> int:
        return self.memory_per_node * int(self.job["nodes"])

    @property
    def gpus_per_node(self) -> int:
        return math.ceil(float(self.job["resources"]["gpu"]))

    @property
    def tres(self) -> str:
        """As squeue and scontrol have it."""
        gpus = f",gres/gpu={self.gpus_per_node * self.job['nodes']}" if self.gpus_per_node else ""
        return f"cpu={self.cpus},mem={format_size(self.memory)},node={self.job['nodes']},billing={self.cpus}{gpus}"

    @property
    def start(self) -> float | None:
        """Of its latest attempt; or, if it waits, when it should be. One that never ran started as it ended."""
        details = (self.job["reason"] or {}).get("details", {})
        if self.state == "PENDING":
            return self.expected_start or details.get("until")
        return float(self.job["attempt_started"] or self.job["finished"] or self.job["submitted"])

    @property
    def elapsed(self) -> int:
        return int(max(rank["run_time"] for rank in self.ranks))

    @property
    def time_limit(self) -> float | None:
        return cast(float | None, self.job["time_limit"])

    @property
    def time_left(self) -> float | None:
        return self.time_limit and max(0, self.time_limit - self.elapsed)

    @property
    def restarts(self) -> int:
        return int(self.job["attempts"]) - bool(self.nodes)

    @property
    def exit(self) -> tuple[int, int]:
        """Its status and the signal that ended it. As in a shell, a status of 128 + N is taken for signal N."""
        if self.state == "OUT_OF_MEMORY":
            return 0, _OUT_OF_MEMORY
        details = (self.job["reason"] or {}).get("details", {})  # Of a gang, these are from the rank that failed.
        status = 0 if self.job["finished"] is None else details.get("exit_code") or self.job["exit_code"] or 0
        return (0, status - 128) if 128 < status <= 192 else (status, 0)

    @property
    def dependency(self) -> str | None:
        kinds = {"": "afterok", "ended": "afterany", "failed": "afternotok"}
        unmet = self.job["reason"]["details"]["after"] if self.reason == "Dependency" else ()
        parts = (each.partition(":") for each in unmet)
        return ",".join(f"{kinds[outcome]}:{job}(unfulfilled)" for job, _, outcome in parts) or None


def rows_of(items: Iterable[Json]) -> list[Row]:
    """In the order of their ids. Where a task is there twice, since it finished meanwhile, the later item counts."""
    gangs: dict[str, dict[int, Json]] = {}
    single: dict[str, Json] = {}
    folded = []
    for item in items:
        if item["nodes"] > 1:
            gangs.setdefault(item["id"].partition("_")[0], {})[item["task"]] = item
        elif item["indexes"]:
            folded.append(item)
        else:
            single[item["id"]] = item
    rows = [Row([ranks[rank] for rank in sorted(ranks)]) for ranks in gangs.values()]
    rows += _single_rows(single.values())
    seen = {(row.number, task) for row in rows for task in row.tasks or ()}
    for item in folded:
        number = int(item["id"].partition("_")[0])
        tasks = [task for low, high in item["indexes"] for task in range(low, high + 1) if (number, task) not in seen]
        rows += [Row([item], tasks, folded=True)] if tasks else []
    return sorted(rows, key=lambda row: row.place)


def _single_rows(items: Iterable[Json]) -> Iterator[Row]:
    """Except that tasks which were cancelled together, before they ever ran, share one."""
    groups: dict[object, list[Json]] = {}
    for item in items:
        key = (item["id"].partition("_")[0], item["finished"]) if not item["attempts"] else item["id"]
        groups.setdefault(key, []).append(item)
    for first, *others in groups.values():
        tasks = None if first["task"] is None else sorted(each["task"] for each in (first, *others))
        yield Row([first], tasks, folded=bool(others))


@cache
def _owner(user: str) -> Owner:
    try:
        account = pwd.getpwnam(user)
        return Owner(account.pw_uid, account.pw_gid, grp.getgrgid(account.pw_gid).gr_name)
    except KeyError:  # A user of a shared server need not be known on this machine.
        return Owner(_NOBODY, _NOBODY, "nobody")
