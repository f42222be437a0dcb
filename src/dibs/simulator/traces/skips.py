"""The count of a trace's rows that are left out, which goes into the workload of those that are not."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.simulator.entries import MOST_JOBS
from dibs.simulator.scenario import Arrival, Scenario
from dibs.simulator.traces.source import Source
from dibs.simulator.workload import Workload

MOST_RANKS = 5_000_000


class Skip(Exception):
    """A row is left out. The message is the cause, and is the same for all rows that share it."""


class Skips:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.counts: Counter[str] = Counter()
        self.first_lines: dict[str, int] = {}
        self._jobs = self._ranks = 0

    def add(self, cause: Skip | str, line: int) -> None:
        self.counts[str(cause)] += 1
        self.first_lines[str(cause)] = min(line, self.first_lines.get(str(cause), line))

    def keep(self, nodes: int = 1) -> None:
        """For each job as it is read, so that a trace that is too long is refused before it fills the memory."""
        self._jobs, self._ranks = self._jobs + 1, self._ranks + nodes
        if self._jobs > MOST_JOBS:
            raise self._source.refusal(f"A replay may have at most {MOST_JOBS:,} jobs. Cut it shorter.")
        if self._ranks > MOST_RANKS:
            message = f"A replay's jobs may run on at most {MOST_RANKS:,} nodes, summed over them all. Cut it shorter."
            raise self._source.refusal(message)

    def check_some_are_left(self) -> None:
        if not self._jobs:
            causes = [f"{cause} ({rows:,}, from line {self.first_lines[cause]})" for cause, rows in self.counts.items()]
            skipped = f" Rows skipped: {'; '.join(causes)}." if causes else ""
            raise self._source.refusal(f"It has no job that can be replayed.{skipped}")

    def workload(
        self, nodes: list[NodeSpec], arrivals: Iterable[Arrival], assumed: list[str], began: float | None = None
    ) -> Workload:
        """Jobs queue by their time, then in the order given."""
        self.check_some_are_left()
        scenario = Scenario(Policy(), nodes, sorted(arrivals, key=lambda arrival: arrival.at))
        assumed = [*self._source.damage(), *assumed]
        return Workload(Path(self._source.name).name, scenario, self.counts, assumed, began, self.first_lines)
