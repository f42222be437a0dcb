"""How much this machine offers, and how each figure was reached."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from dibs.backends.local.gpus import Inventory, find_gpus
from dibs.backends.local.launcher.files import read, read_counters
from dibs.backends.local.launcher.hierarchy import UNIFIED, Place, own_cgroups
from dibs.core.nodes.spec import Gpu, Role
from dibs.core.policy.model import Reserve
from dibs.core.resources import Labels
from dibs.core.text.units import WHOLE, format_bytes, format_count, format_cpu


class Declared(NamedTuple):
    """Figures to offer exactly, whatever the machine has: millicores, bytes and whole devices."""

    cpu: int | None = None
    memory: int | None = None
    gpu: int | None = None
    gpu_model: str | None = None
    node_type: str | None = None
    labels: Labels = ()
    name: str | None = None
    role: Role = Role.HYBRID
    address: str | None = None


class Bound(NamedTuple):
    amount: int
    source: str  # Reads on into the amount: "the machine has".


ONE_PROCESS = Bound(2 * WHOLE, "a server that only controls can use")


class Machine(NamedTuple):
    cpu: list[Bound]  # The whole machine first, then whatever may narrow it.
    memory: list[Bound]
    gpus: Inventory


class Offer(NamedTuple):
    cpu: int
    memory: int
    gpus: tuple[Gpu, ...]
    derivation: list[str]


def detect(proc: str = "/proc/self") -> Machine:
    places = own_cgroups(proc)
    allowed = len(os.sched_getaffinity(0))
    cpu = [
        Bound((psutil.cpu_count() or allowed) * WHOLE, "the machine has"),
        Bound(allowed * WHOLE, "the server's CPU affinity allows"),
        *_cpu_limits(places),
    ]
    memory = [Bound(psutil.virtual_memory().total, "the machine has"), *_memory_limits(places)]
    return Machine(cpu, memory, find_gpus(os.environ.get("CUDA_VISIBLE_DEVICES")))


def offer(machine: Machine, declared: Declared, reserve: Reserve) -> Offer:
    memory_reserve = reserve.memory_out_of(min(machine.memory).amount)
    cpu_bounds = [*machine.cpu, ONE_PROCESS] if declared.role is Role.CONTROL else machine.cpu
    cpu, cpu_story = _derive(cpu_bounds, declared.cpu, reserve.cpu, format_cpu)
    memory, memory_story = _derive(machine.memory, declared.memory, memory_reserve, format_bytes)
    gpus, gpu_story = _choose_gpus(machine.gpus, declared)
    return Offer(cpu, memory, gpus, [f"CPU: {cpu_story}.", f"Memory: {memory_story}.", f"GPUs: {gpu_story}."])


def overstated(machine: Machine, declared: Declared, offered: Offer) -> dict[str, str]:
    """The derivation of each resource of which more is declared than there is."""
    real = {"cpu": min(machine.cpu).amount, "memory": min(machine.memory).amount, "gpu": len(machine.gpus.gpus)}
    stories = dict(zip(real, offered.derivation, strict=True))
    return {name: stories[name] for name, amount in real.items() if (getattr(declared, name) or 0) > amount}


def _derive(bounds: list[Bound], declared: int | None, reserve: int, show: Callable[[int], str]) -> tuple[int, str]:
    whole, tightest = bounds[0], min(bounds, key=lambda bound: bound.amount)
    steps = [f"{bound.source} {show(bound.amount)}" for bound in dict.fromkeys([whole, tightest])]
    if declared is not None:
        return declared, f"{show(declared)}, as declared ({'; '.join(steps)})"
    if reserve:
        steps.append(f"the policy reserves {show(reserve)} for the system")
    left = max(0, tightest.amount - reserve)
    return left, f"{'; '.join(steps)}; so {show(left)} can be given to jobs"


def _choose_gpus(found: Inventory, declared: Declared) -> tuple[tuple[Gpu, ...], str]:
    gpus, story = found
    if declared.gpu is not None:
        real = declared.gpu <= len(gpus)
        gpus = gpus[: declared.gpu] if real else tuple(Gpu(device) for device in range(declared.gpu))
        story = f"{format_count(declared.gpu, 'GPU')}, as declared ({story})"
    return tuple(Gpu(gpu.device, declared.gpu_model or gpu.model) for gpu in gpus), story


def _lineage(places: dict[str, Place], controller: str) -> Iterator[tuple[Path, str]]:
    """The server's cgroup and each ancestor in sight, with the words for it."""
    if place := places.get(controller, places.get(UNIFIED)):
        own = Path(place.directory)
        for directory in (own, *own.parents):
            if directory.is_relative_to(place.mount):
                yield directory, f"the server's cgroup ({directory}) allows"


def _cpu_limits(places: dict[str, Place]) -> Iterator[Bound]:
    for directory, source in _lineage(places, "cpu"):
        words = " ".join(read(f"{directory}/{name}") for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
        match words.split():
            case [quota, period] if quota.isdigit():  # "max" and "-1" mean no limit.
                yield Bound(int(quota) * WHOLE // int(period), source)


def _memory_limits(places: dict[str, Place]) -> Iterator[Bound]:
    for directory, source in _lineage(places, "memory"):
        limits = [
            read(f"{directory}/{name}").strip() for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
        ]
        yield from (Bound(int(limit), source) for limit in limits if limit.isdigit())
    if place := places.get("memory"):  # Only v1 tells of a limit on an ancestor that a container cannot see.
        for inherited in read_counters(f"{place.directory}/memory.stat", "hierarchical_memory_limit").values():
            yield Bound(inherited, "the server's cgroup and those above it allow")
