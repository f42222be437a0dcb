"""The columns that sinfo can show. Each line is about some nodes, in one pool or several."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dibs.client.calls import Json
from dibs.core.text.hostlists import hostlist
from dibs.core.text.units import MIB
from dibs.integrations.slurm.queries.layout import Field, Fields, always
from dibs.integrations.slurm.units import format_moment, format_time

SHORT_STATES = {
    "idle": "idle",
    "mixed": "mix",
    "allocated": "alloc",
    "draining": "drng",
    "drained": "drain",
    "down*": "down*",
}
_OUT_OF_USE = {"draining": "draining", "drained": "drained", "closed": "drained", "unreachable": "down*"}


class Partition(NamedTuple):
    name: str
    is_default: bool = False
    most_time: float | None = None
    default_time: float | None = None


class Member(NamedTuple):
    """A pool that has no nodes has one of these all the same."""

    partition: Partition
    node: Json | None


class Group(NamedTuple):
    members: Sequence[Member]

    @property
    def partition(self) -> Partition:
        return self.members[0].partition

    @property
    def nodes(self) -> list[Json]:
        return list({node["name"]: node for _, node in self.members if node}.values())


def state_of(node: Json) -> str:
    if node["state"] in _OUT_OF_USE:
        return _OUT_OF_USE[node["state"]]
    return "idle" if not node["jobs"] else "mixed" if node["free"]["cpu"] else "allocated"


def _cpus(node: Json) -> int:
    return math.ceil(float(node["capacity"]["cpu"]))


def _cpu_states(group: Group) -> str:
    used = [min(_cpus(node), math.ceil(node["used"]["cpu"])) for node in group.nodes]
    idle = sum(int(node["free"]["cpu"]) for node in group.nodes if node["state"] == "ready")
    total = sum(map(_cpus, group.nodes))
    return f"{sum(used)}/{idle}/{total - sum(used) - idle}/{total}"


def _node_states(group: Group) -> list[int]:
    """Allocated, idle, other and total."""
    found = list(map(state_of, group.nodes))
    busy, idle = sum(map(found.count, ("mixed", "allocated", "draining"))), found.count("idle")
    return [busy, idle, len(found) - busy - idle, len(found)]


def _gres(gpus: Sequence[Json], count: Callable[[Json], bool] = lambda _: True) -> str:
    models = [f":{'_'.join(gpu['model'].lower().split())}" if gpu["model"] else "" for gpu in gpus]
    counted = [model for model, gpu in zip(models, gpus, strict=True) if count(gpu)]
    return ",".join(f"gpu{model}:{counted.count(model)}" for model in dict.fromkeys(models)) or "(null)"


def _reason(node: Json) -> str:
    return str(node["note"] or (node["drain"] and (node["drain"]["note"] or "drained")) or "none")


def _since(node: Json) -> str:
    return format_moment(node["drain"]["since"]) if node["drain"] else "Unknown"


def _of_the_pool(names: str, head: str, value: Callable[[Partition], object]) -> Field[Group]:
    return Field(names, head, lambda group: value(group.partition))


def _of_a_node(names: str, head: str, value: Callable[[Json], object], otherwise: object = "n/a") -> Field[Group]:
    return Field(names, head, lambda group: value(group.nodes[0]) if group.nodes else otherwise)


def _least(names: str, head: str, value: Callable[[Json], int]) -> Field[Group]:
    def text(group: Group) -> str:
        return f"{least(group)}{'+' if len(set(map(value, group.nodes))) > 1 else ''}"

    def least(group: Group) -> int:
        return min(map(value, group.nodes), default=0)

    return Field(names, head, text, least)


# Nodes share a line only if they agree on those of these that are shown.
DIVIDING: list[Field[Group]] = [
    _of_the_pool("P Partition", "PARTITION", lambda pool: pool.name + "*" * pool.is_default),
    _of_the_pool("R PartitionName", "PARTITION", lambda pool: pool.name),
    _of_the_pool("l Time", "TIMELIMIT", lambda pool: format_time(pool.most_time) if pool.most_time else "infinite"),
    _of_the_pool("L DefaultTime", "DEFAULTTIME", lambda pool: format_time(t) if (t := pool.default_time) else "n/a"),
    _of_a_node("t StateCompact", "STATE", lambda node: SHORT_STATES[state_of(node)]),
    _of_a_node("T StateLong", "STATE", state_of),
    _of_a_node("n NodeHost", "HOSTNAMES", lambda node: node["name"]),
    _of_a_node("o NodeAddr", "NODE_ADDR", lambda node: node["name"]),
    _of_a_node("G Gres", "GRES", lambda node: _gres(node["gpus"]), "(null)"),
    _of_a_node("GresUsed", "GRES_USED", lambda node: _gres(node["gpus"], lambda gpu: gpu["used"] > 0), "(null)"),
    _of_a_node("AllocMem", "ALLOCMEM", lambda node: node["used"]["memory"] // MIB, 0),
    _of_a_node("E Reason", "REASON", _reason, "none"),
    _of_a_node("u User", "USER", lambda node: node["drain"]["by"] if node["drain"] else "Unknown", "Unknown"),
    _of_a_node("H TimeStamp", "TIMESTAMP", _since, "Unknown"),
]
# And on these, when that is asked for.
SIZES = [
    _least("c CPUs", "CPUS", _cpus),
    _least("m Memory", "MEMORY", lambda node: int(node["capacity"]["memory"] // MIB)),
]
_ALWAYS = {
    ("a Available", "AVAIL"): "up",
    ("s Size", "JOB_SIZE"): "1-infinite",
    ("r Root", "ROOT"): "no",
    ("h OverSubscribe", "OVERSUBSCRIBE"): "NO",
    ("g Groups", "GROUPS"): "all",
    ("d Disk", "TMP_DISK"): "0",
    ("w Weight", "WEIGHT"): "1",
    ("Y Cores", "CORES"): "1",
    ("Z Threads", "THREADS"): "1",
    ("f Features", "AVAIL_FEATURES"): "(null)",
    ("b features_act", "ACTIVE_FEATURES"): "(null)",
    ("e FreeMem", "FREE_MEM"): "N/A",
    ("O CPUsLoad", "CPU_LOAD"): "N/A",
    ("V Cluster", "CLUSTER"): "N/A",
}
FIELDS = Fields[Group](
    *DIVIDING,
    *SIZES,
    _least("X Sockets", "SOCKETS", _cpus),
    _of_a_node("z SocketCoreThread", "S:C:T", lambda node: f"{_cpus(node)}:1:1"),
    Field("D Nodes", "NODES", lambda group: len(group.nodes)),
    Field("N NodeList", "NODELIST", lambda group: hostlist(node["name"] for node in group.nodes)),
    Field("C CPUsState", "CPUS(A/I/O/T)", _cpu_states),
    Field("A NodeAI", "NODES(A/I)", lambda group: "{}/{}".format(*_node_states(group))),
    Field("F NodeAIOT", "NODES(A/I/O/T)", lambda group: "{}/{}/{}/{}".format(*_node_states(group))),
    *(always(names, head, value) for (names, head), value in _ALWAYS.items()),
)
