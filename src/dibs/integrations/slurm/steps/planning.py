"""Each task of a step, with what it is told."""

import os
from collections.abc import Iterator
from pathlib import Path

from dibs.integrations.slurm.batch.flags import Given
from dibs.integrations.slurm.batch.patterns import for_a_task
from dibs.integrations.slurm.batch.variables import compressed, exported
from dibs.integrations.slurm.steps.allocation import Allocation, Part, Wish
from dibs.integrations.slurm.steps.tasks import Task

_OF_THE_JOB = ("DIBS_", "CUDA_")


def plan(
    allocation: Allocation, given: Given, command: list[str], wish: Wish, step: int, parts: list[Part]
) -> Iterator[tuple[int, Task]]:
    """In order, each with its node."""
    shared = _environment(given, wish) | _step_variables(allocation, given, step, parts)
    directory, first, each = str(Path(given.get("chdir", ".")).absolute()), 0, wish.gpus.per_task
    for place, part in enumerate(parts):
        numbers = range(first, first := first + part.tasks)
        for local, number in enumerate(numbers):
            environment = shared | {
                "SLURM_PROCID": str(number),
                "SLURM_LOCALID": str(local),
                "SLURM_NODEID": str(place),
                "SLURM_GTIDS": ",".join(map(str, numbers)),
                "SLURMD_NODENAME": allocation.nodes[part.node],
            }
            gpus = part.gpus[local * each : (local + 1) * each] if part.gpus and each else part.gpus
            source = None if number == 0 and part.node == 0 else os.devnull
            if given.get("input", "all").lower() not in ("all", "0"):
                source = for_a_task(given["input"], environment)
            yield part.node, Task(number, command, directory, environment, gpus, source)


def _environment(given: Given, wish: Wish) -> dict[str, str]:
    """Dibs's counts of threads are for the whole job, and would be too many in each of several tasks."""
    jobs = {name: value for name, value in os.environ.items() if name.startswith(_OF_THE_JOB) or name == "PATH"}
    environment = jobs | exported(given, os.environ)
    defaults = (each.partition("=") for each in environment.get("DIBS_THREAD_DEFAULTS", "").split(","))
    counts = {name: str(wish.cpus_per_task) for name, _, count in defaults if os.environ.get(name) == count}
    return environment | counts | {"DIBS_THREAD_DEFAULTS": ",".join(map("=".join, counts.items()))}


def _step_variables(allocation: Allocation, given: Given, step: int, parts: list[Part]) -> dict[str, str]:
    tasks = [part.tasks for part in parts]
    return {
        **dict.fromkeys(("SLURM_STEP_ID", "SLURM_STEPID"), str(step)),
        **dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_STEP_NUM_TASKS"), str(sum(tasks))),
        **dict.fromkeys(("SLURM_NNODES", "SLURM_STEP_NUM_NODES"), str(len(parts))),
        **dict.fromkeys(("SLURM_TASKS_PER_NODE", "SLURM_STEP_TASKS_PER_NODE"), compressed(tasks)),
        "SLURM_STEP_NODELIST": ",".join(allocation.nodes[part.node] for part in parts),
        **({"SLURM_CPUS_PER_TASK": given["cpus-per-task"]} if given.get("cpus-per-task") else {}),
    }
