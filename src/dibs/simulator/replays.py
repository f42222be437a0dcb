"""One workload under one policy or two, in the words that the command and the report both show."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from dibs.core.reasons import listing
from dibs.core.resources import NodeSpec
from dibs.core.units import WHOLE, format_bytes, format_cpu, format_duration, format_roughly
from dibs.simulator.findings import Findings, findings_of
from dibs.simulator.simulation import Simulation
from dibs.simulator.summary import period_of
from dibs.simulator.traces.machine import AMPLE_MEMORY


@dataclass(frozen=True)
class Replay:
    policy: str  # What to call it.
    simulation: Simulation

    @cached_property
    def findings(self) -> Findings:
        return findings_of(self.simulation)

    @cached_property
    def users(self) -> dict[str, dict[str, Any]]:
        """One who had no job let in has no waits. A 0 would pass for the best of service."""
        no_waits = dict.fromkeys(("mean_wait", "p99_wait", "max_wait", "mean_bounded_slowdown"))
        users = self.findings["users"]
        return {each["user"]: {**each, **(no_waits if each["jobs"] == each["refused"] else {})} for each in users}


class Figure(NamedTuple):
    name: str
    values: list[str]  # One for each replay.
    change: str  # Of the first against the second, if there are two.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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


def _points_between(own: float, other: float) -> str:
    points = round(100 * (own - other), 1)
    return f"{points:+} points" if points else "same"


_SHOWN: dict[str, tuple[str, Callable[[float], str] | None]] = {
    "jobs": ("Jobs", "{:,}".format),
    "refused": ("Refused", "{:,}".format),
    "timed_out": ("Hit their time limit", "{:,}".format),
    "unfinished": ("Unfinished", "{:,}".format),
    "mean_wait": ("Mean wait", None),
    "median_wait": ("Median wait", None),
    "p99_wait": ("p99 wait", None),
    "max_wait": ("Longest wait", None),
    "mean_bounded_slowdown": ("Mean bounded slowdown", "{:,.2f}".format),
    "utilisation": ("CPU utilisation", "{:.1%}".format),
    "gpu_utilisation": ("GPU utilisation", "{:.1%}".format),
}
_ONLY_IF_ANY = ("refused", "timed_out", "unfinished", "gpu_utilisation")
_SHARES = ("utilisation", "gpu_utilisation")


def figures_of(replays: Sequence[Replay], duration: Callable[[float], str] = format_duration) -> Iterator[Figure]:
    overalls: list[Mapping[str, Any]] = [replay.findings["overall"] for replay in replays]
    has_only_services = not overalls[0]["jobs"] and replays[0].simulation.pools
    for key, (name, shown) in _SHOWN.items():
        values = [overall[key] or 0 for overall in overalls]
        if (any(values) or key not in _ONLY_IF_ANY) and (key in _SHARES or not has_only_services):
            change = (_points_between if key in _SHARES else change_between)(values[0], values[-1])
            yield Figure(name, list(map(shown or duration, values)), change)


def outline_of(replay: Replay) -> str:
    """Such as "300 jobs of 3 users over 10d13h, on 10 nodes with 84 CPUs and 116Gi of memory"."""
    first, last = period_of(replay.simulation)
    jobs = f"{counted(replay.findings['overall']['jobs'], 'job')} of {counted(len(replay.users), 'user')}"
    return f"{jobs} over {format_roughly(last - first)}, on {_machine(replay.simulation.scenario.nodes)}"


def _machine(nodes: Sequence[NodeSpec]) -> str:
    working = [node for node in nodes if node.executes]
    if not working:
        return "nodes that are raised as they are needed"
    cpu, memory = sum(node.cpu for node in working), sum(node.memory for node in working)
    gpus = sum(len(node.gpus) for node in working)
    parts = [
        format_cpu(cpu) if cpu % WHOLE else counted(cpu // WHOLE, "CPU"),
        memory * WHOLE < cpu * AMPLE_MEMORY and f"{format_bytes(memory)} of memory",
        gpus and counted(gpus, "GPU"),
    ]
    return f"{counted(len(working), 'node')} with {listing([part for part in parts if part])}"
