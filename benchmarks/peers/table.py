"""The figures as one Markdown table, with the targets."""

from collections.abc import Mapping
from typing import NamedTuple

from benchmarks.markdown import print_heads, print_row
from benchmarks.peers.measures import QUEUE

Figures = Mapping[str, Mapping[str, float]]  # By system, then by measure.


class Row(NamedTuple):
    title: str
    unit: str
    rivals: tuple[str, ...] = ()  # The target is a ratio to the best of these.
    target: float = 1

    @property
    def more_is_better(self) -> bool:
        return self.unit == "/s"


ROWS = {
    "one_by_one": Row("Trivial jobs finished, submitted one by one", "/s", ("Slurm", "Nomad"), 15),
    "array": Row("The same, as arrays", "/s", ("Slurm", "Nomad"), 15),
    "start_api": Row("Submit to start, API", "ms", ("Nomad",), 0.2),
    "start_command": Row("Submit to start, command line", "ms", ("Nomad",)),
    "submissions": Row("Submissions, one client", "/s", ("Slurm",), 2),
    "listing": Row(f"Listing {QUEUE:,} jobs, command line", "ms", ("Nomad",)),
    "idle_memory": Row("Memory, idle", "MB"),
    "queue_memory": Row(f"Memory, with {QUEUE:,} pending", "MB"),
}


def print_table(figures: Figures, versions: Mapping[str, str]) -> None:
    print_heads("Measure", *(f"{name} {versions[name]}" for name in figures), "Dibs's ratio", "Target")
    for key, row in ROWS.items():
        known = {name: each[key] for name, each in figures.items() if key in each}
        cells = (amount(known[name], row) if name in known else "" for name in figures)
        print_row([row.title, *cells, *_verdict(row, known)])


def amount(figure: float, row: Row) -> str:
    return f"{figure:,.{1 if figure < 20 else 0}f} {row.unit}"


def _verdict(row: Row, known: Mapping[str, float]) -> tuple[str, str]:
    if not row.rivals or not known.keys() >= {"Dibs", *row.rivals}:
        return "", ""
    best = (max if row.more_is_better else min)(row.rivals, key=known.__getitem__)
    ratio = known["Dibs"] / known[best]
    is_met = ratio >= row.target if row.more_is_better else ratio <= row.target
    target = f"{row.target:g} or {'more' if row.more_is_better else 'less'}: {'met' if is_met else 'missed'}"
    return f"{ratio:.2f} of {best}", target
