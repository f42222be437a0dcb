"""What every reader hands to the simulator."""

from collections import Counter
from dataclasses import dataclass, field

from dibs.simulator.scenario import Scenario


@dataclass(frozen=True)
class Workload:
    name: str
    scenario: Scenario
    skipped: Counter[str] = field(default_factory=Counter)  # Rows, by why they were left out.
    assumed: list[str] = field(default_factory=list)  # What the source does not say, and the replay had to take.
    began: float | None = None  # The Unix time of the scenario's time 0, where it is known.
