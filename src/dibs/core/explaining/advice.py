"""What to ask for, going by what finished runs really used."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dibs.core.text.units import GIB, MIB, WHOLE, as_number, format_bytes, format_count, format_cpu

FEWEST_RUNS = 3
HEADROOM_PERCENT = 20


class Run(NamedTuple):
    cpu: int
    memory: int
    memory_limit: int
    peak_memory: int
    cpu_used: float | None  # Millicores, on average while it ran.
    crashed: bool  # It may have ended before it got to the real work.
    out_of_memory: bool  # In any attempt.


class Advice(NamedTuple):
    resource: str
    asked: int
    used: int
    advised: int
    runs: int
    message: str


def advise(subject: str, runs: Sequence[Run]) -> Iterator[Advice]:
    """`runs` are newest first, and the newest says what is being asked for."""
    if len(runs) >= FEWEST_RUNS:
        yield from _on_memory(subject, runs)
        yield from _on_cpu(subject, [run for run in runs if run.cpu_used is not None])


def _on_memory(subject: str, runs: Sequence[Run]) -> Iterator[Advice]:
    asked, peak = runs[0].memory, max(run.peak_memory for run in runs)
    killed_at = [run.memory_limit for run in runs if run.out_of_memory]
    still_killed = max(killed_at, default=0) >= runs[0].memory_limit  # It needs more, by nobody knows how much.
    advised = _round_memory(_with_headroom(max(peak, *killed_at) if still_killed else peak))
    if still_killed:
        story = f"was killed for memory in {len(killed_at)} of {len(runs)} runs: ask for at least"
    elif peak > asked or (advised < asked and not killed_at and not all(run.crashed for run in runs)):
        story = f"peaked at {_roughly(peak)} over {format_count(len(runs), 'run')}: ask for"
    else:
        return
    message = f"{subject} asks for {format_bytes(asked)} and {story} {format_bytes(advised)}."
    yield Advice("memory", asked, peak, advised, len(runs), message)


def _on_cpu(subject: str, runs: Sequence[Run]) -> Iterator[Advice]:
    """Only ever less: a job that uses all that it has may or may not be able to use more."""
    if len(runs) < FEWEST_RUNS or all(run.crashed for run in runs):
        return
    asked, busiest = runs[0].cpu, _round_up(max(run.cpu_used or 0 for run in runs), 10)
    wanted = _with_headroom(busiest)
    advised = _round_up(wanted, WHOLE // 10 if wanted < WHOLE else WHOLE // 2 if wanted < 2 * WHOLE else WHOLE)
    if advised < asked:
        message = f"{subject} asks for {format_cpu(asked)} and averaged at most {as_number(busiest)} over "
        message += f"{format_count(len(runs), 'run')}: ask for {as_number(advised)}."
        yield Advice("cpu", asked, busiest, advised, len(runs), message)


def _with_headroom(amount: int) -> float:
    return amount * (100 + HEADROOM_PERCENT) / 100


def _round_up(amount: float, step: int) -> int:
    return max(1, math.ceil(amount / step)) * step


def _round_memory(size: float) -> int:
    return _round_up(size, 64 * MIB if size < GIB else GIB // 2 if size < 2 * GIB else GIB)


def _roughly(size: int) -> str:
    return f"{round(size / GIB, 1):g}Gi" if size >= GIB else f"{math.ceil(size / MIB)}Mi"
