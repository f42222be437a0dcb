"""The count of a trace's rows that are left out, which goes into the workload of those that are not."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dibs.core.policy.model import Policy
from dibs.core.resources import NodeSpec
from dibs.simulator.entries import MAX_JOBS
from dibs.simulator.scenario import Arrival, Scenario
from dibs.simulator.traces.source import Source
from dibs.simulator.workload import Workload


class Skip(Exception):
    """A row is left out. The message is the cause, and is the same for all rows that share it."""


class Skips:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.counts: Counter[str] = Counter()
        self.first_lines: dict[str, int] = {}

    def add(self, cause: Skip | str, line: int) -> None:
        self.counts[str(cause)] += 1
        self.first_lines[str(cause)] = min(line, self.first_lines.get(str(cause), line))

    def check_some_are_left(self, count: int) -> None:
        if count > MAX_JOBS:
            raise self._source.refusal(f"It has {count:,} jobs, and a replay may have {MAX_JOBS:,}. Cut it shorter.")
        if not count:
            causes = [f"{cause} ({rows:,}, from line {self.first_lines[cause]})" for cause, rows in self.counts.items()]
            skipped = f" Rows skipped: {'; '.join(causes)}." if causes else ""
            raise self._source.refusal(f"It has no job that can be replayed.{skipped}")

    def workload(
        self, nodes: list[NodeSpec], arrivals: Iterable[Arrival], assumed: list[str], began: float | None = None
    ) -> Workload:
        """Jobs queue by their time, then in the order given."""
        in_order = sorted(arrivals, key=lambda arrival: arrival.at)
        self.check_some_are_left(len(in_order))
        scenario = Scenario(Policy(), nodes, in_order)
        return Workload(Path(self._source.name).name, scenario, self.counts, assumed, began, self.first_lines)
