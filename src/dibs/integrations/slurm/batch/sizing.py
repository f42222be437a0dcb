"""From Slurm's tasks, and its amounts for each task, CPU or GPU, to what Dibs reserves on each node."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dibs.core.reasons import listing
from dibs.integrations.slurm.batch.flags import Given, parse_count
from dibs.integrations.slurm.options import invalid
from dibs.integrations.slurm.units import parse_size


class Shape(NamedTuple):
    """`tasks` has a count for each node. `cpus` and `gpus` are those of one node, as all nodes get the same."""

    tasks: list[int]
    cpus: int
    gpus: int
    gpus_per_task: int


class Gpus(NamedTuple):
    number: int
    model: str | None = None


class GpusAsked(NamedTuple):
    in_all: int
    per_node: int
    per_task: int
    model: str | None

    def on_a_node(self, tasks: Sequence[int]) -> int:
        return max(math.ceil(self.in_all / len(tasks)), self.per_node, self.per_task * max(tasks))


def shape_of(given: Given, most_cpus: int | None = None) -> Shape:
    """With `most_cpus`, tasks that need more than that are spread over several nodes."""
    asked, per_task = gpus_asked(given), given.read("cpus-per-task", parse_count) or 1
    nodes, per_node = given.read("nodes", parse_nodes), given.read("ntasks-per-node", parse_count)
    count = given.read("ntasks", parse_count)
    if count is None and per_node is None and asked.per_task:
        count = asked.in_all // asked.per_task
    if nodes is None and asked.per_node:
        nodes = math.ceil(asked.in_all / asked.per_node)
    count = count or (nodes or 1) * (per_node or 1)
    nodes = nodes or math.ceil(count / (per_node or (most_cpus or 0) // per_task or count))
    tasks = spread(count, nodes)
    if per_node and max(tasks) > per_node:
        raise invalid(f"--ntasks={count} is more than --nodes={nodes} with --ntasks-per-node={per_node} can hold.")
    gpus = asked.on_a_node(tasks)
    for_gpus = gpus * (given.read("cpus-per-gpu", parse_count) or 0)
    cpus = max(max(tasks) * per_task, for_gpus, given.read("mincpus", parse_count) or 0)
    return Shape(tasks, cpus, gpus, asked.per_task)


def spread(tasks: int, nodes: int) -> list[int]:
    """Evenly, and over no more nodes than there are tasks."""
    return [tasks // nodes + (node < tasks % nodes) for node in range(min(nodes, tasks))]


def memory_of(given: Given, shape: Shape) -> int | None:
    """Bytes on each node, if it says. 0 is all that there is."""
    if (per_gpu := given.read("mem-per-gpu", parse_size)) is not None:
        if not shape.gpus:
            raise invalid("--mem-per-gpu needs GPUs. Ask for some with --gpus, or use --mem.")
        return per_gpu * shape.gpus
    if (per_cpu := given.read("mem-per-cpu", parse_size)) is not None:
        return per_cpu * shape.cpus
    return given.read("mem", parse_size)


def share_of_memory(cpus: int, capacities: Sequence[Mapping[str, Any]]) -> int:
    """What comes with so many CPUs on the node that has least for each, so that it keeps the job off none."""
    return min((int(each["memory"] * cpus / each["cpu"]) for each in capacities if each["cpu"]), default=0)


def gpus_asked(given: Given) -> GpusAsked:
    names = ("gpus", "gpus-per-node", "gpus-per-task")
    in_all, per_node, per_task = (given.read(name, _parse_gpus) or Gpus(0) for name in names)
    gres = given.read("gres", _parse_gres) or Gpus(0)
    models = sorted({each.model.lower() for each in (in_all, per_node, per_task, gres) if each.model})
    if len(models) > 1:
        raise invalid(f"It asks for GPUs of the models {listing(models)}, and a job's are all of one.")
    return GpusAsked(in_all.number, max(per_node.number, gres.number), per_task.number, next(iter(models), None))


def parse_nodes(text: str) -> int:
    least, dash, most = text.partition("-")
    if dash and parse_count(most) < parse_count(least):
        raise ValueError(f"{text!r} runs backwards.")
    return parse_count(least)


def _parse_gpus(text: str) -> Gpus:
    if not (match := re.fullmatch(r"(?:([^:,]+):)?([0-9]{1,6})", text.strip())):
        raise ValueError(f"{text!r} is not a number of GPUs. Write it like 2 or a100:2.")
    return Gpus(int(match[2]), match[1])


def _parse_gres(text: str) -> Gpus:
    if (plain := text.strip().lower()) == "none":
        return Gpus(0)
    if not (match := re.fullmatch(r"(?:gres[:/])?gpu(?::(?![0-9]+$)([^:,]+))?(?::([0-9]{1,6}))?", plain)):
        raise ValueError(f"{text!r} is not supported. Dibs deals out only GPUs of one model: gpu:2 or gpu:a100:2.")
    return Gpus(int(match[2] or 1), match[1])
