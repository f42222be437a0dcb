"""The figures of one replay or two, in the words that the command and the report both show."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from dibs.core.nodes.spec import NodeSpec
from dibs.core.reasons import listing
from dibs.core.text.units import WHOLE, format_bytes, format_count, format_cpu, format_duration, format_roughly
from dibs.simulator.replays import Replay
from dibs.simulator.summary import period_of
from dibs.simulator.traces.machine import AMPLE_MEMORY
from dibs.simulator.workload import Workload


class Figure(NamedTuple):
    name: str
    values: list[str]  # One for each replay.
    change: str  # Of the first against the second, if there are two.


def shown_as(value: float | None, form: str) -> str:
    """`form` is "time", "share" or one for `str.format`."""
    if value is None:
        return "-"
    if form == "share":
        return "<0.1%" if 0 < value < 0.001 else f"{value:.1%}"
    return format_roughly(value) if form == "time" else form.format(value)


def change_between(own: float | None, other: float | None) -> str:
    if own is None or other is None:
        return "-"
    if not other:
        return "from 0" if own else "same"
    return "same" if own == other else f"{own / other - 1:+.{0 if abs(own / other - 1) >= 0.1 else 1}%}"


def _points_between(own: float | None, other: float | None) -> str:
    points = round(100 * ((own or 0) - (other or 0)), 1)
    return f"{points:+} points" if points else "same"


def _jobs_between(own: int, other: int) -> str:
    return f"{own - other:+,}" if own != other else "same"


_COUNTS = {
    "refused": "Refused",
    "never_started": "Cancelled while waiting",
    "timed_out": "Hit their time limit",
    "unfinished": "Unfinished",
}
_WAITS = {"mean_wait": "Mean wait", "median_wait": "Median wait", "p99_wait": "p99 wait", "max_wait": "Longest wait"}


def figures_of(replays: Sequence[Replay], duration: Callable[[float], str] = format_duration) -> Iterator[Figure]:
    def figure(name: str, key: str, shown: Callable[[Any], str], between: Callable[[Any, Any], str]) -> Figure:
        values = [replay.overall[key] for replay in replays]
        return Figure(name, ["-" if each is None else shown(each) for each in values], between(values[0], values[-1]))

    if replays[0].overall["jobs"] or not replays[0].simulation.pools:
        yield figure("Jobs", "jobs", "{:,}".format, _jobs_between)
        for key, name in _COUNTS.items():
            if any(replay.overall[key] for replay in replays):
                yield figure(name, key, "{:,}".format, _jobs_between)
        yield from (figure(name, key, duration, change_between) for key, name in _WAITS.items())
        yield figure("Mean bounded slowdown", "mean_bounded_slowdown", "{:,.2f}".format, change_between)
    yield figure("CPU utilisation", "utilisation", "{:.1%}".format, _points_between)
    if any(replay.overall["gpu_utilisation"] for replay in replays):
        yield figure("GPU utilisation", "gpu_utilisation", "{:.1%}".format, _points_between)


def direction_of(replays: Sequence[Replay]) -> str:
    return f"Each change is from {replays[-1].policy} to {replays[0].policy}."


def outline_of(workload: Workload, replay: Replay) -> str:
    """Such as "300 jobs of 3 users over 10d13h, on 10 nodes with 84 CPUs. It leaves out 2 rows"."""
    first, last = period_of(replay.simulation)
    jobs = f"{format_count(replay.overall['jobs'], 'job')} of {format_count(len(replay.users), 'user')}"
    over = f" over {format_roughly(last - first)}" if last > first else ""
    left_out = (
        f". It leaves out {format_count(workload.skipped.total(), workload.skipped_noun)}" if workload.skipped else ""
    )
    return f"{jobs}{over}, on {_machine(replay.simulation.scenario.nodes)}{left_out}"


def _machine(nodes: Sequence[NodeSpec]) -> str:
    working = [node for node in nodes if node.executes]
    if not working:
        return "nodes that are raised as they are needed"
    cpu, memory = sum(node.cpu for node in working), sum(node.memory for node in working)
    gpus = sum(len(node.gpus) for node in working)
    parts = [
        format_cpu(cpu),
        memory * WHOLE < cpu * AMPLE_MEMORY and f"{format_bytes(memory)} of memory",
        gpus and format_count(gpus, "GPU"),
    ]
    return f"{format_count(len(working), 'node')} with {listing([part for part in parts if part])}"
