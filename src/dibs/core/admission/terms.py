"""A job's terms as figures that can be changed, compared with limits, and put into words."""

import math
from collections.abc import Mapping

from dibs.core.events import Changes
from dibs.core.jobs.model import Terms
from dibs.core.reasons import Refusal
from dibs.core.resources import Request
from dibs.core.text.units import WHOLE, as_number, format_bytes, format_count, format_cpu, format_duration, format_gpu

FIGURES = ("cpu", "memory", "gpu", "cpu_limit", "memory_limit", "time_limit")
RESERVATION_OF = {"cpu_limit": "cpu", "memory_limit": "memory"}


def changed_terms(terms: Terms, changes: Changes) -> Terms:
    old = terms.request
    gpu = changes.get("gpu", old.gpu)
    model = changes.get("gpu_model", old.gpu_model if gpu else None)
    if model and not gpu:
        if "gpu" in changes:
            raise Refusal(
                "invalid", f"A GPU model ({model}) was named, but no GPUs. Ask for 1, or leave the model out."
            )
        gpu = WHOLE
    cpu, cpu_limit = _reservation_and_limit("cpu", old.cpu, terms.cpu_limit, changes)
    memory, memory_limit = _reservation_and_limit("memory", old.memory, terms.memory_limit, changes)
    return terms._replace(
        name=changes.get("name", terms.name),
        request=Request(cpu, memory, gpu, model, old.place, changes.get("slots", old.slots)),
        time_limit=changes.get("time_limit", terms.time_limit),
        priority=changes.get("priority", terms.priority),
        preempt=changes.get("preempt", terms.preempt),
        retries=changes.get("retries", terms.retries),
        cpu_limit=cpu_limit,
        memory_limit=memory_limit,
        nodes=changes.get("nodes", terms.nodes),
        pool=changes.get("pool", terms.pool),
        fallback=changes.get("fallback", terms.fallback),
    )


def _reservation_and_limit(
    name: str, reservation: int, limit: int | None, changes: Mapping[str, object]
) -> tuple[int, int | None]:
    """A limit is never below its reservation. Where the two disagree, the one that was just asked for wins."""
    asked, asked_limit = changes.get(name), changes.get(f"{name}_limit")
    if isinstance(asked, int):
        reservation = asked
    if isinstance(asked_limit, int):
        if asked is not None and asked_limit < reservation:
            low, high = describe_figure(f"{name}_limit", asked_limit), describe_figure(name, reservation)
            raise Refusal("invalid", f"It asks for {high} but {low}. A limit must be at least what is reserved.")
        reservation, limit = min(reservation, asked_limit), asked_limit
    return reservation, limit if limit is not None and limit > reservation else None


def figures_of(terms: Terms) -> dict[str, float]:
    cpu, memory, gpu = terms.request[:3]
    limits = terms.cpu_limit or cpu, terms.memory_limit or memory, terms.time_limit or math.inf
    return dict(zip(FIGURES, (cpu, memory, gpu, *limits), strict=True))


def describe_figure(name: str, value: float) -> str:
    match name:
        case "time_limit":
            return "no time limit" if value == math.inf else f"a time limit of {format_duration(value)}"
        case _ if value == math.inf:
            return f"no limit on {name.removesuffix('_limit')}"
        case "cpu":
            return format_cpu(int(value))
        case "memory":
            return f"{format_bytes(int(value))} of memory"
        case "gpu":
            return format_gpu(int(value))
        case "jobs":
            return format_count(int(value), "job")
    return f"a limit of {describe_figure(name.removesuffix('_limit'), value)}"


def figure_in_json(name: str, value: float) -> float | None:
    if value == math.inf:
        return None
    return as_number(int(value)) if name in ("cpu", "cpu_limit", "gpu") else value


def figure_from_json(name: str, value: float) -> float:
    return round(value * WHOLE) if name in ("cpu", "cpu_limit", "gpu") else value
