"""One workload under one policy. A figure that no job went into is None: a 0 would pass for the best of service."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dibs.simulator.findings import Findings, findings_of
from dibs.simulator.simulation import Simulation

Figures = dict[str, Any]


@dataclass(frozen=True)
class Replay:
    policy: str  # What to call it.
    simulation: Simulation

    @cached_property
    def findings(self) -> Findings:
        return findings_of(self.simulation)

    @cached_property
    def overall(self) -> Figures:
        return _as_measured(self.findings["overall"])

    @cached_property
    def users(self) -> dict[str, Figures]:
        return {each["user"]: _as_measured(each) for each in self.findings["users"]}

    @cached_property
    def sizes(self) -> dict[str, Figures]:
        return {each["cpus"]: _as_measured(each) for each in self.findings["sizes"]}


def _as_measured(figures: Mapping[str, Any]) -> Figures:
    measured = dict(figures)
    if not figures["waited"]:
        measured |= dict.fromkeys(("mean_wait", "median_wait", "p99_wait", "max_wait"))
    if not figures["ran"]:
        measured["mean_bounded_slowdown"] = None
    return measured
