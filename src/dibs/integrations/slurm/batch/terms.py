"""What a job asks of Dibs, given Slurm's options and what this site allows."""

import math
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from dibs.client import Client, DibsError
from dibs.client.calls import Json, Options
from dibs.core.reasons import suggestion_among
from dibs.core.text.units import LEAST_MEMORY, MIB
from dibs.integrations.slurm import ids
from dibs.integrations.slurm.batch.flags import Given
from dibs.integrations.slurm.batch.sizing import Shape, gpus_asked, memory_of, shape_of, share_of_memory
from dibs.integrations.slurm.options import invalid, read
from dibs.integrations.slurm.units import parse_moment, parse_time_limit

_OUTCOMES = {"afterok": "", "afterany": ":ended", "afternotok": ":failed"}
_NOT_WAITED_FOR = ("after", "aftercorr", "afterburstbuffer", "expand")
_BUILT_IN = "the built-in default"


class Request(NamedTuple):
    """`memory` and `time_limit` are what it will have, whether or not it asked."""

    options: Options
    shape: Shape
    memory: int
    time_limit: float | None
    user: str
    warnings: list[str]


def request_for(client: Client, given: Given, name: str) -> Request:
    limits, warnings = client.limits(), given.ignored()
    pools = [pool for each in given.get("partition", "").split(",") if (pool := each.strip())]
    if pools and limits["pools"] == ["default"] and pools != ["default"]:
        warnings.append(f"There is no partition {given['partition']}. It runs in the only one, default.")
        pools = []
    if pools:
        limits = client.limits(pool=",".join(pools))
    shape = _shape(client, given, limits)
    memory = _memory(client, given, shape, limits)
    time_limit = given.read("time", parse_time_limit)
    options = Options(
        name=name,
        cpu=shape.cpus,
        memory=memory,
        gpu=shape.gpus,
        gpu_model=gpus_asked(given).model if shape.gpus else None,
        nodes=len(shape.tasks),
        pool=pools or None,
        time_limit=f"{time_limit}s" if time_limit else "none" if given.get("time") else None,
        priority=given.read("nice", _parse_nice) if given.get("nice") != "" else "low",
        preempt=_preempt(given, shape, limits),
        after=list(_dependencies(client, given.get("dependency", ""), name, limits["user"])),
        delay=given.read("begin", _parse_delay),
        suspended="hold" in given,
        immediate="immediate" in given,
        directory=given.get("chdir"),
        array=given.read("array", lambda text: text.strip().strip("[]")),
    )
    in_force = time_limit if given.get("time") else limits["default"]["time_limit"]
    return Request(options, shape, memory, in_force, limits["user"], warnings)


def _shape(client: Client, given: Given, limits: Json) -> Shape:
    shape, largest = shape_of(given), int(limits["largest"]["cpu"] or 0)
    if shape.cpus > largest and len(_nodes(client, limits)) > 1:
        shape = shape_of(given, largest)
    return shape._replace(cpus=max(shape.cpus, largest)) if "exclusive" in given else shape


def _memory(client: Client, given: Given, shape: Shape, limits: Json) -> int:
    if asked := memory_of(given, shape):
        if asked < LEAST_MEMORY:
            raise invalid(
                f"{asked // MIB}M of memory is too little. A bare number means megabytes; write 2G for 2 GiB."
            )
        return asked
    most = min(limits[bound]["memory"] or math.inf for bound in ("max", "largest"))
    if asked == 0 and most < math.inf:
        return int(most)
    default = limits["default"]["memory"]
    if limits["sources"]["default.memory"] == _BUILT_IN:  # Scripts were written for sites that give far more.
        capacities = [node["capacity"] for node in _nodes(client, limits)]
        default = max(default, share_of_memory(shape.cpus, capacities) // MIB * MIB)
    return int(min(default, most))


def _nodes(client: Client, limits: Json) -> list[Json]:
    return [node for node in client.nodes() if node["role"] != "control" and {*node["pools"]} & {*limits["pools"]}]


def _preempt(given: Given, shape: Shape, limits: Json) -> str | None:
    allowed = limits["preempt"]
    if "requeue" in given and "requeue" in allowed and len(shape.tasks) == 1:
        return "requeue"
    if "no-requeue" in given:
        if mode := next((mode for mode in ("never", "freeze") if mode in allowed), None):
            return mode
        raise DibsError("not_permitted", "--no-requeue is not permitted. By the policy, your jobs may be started over.")
    return None


def _dependencies(client: Client, text: str, name: str, user: str) -> Iterator[str]:
    if "?" in text:
        raise DibsError("unsupported", "--dependency with ? is not supported. A job waits for all that it names.")
    kind = "afterany"
    for part in filter(None, (each.strip().lower() for each in text.split(","))):
        first, *jobs = part.split(":")
        if part == "singleton":
            yield from (f"{job['id']}:ended" for job in client.jobs(user=user) if job["name"] == name)
            continue
        if first[:1].isdecimal():
            jobs.insert(0, first)
        elif first in _NOT_WAITED_FOR:
            raise DibsError("unsupported", f"--dependency={first} is not supported. Use afterok or afterany.")
        elif (kind := first) not in _OUTCOMES:
            hint = suggestion_among(first, [*_OUTCOMES, "singleton"], "kinds")
            raise invalid(f"--dependency: {first!r} is no kind of it. {hint}")
        if not jobs or not all(jobs):
            raise invalid(f"--dependency: {part!r} lacks a job id. Write it like {kind}:12.")
        if "+" in part:
            raise DibsError("unsupported", "--dependency with +MINUTES is not supported. Use --begin.")
        yield from (read(ids.dibs_id, job, "--dependency") + _OUTCOMES[kind] for job in jobs)


def _parse_nice(text: str) -> str | None:
    if not re.fullmatch(r"\s*[-+]?[0-9]{1,10}\s*", text):
        raise ValueError(f"{text!r} is not a whole number.")
    return "low" if int(text) > 0 else "high" if int(text) < 0 else None


def _parse_delay(text: str) -> str:
    now = time.time()
    return f"{max(0, round(parse_moment(text, now) - now))}s"
