"""A trace's text, and the count of its rows that are left out."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal
from dibs.core.resources import NodeSpec
from dibs.simulator.entries import MAX_JOBS
from dibs.simulator.scenario import Arrival, Scenario
from dibs.simulator.workload import Workload

_GZIP_MARK = b"\x1f\x8b"
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Source(NamedTuple):
    name: str
    text: str

    @classmethod
    def at(cls, path: Path) -> "Source":
        return cls.of(path.read_bytes(), str(path))

    @classmethod
    def of(cls, data: bytes, name: str) -> "Source":
        """One stray byte in a job's name must not cost a year of records."""
        try:
            data = gzip.decompress(data) if data.startswith(_GZIP_MARK) else data
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise Refusal("invalid", f"{name} is a gzip file that is damaged or cut short. Copy it again.") from None
        return cls(name, data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n"))

    @property
    def exact_text(self) -> str:
        """For what people write, where a byte that is not UTF-8 would change a name."""
        if "\N{REPLACEMENT CHARACTER}" in self.text:
            raise self.not_text()
        return self.text

    def not_text(self) -> Refusal:
        return Refusal("invalid", f"{self.name} is not UTF-8 text. Save it as UTF-8, plain or gzipped.")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, with their numbers, and without what pasting from a terminal or a page adds."""
        lines = _DECORATION.sub("", self.text).replace("\N{NO-BREAK SPACE}", " ").split("\n")
        return ((number, line) for number, line in enumerate(lines, 1) if line.strip() and not line.startswith("```"))

    def refusal(self, message: str, line: int | None = None) -> Refusal:
        return Refusal("invalid", f"{self.name}{f', line {line}' if line else ''}: {message}")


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
