"""Finds the columns of sacct's output, and splits its lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dibs.simulator.traces.sacct.values import moment
from dibs.simulator.traces.skips import Skip

Row = dict[str, str]  # By the column's name in lower case.
# Rows so far, by the cells given back and those that must be sure.
_Ways = dict[tuple[int, tuple[str, ...]], list[str]]

# Of those that begin alike, the first is what a shortened name stands for.
_READ = (
    *("jobid", "jobidraw", "jobname", "cluster", "user", "uid", "account", "partition", "state", "nodelist"),
    *("submit", "eligible", "start", "end", "elapsed", "elapsedraw", "suspended", "timelimit", "timelimitraw"),
    *("alloccpus", "ncpus", "reqcpus", "nnodes", "allocnodes", "reqnodes", "reqmem"),
    *("alloctres", "reqtres", "allocgres", "reqgres"),
)
_KNOWN = {*_READ, "exitcode", "maxrss", "maxvmsize", "ntasks", "totalcpu", "cputime", "qos", "group", "priority"}

# sacct quotes nothing, so these may hold the delimiter. Each has what its cell must then look like.
_TRES = r"(?!(?:.*,)?([^,=]+)=.*,\1=)(?:[^,=|;]+=[^,=|;]*(?:,(?=.)|$))*"
_ELASTIC = {
    **dict.fromkeys(("jobname", "constraints", "submitline", "workdir", "stdout", "stderr", "extra"), r".*"),
    **dict.fromkeys(("comment", "admincomment", "systemcomment"), r".*"),
    **dict.fromkeys(("alloctres", "reqtres"), _TRES),
    **dict.fromkeys(("allocgres", "reqgres", "partition"), r"[^|;=]*"),
    "nodelist": r"(?:[\w .,-]|\[[0-9,-]*\])*",
    "jobid": r"[0-9][^,|;\[]*(?:\[[^]]*\])?",
}
_RIGID = {
    **dict.fromkeys(("submit", "eligible", "start", "end"), r"[0-9]{4}.{5,}|(?i:Unknown|None)|"),
    **dict.fromkeys(("elapsed", "timelimit"), r"[0-9].*|(?i:UNLIMITED|Partition_Limit|INVALID)|"),
    **dict.fromkeys(("alloccpus", "ncpus", "reqcpus", "nnodes", "elapsedraw"), r"[0-9.]*K?"),
    "state": r"(?:[A-Z_]+|(?i:completed|failed|cancelled|timeout|running|pending))(?i: by \w+)?",
    "exitcode": r"[0-9]+:[0-9]+|",
}
_MOST_EXTRA_CELLS = 100
_MISSHAPEN = "cells that do not line up with the columns"


@dataclass(frozen=True)
class Layout:
    heads: Sequence[str]
    delimiter: str | None  # None where spaces are between the cells.
    ends: Sequence[int] = ()  # With spaces: where each column ends, if that is known.

    def row(self, line: str) -> Row:
        cells = self._delimited(line, self.delimiter) if self.delimiter else self._aligned(line) or _words(line)
        if len(cells) != len(self.heads):
            raise Skip(_MISSHAPEN)
        return {head: cell.strip() for head, cell in zip(self.heads, cells, strict=True)}

    def _delimited(self, line: str, delimiter: str) -> list[str]:
        cells, wanted = _split(line, delimiter), len(self.heads)
        if len(cells) > wanted and not cells[-1].strip():  # From --parsable. A last cell that is empty comes back.
            cells.pop()
        if len(cells) > wanted:
            return _rejoined(self.heads, cells, delimiter) or _rejoined(self.heads, [*cells, ""], delimiter)
        return cells + [""] * (wanted - len(cells)) if delimiter == "\t" else cells  # Editors trim tabs.

    def _aligned(self, line: str) -> list[str]:
        """sacct pads by bytes. Empty if some value runs across the end of its column."""
        data = line.encode()
        if not self.ends or any(data[end : end + 1].strip() for end in self.ends[:-1]):
            return []
        edges = zip([0, *self.ends[:-1]], [*self.ends[:-1], None], strict=True)
        return [data[start:end].decode(errors="replace") for start, end in edges]


def _split(line: str, delimiter: str) -> list[str]:
    """Quotes come from a spreadsheet, and never from sacct."""
    if '"' in line and len(delimiter) == 1 and (delimiter != "|" or line.startswith('"')):
        try:
            return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True))
        except csv.Error:
            pass
    return line.split(delimiter)


def _words(line: str) -> list[str]:
    return re.findall(r"(?i:CANCELLED by \w+|None assigned)|[0-9]{4}-[0-9-]{5} [0-9]+:\S+|\S+", line)


def _rejoined(heads: Sequence[str], cells: list[str], delimiter: str) -> list[str]:
    """Gives surplus cells back to the values that they were split from. Empty unless that leaves no doubt."""
    extra = len(cells) - len(heads)
    ways: _Ways = {(0, ()): []}
    for index, head in enumerate(heads if extra <= _MOST_EXTRA_CELLS else ()):
        shape, further = re.compile(_ELASTIC.get(head) or _RIGID.get(head, ".*")), _Ways()
        for (used, sure), row in ways.items():
            for more in range(extra - used + 1 if head in _ELASTIC else 1):
                cell = delimiter.join(cells[index + used : index + used + more + 1])
                if shape.fullmatch(cell.strip()):
                    key = used + more, (*sure, cell) if head in _READ and head not in _ELASTIC else sure
                    further[key] = further.get(key) or [*row, cell]
        ways = further
    found = [row for (used, _), row in ways.items() if used == extra]
    return found[0] if len(found) == 1 else []


def _head(name: str) -> str:
    """sacct takes the start of a name for the whole, and cuts a heading to its column's width."""
    name = re.sub(r"%.*|[\s\"'#_+]", "", name).lower()
    name = "jobname" if name == "name" else name
    return name if name in _KNOWN or len(name) < 3 else next((each for each in _READ if each.startswith(name)), name)


