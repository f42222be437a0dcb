"""Who would wait longer or less, and whether that is more than chance."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from dibs.documents.policy.preview_views import Change, WaitsView
from dibs.simulator.preview.replaying import Wait

LEAST_SECONDS, LEAST_OF_THE_WAIT, LEAST_OF_THE_RUN = 1, 0.1, 0.01

Rounds = Sequence[Sequence[Wait]]  # The first is history as it was. The others have had their run times shaken.


def matters(before: float, after: float, runs_for: float) -> bool:
    least = max(LEAST_SECONDS, LEAST_OF_THE_WAIT * min(before, after), LEAST_OF_THE_RUN * runs_for)
    return abs(after - before) >= least


def compared(rounds: Rounds, names_of: Callable[[str], Iterable[str]]) -> list[WaitsView]:
    """A row for each name that a user goes under. The largest clear changes come first."""
    by_name: dict[str, list[list[Wait]]] = defaultdict(lambda: [[] for _ in rounds])
    for index, waits in enumerate(rounds):
        for wait in waits:
            for name in names_of(wait.user):
                by_name[name][index].append(wait)
    rows = [_view(name, own) for name, own in sorted(by_name.items()) if own[0]]
    order = ("longer", "shorter", "unclear", "same")
    return sorted(rows, key=lambda row: (order.index(row["change"]), -abs(row["after"] - row["before"])))


def _view(name: str, rounds: Rounds) -> WaitsView:
    befores = [fmean(wait.before for wait in waits) for waits in rounds if waits]
    afters = [fmean(wait.after for wait in waits) for waits in rounds if waits]
    return {
        "name": name,
        "jobs": len(rounds[0]),
        "before": befores[0],
        "after": afters[0],
        "longest_before": max(wait.before for wait in rounds[0]),
        "longest_after": max(wait.after for wait in rounds[0]),
        "change": _change(befores, afters, fmean(wait.ran_for for wait in rounds[0])),
    }


def _change(befores: list[float], afters: list[float], runs_for: float) -> Change:
    """Clear only if every round under one policy is beyond every round under the other."""
    if not matters(befores[0], afters[0], runs_for):
        return "same"
    if min(afters) > max(befores):
        return "longer"
    return "shorter" if max(afters) < min(befores) else "unclear"
