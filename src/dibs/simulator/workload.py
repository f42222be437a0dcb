"""What every reader hands to the simulator."""

from collections import Counter
from dataclasses import dataclass, field, replace

from dibs.core.policy.model import Policy
from dibs.simulator.scenario import Scenario


@dataclass(frozen=True)
class Workload:
    name: str
    scenario: Scenario
    skipped: Counter[str] = field(default_factory=Counter)  # Rows, by why they were left out.
    assumed: list[str] = field(default_factory=list)  # What the source does not say, and the replay had to take.
    began: float | None = None  # The Unix time of the scenario's time 0, where it is known.
    first_lines: dict[str, int] = field(default_factory=dict)  # Of a file: where each cause in `skipped` first arose.
    is_scenario: bool = False  # Written by hand, and not a record of real work.

    @property
    def skipped_noun(self) -> str:
        return "row" if self.first_lines else "job"

    def under(self, policy: Policy) -> "Workload":
        """A new node must come before its pool gives up on it, or the run might never end."""
        raise_takes = min([self.scenario.raise_takes, *(each.growth.raise_within for each in policy.sources.values())])
        return replace(self, scenario=replace(self.scenario, policy=policy, raise_takes=raise_takes))
