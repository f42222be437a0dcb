"""The node and pod lists of Alibaba's cluster-trace-gpu-v2023."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dibs.core.events import Changes
from dibs.core.nodes.spec import Gpu, NodeSpec
from dibs.core.playback import Script
from dibs.core.reasons import listing
from dibs.core.text.units import LEAST_MEMORY, MIB, MOST_GPUS, WHOLE
from dibs.documents.fields import tidy_key
from dibs.simulator.entries import LARGEST_MACHINE, is_too_large
from dibs.simulator.scenario import Arrival
from dibs.simulator.traces.skips import Skip, Skips
from dibs.simulator.traces.source import Source
from dibs.simulator.workload import Workload

NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
TIME_COLUMNS = ("creation_time", "deletion_time", "scheduled_time")

Row = dict[str, str]


class Pod(NamedTuple):
    name: str
    cpu: int
    memory: int
    gpu: int  # Thousandths in all: a share of one device, or whole ones.
    gpu_model: str | None  # The models that will do, with | between them.

    @property
    def asked(self) -> Changes:
        return Changes(cpu=self.cpu, memory=self.memory, gpu=self.gpu, gpu_model=self.gpu_model)


def pods_in(source: Source) -> list[Pod]:
    """Every pod, in the file's order and whatever its times: the benchmark of packing draws on them all."""
    pods = []
    for line, row in _rows(source, POD_COLUMNS):
        try:
            pods.append(_pod(row))
        except Skip as skip:
            raise source.refusal(f"This pod has {skip}.", line) from None
    return pods


def nodes_in(source: Source) -> list[NodeSpec]:
    nodes: dict[str, NodeSpec] = {}
    gpus = 0
    for line, row in _rows(source, NODE_COLUMNS):
        try:
            node = _node(row)
        except Skip as skip:
            raise source.refusal(f"This node has {skip}.", line) from None
        if nodes.setdefault(node.name, node) is not node:
            raise source.refusal(f"Two nodes are called {node.name}. Rename one.", line)
        if is_too_large(len(nodes), gpus := gpus + len(node.gpus)):
            raise source.refusal(LARGEST_MACHINE, line)
    if not nodes:
        raise source.refusal("It lists no nodes.")
    return list(nodes.values())


def pods_workload(source: Source, nodes: list[NodeSpec]) -> Workload:
    """A pod arrives when it was created, and runs for as long as it did from being scheduled to being deleted."""
    skips, arrivals = Skips(source), []
    for line, row in _rows(source, POD_COLUMNS + TIME_COLUMNS):
        try:
            arrivals.append(_arrival(row))
            skips.keep()
        except Skip as skip:
            skips.add(skip, line)
    return skips.workload(
        nodes, arrivals, ["The list names no users, so the pods of each QoS class count as one user."]
    )


def _arrival(row: Row) -> Arrival:
    pod, created = _pod(row), _whole(row, "creation_time")
    if not row["scheduled_time"]:
        raise Skip("never scheduled, so no run time")
    runs_for = _whole(row, "deletion_time") - _whole(row, "scheduled_time")
    if runs_for < 0:
        raise Skip("deleted before it was scheduled")
    return Arrival(created, pod.name, row.get("qos") or "user", pod.asked, Script(runs_for))


def _pod(row: Row) -> Pod:
    """Kubernetes lets a pod ask for no CPU or memory; a job has the least that Dibs allows."""
    cpu, memory, devices, share = (_whole(row, column) for column in POD_COLUMNS[1:])
    if devices and not (0 < share <= WHOLE and (devices == 1 or share == WHOLE)):
        raise Skip("neither whole GPUs nor a share of one")
    models = row.get("gpu_spec") if devices else None
    return Pod(row["name"] or "pod", max(cpu, 1), max(memory * MIB, LEAST_MEMORY), devices * share, models or None)


def _node(row: Row) -> NodeSpec:
    cpu, memory, devices = (_whole(row, column) for column in NODE_COLUMNS[1:])
    if not (row["sn"] and cpu and memory):
        raise Skip("no name, no CPU or no memory")
    if devices > MOST_GPUS:
        raise Skip(f"more than {MOST_GPUS} GPUs")
    gpus = tuple(Gpu(index, row.get("model") or None) for index in range(devices))
    return NodeSpec(row["sn"], cpu, memory * MIB, gpus)


def _whole(row: Row, column: str) -> int:
    """pandas writes 12.0 in a column that has gaps, and R writes 1e+05. But 12.000 may well be twelve thousand."""
    if not re.fullmatch(r"[0-9]{1,15}(\.0)?|[0-9](\.[0-9]{1,15})?[eE]\+?(0?[0-9]|1[0-4])", row[column]):
        raise Skip(f"a {column} that is not a plain whole number")
    return round(float(row[column]))


def heads_in(line: str) -> list[str]:
    return [tidy_key(head) for head in re.findall(r"\w+(?: \w+)*", line)]


def _rows(source: Source, needed: Sequence[str]) -> Iterator[tuple[int, Row]]:
    """Under the first line that names a column of ours, which also shows what is between the cells."""
    lines = source.lines()
    number, header = next((each for each in lines if "cpu_milli" in heads_in(each[1])), (0, ""))
    delimiter = max(",;\t", key=header.count)

    def cells(line: str) -> list[str]:
        return [cell.strip() for cell in next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter), [])]

    heads = list(map(tidy_key, cells(header)))
    if missing := [column for column in needed if column not in heads]:
        raise source.refusal(f"It has no column called {listing(missing, word='or')}.", number)
    for number, line in lines:
        row = ["" if cell.lower() == "nan" else cell for cell in cells(line)]
        if any(row) and line != header and row[0].lower() != "total":
            yield number, dict.fromkeys(heads, "") | dict(zip(heads, row, strict=False))
