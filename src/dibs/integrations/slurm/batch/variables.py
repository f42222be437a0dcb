"""The part of a job's environment that is known at submission."""

import os
import re
import socket
from collections.abc import Mapping, Sequence
from itertools import chain, groupby, islice
from pathlib import Path

from dibs.core.text.units import MIB
from dibs.integrations.slurm import ids
from dibs.integrations.slurm.batch.flags import Given
from dibs.integrations.slurm.batch.terms import Request
from dibs.integrations.slurm.options import invalid
from dibs.integrations.slurm.units import parse_size

# Slurm would give the first five from a login, and the commands in a job need the rest to find the server.
_ALWAYS_PASSED = ("HOME", "USER", "LOGNAME", "SHELL", "LANG", "DIBS_HOME", "DIBS_URL", "XDG_STATE_HOME")
_OF_A_JOB = re.compile(
    r"DIBS_SLURM_.*|SLURMD_.*|SLURM_(JOB|ARRAY|STEP|SUBMIT|NODE|NNODES|NTASKS|NPROCS|TASK|CPUS|GPUS|MEM|PROCID|LOCALID"
    r"|GTIDS|RESTART|OPEN_MODE).*"
)
_ECHOED = {
    "account": "SLURM_JOB_ACCOUNT",
    "qos": "SLURM_JOB_QOS",
    "dependency": "SLURM_JOB_DEPENDENCY",
    "cpus-per-task": "SLURM_CPUS_PER_TASK",
    "cpus-per-gpu": "SLURM_CPUS_PER_GPU",
    "ntasks-per-node": "SLURM_NTASKS_PER_NODE",
    "gpus": "SLURM_GPUS",
    "gpus-per-node": "SLURM_GPUS_PER_NODE",
    "gpus-per-task": "SLURM_GPUS_PER_TASK",
}


def exported(given: Given, environment: Mapping[str, str]) -> dict[str, str]:
    """What --export lets through."""
    items = re.findall(r"""(?:"[^"]*"|'[^']*'|[^,])+""", given.get("export") or "ALL")
    everything = any(item.strip().upper() == "ALL" for item in items)
    kept = {
        name: value
        for name, value in environment.items()
        if everything or name in _ALWAYS_PASSED or name.startswith(("SLURM_", "SLURMD_", "DIBS_SLURM_"))
    }
    for item in items:
        name, equals, value = item.partition("=")
        if not (name := name.strip()):
            raise invalid(f"--export: {item!r} names no variable.")
        if equals:
            kept[name] = re.sub(r"""^(["'])(.*)\1$""", r"\2", value)
        elif name in environment:
            kept[name] = environment[name]
    return kept


def without_outer_job(environment: Mapping[str, str]) -> dict[str, str]:
    """For a job that is submitted from inside another."""
    kept = {name: value for name, value in environment.items() if not _OF_A_JOB.fullmatch(name)}
    if "PATH" in kept and (folder := environment.get("DIBS_SLURM_FOLDER")):
        kept["PATH"] = os.pathsep.join(entry for entry in kept["PATH"].split(os.pathsep) if entry != folder)
    return kept


def job_variables(given: Given, request: Request) -> dict[str, str]:
    shape, options = request.shape, request.options
    variables: dict[str, object] = {
        name: given[option].strip() for option, name in _ECHOED.items() if given.get(option)
    }
    variables |= {
        "SLURM_CLUSTER_NAME": "dibs",
        "SLURM_JOB_NAME": options["name"],
        "SLURM_JOB_USER": request.user,
        "SLURM_JOB_PARTITION": (options["pool"] or ["default"])[0],
        "SLURM_SUBMIT_DIR": Path.cwd(),
        "SLURM_SUBMIT_HOST": socket.gethostname(),
        "SLURM_CPUS_ON_NODE": shape.cpus,
        "SLURM_JOB_CPUS_PER_NODE": compressed([shape.cpus] * len(shape.tasks)),
        "SLURM_TASKS_PER_NODE": compressed(shape.tasks),
        **dict.fromkeys(("SLURM_JOB_NUM_NODES", "SLURM_NNODES"), len(shape.tasks)),
        **dict.fromkeys(("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID", "SLURM_GTIDS"), 0),
    }
    if given.get("ntasks") or given.get("ntasks-per-node"):
        variables |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), sum(shape.tasks))
    if shape.gpus:
        variables["SLURM_GPUS_ON_NODE"] = shape.gpus
    unit = next((unit for unit in ("cpu", "gpu") if given.get(f"mem-per-{unit}")), "node")
    variables[f"SLURM_MEM_PER_{unit.upper()}"] = (given.read(f"mem-per-{unit}", parse_size) or request.memory) // MIB
    variables |= given.read("array", _array_variables) or {}
    return {name: str(value) for name, value in variables.items()}


def compressed(counts: Sequence[int]) -> str:
    """As in 4(x2),3."""
    runs = ((count, len(list(run))) for count, run in groupby(counts))
    return ",".join(f"{count}(x{times})" if times > 1 else str(count) for count, times in runs)


def _array_variables(text: str) -> dict[str, int]:
    try:
        ranges = ids.parse(f"1_[{''.join(text.split()).strip('[]')}]").tasks or ()
    except ValueError:
        raise ValueError(f"{text!r} is not an array. Write it like 0-99, 1,3,8, 0-99:5 or 0-99%10.") from None
    first, last = min(each[0] for each in ranges), max(each[-1] for each in ranges)
    if last > ids.HIGHEST_TASK:
        raise ValueError(f"An index may be at most {ids.HIGHEST_TASK}.")
    count = len(set(islice(chain(*ranges), 10**6)))  # The server refuses far fewer.
    figures = {"COUNT": count, "MIN": first, "MAX": last, "STEP": 1 if ranges[1:] else ranges[0].step}
    return {f"SLURM_ARRAY_TASK_{name}": figure for name, figure in figures.items()}