def layout_under(line: str) -> Layout | None:
    """If the line is sacct's header."""
    names = [] if re.search(r"[0-9]|\bsacct\b", line) else list(re.finditer(r"[A-Za-z_]+\+?", line))
    if sum(name[0].lower() in _KNOWN for name in names) < max(2, len(names) / 5):
        return None
    gaps = [line[left.end() : right.start()] for left, right in pairwise(names)]
    marks = Counter(filter(None, (gap.strip(" \t\"'") or "\t" * ("\t" in gap) for gap in gaps)))
    if delimiter := max(marks, key=marks.__getitem__, default=None):
        return Layout([_head(cell) for cell in _without_last_bar(_split(line, delimiter))], delimiter)
    return Layout([_head(name[0]) for name in names], None, [name.end() for name in names])


def _without_last_bar(cells: list[str]) -> list[str]:
    return cells if cells[-1].strip() else cells[:-1]


def layout_named(columns: str, first_row: str) -> Layout:
    """For rows with no header, given what was after --format."""
    heads = [_head(name) for name in re.findall(r"[^\s,|]+", columns)]
    return Layout(heads, next((each for each in "|;\t," if first_row.count(each) >= max(1, len(heads) - 1)), None))


def is_command(line: str) -> bool:
    return re.search(r"(?:^|[\s$#>%/])sacct(?:\s+[-\\]|\s*$)", line) is not None


def _is_typed(line: str, layout: Layout | None) -> bool:
    """A command, the rest of one, or a bare prompt. A job's name may look like any of them."""
    if not (is_command(line) or re.fullmatch(r"\s*-.*|.{0,80}[$#%>]\s*", line)):
        return False
    try:
        row = layout.row(line) if layout else {}
    except Skip:
        return True
    return all(moment(row.get(head, "")) is None for head in ("submit", "eligible"))


def rows_in(lines: Iterator[tuple[int, str]], columns: str | None) -> Iterator[tuple[int, str, Layout | None]]:
    """Each line that may be a job, with the layout that it is under. Several outputs may follow one another."""
    layout: Layout | None = None
    for number, line in lines:
        if found := layout_under(line):
            layout = found
        elif re.fullmatch(r"[-=+|: \t]+", line):
            if layout and layout.delimiter is None and len(rules := list(re.finditer("-+", line))) == len(layout.heads):
                layout = Layout(layout.heads, None, [rule.end() for rule in rules])
        elif _is_typed(line, layout):
            if named := re.search(r"(?:--format[= ]|\s-[A-Za-z]*?o|SACCT_FORMAT=)\s*[\"']?([A-Za-z][\w,%-]+)", line):
                columns, layout = named[1], None
        elif re.search(r"\w", line):
            if layout is None and columns and re.search("[0-9]", line):
                layout = layout_named(columns, line)
            yield number, line, layout
