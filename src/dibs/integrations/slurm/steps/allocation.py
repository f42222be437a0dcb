"""What the surrounding job has, and which of it a step gets.

Each CPU and GPU is a byte of one file, which a step locks. So nothing stays taken after an srun has died.
"""

import fcntl
import json
import math
import os
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from dibs.client.errors import DibsError
from dibs.core.text.hostlists import parse_hostlist
from dibs.integrations.slurm.batch.flags import Given, parse_count
from dibs.integrations.slurm.batch.sizing import GpusAsked, Shape, gpus_asked, parse_nodes, spread
from dibs.integrations.slurm.options import invalid

_TRY_EVERY = 0.1


class Allocation(NamedTuple):
    shape: Shape
    nodes: list[str]
    folder: Path

    @staticmethod
    def around_us() -> "Allocation | None":
        """A job that was submitted in another way from such a job inherits its variables, but has another id."""
        if os.environ.get("DIBS_SLURM_JOB", "") != os.environ.get("DIBS_JOB_ID"):
            return None
        shape, folder = Shape(*json.loads(os.environ["DIBS_SLURM_SHAPE"])), Path(os.environ["DIBS_SLURM_FOLDER"])
        return Allocation(shape, (os.environ.get("DIBS_PEERS") or os.uname().nodename).split(","), folder)


class Wish(NamedTuple):
    """`tasks` has a count for each node that is wanted, to be found `among` those of the job."""

    tasks: list[int]
    among: list[int]
    cpus_per_task: int
    gpus: GpusAsked
    shares: bool


class Part(NamedTuple):
    """Of a step, on one node. `gpus` count from the job's first there; None is all, shared with other steps."""

    node: int
    tasks: int
    gpus: list[int] | None


def wish_of(allocation: Allocation, given: Given) -> Wish:
    shape, among = allocation.shape, _nodes_allowed(allocation.nodes, given)
    nodes, per_node = given.read("nodes", parse_nodes), given.read("ntasks-per-node", parse_count)
    if (nodes or 1) > len(among):
        raise _refusal(f"It wants {nodes or 1} of the job's nodes, and can have {len(among)}.")
    if "pty" in given:
        tasks, among = [1], [0]
    elif count := given.read("ntasks", parse_count):
        tasks = spread(count, nodes or (min(len(among), math.ceil(count / per_node)) if per_node else len(among)))
    else:
        tasks = [per_node or shape.tasks[node] for node in among[:nodes]]
    usual = max(1, shape.cpus // max(*tasks, *shape.tasks))
    per_task, gpus = given.read("cpus-per-task", parse_count) or usual, gpus_asked(given)
    if not any(name in given for name in ("gres", "gpus", "gpus-per-node", "gpus-per-task")):
        gpus = gpus._replace(per_task=shape.gpus_per_task if shape.gpus_per_task * max(tasks) <= shape.gpus else 0)
    if per_task * max(tasks) > shape.cpus and "overcommit" not in given:
        raise _refusal(f"It needs {per_task * max(tasks)} CPUs on a node, and the job has {shape.cpus}.")
    if gpus.on_a_node(tasks) > shape.gpus:
        raise _refusal(f"It needs {gpus.on_a_node(tasks)} GPUs on a node, and the job has {shape.gpus}.")
    is_nested = "SLURM_STEP_ID" in os.environ  # It would wait for ever for the step that it is in.
    return Wish(tasks, among, per_task, gpus, is_nested or "overlap" in given or "overcommit" in given)


def claim(allocation: Allocation, wish: Wish, *, patient: bool) -> tuple[int, list[Part]]:
    """Waits until other steps leave room. Returns the step's number too, which is how long the file was."""
    ledger = os.open(allocation.folder / "steps", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    while True:
        fcntl.lockf(ledger, fcntl.LOCK_EX, 1, 0)  # One at a time, or two could each get half.
        if parts := _take(ledger, allocation.shape, wish):
            os.write(ledger, b".")
            number = os.fstat(ledger).st_size - 1
            fcntl.lockf(ledger, fcntl.LOCK_UN, 1, 0)
            return number, parts
        fcntl.lockf(ledger, fcntl.LOCK_UN)
        if not patient:
            raise _refusal("Other steps are using the job's CPUs or GPUs.")
        time.sleep(_TRY_EVERY)


def _take(ledger: int, shape: Shape, wish: Wish) -> list[Part] | None:
    parts: list[Part] = []
    gpus, width = wish.gpus.on_a_node(wish.tasks), shape.cpus + shape.gpus
    for node in wish.among:
        tasks, start = wish.tasks[len(parts)], 1 + node * width
        if wish.shares:
            devices = list(range(gpus))
        else:
            cpus = _lock_some(ledger, start, range(shape.cpus), tasks * wish.cpus_per_task)
            devices = _lock_some(ledger, start + shape.cpus, range(shape.gpus), gpus)
            if len(cpus) < tasks * wish.cpus_per_task or len(devices) < gpus:
                fcntl.lockf(ledger, fcntl.LOCK_UN, width, start)
                continue
        parts.append(Part(node, tasks, devices or None))
        if len(parts) == len(wish.tasks):
            return parts
    return None


def _lock_some(ledger: int, start: int, places: Iterable[int], wanted: int) -> list[int]:
    def locks(place: int) -> bool:
        try:
            fcntl.lockf(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, start + place)
        except (BlockingIOError, PermissionError):
            return False
        return True

    return list(islice(filter(locks, places), wanted))


def _nodes_allowed(nodes: list[str], given: Given) -> list[int]:
    named, excluded = (given.read(option, _parse_hosts) or () for option in ("nodelist", "exclude"))
    if strangers := [name for name in named if name not in nodes]:
        raise _refusal(f"{strangers[0]} is not among the job's nodes, {','.join(nodes)}.")
    return [place for place, name in enumerate(nodes) if name in (named or nodes) and name not in excluded]


def _parse_hosts(text: str) -> tuple[str, ...]:
    return parse_hostlist(",".join(text.split()))


def _refusal(why: str) -> DibsError:
    return invalid(f"Unable to create step for job {os.environ['SLURM_JOB_ID']}. {why}")
