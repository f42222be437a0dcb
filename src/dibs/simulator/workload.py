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

    def under(self, policy: Policy) -> "Workload":
        return replace(self, scenario=replace(self.scenario, policy=policy))
