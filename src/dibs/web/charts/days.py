"""Usage by day, from the API's report to stacked columns."""

import math
from datetime import date, timedelta
from typing import NamedTuple

from dibs import plots
from dibs.plots import Tick
from dibs.web.api import Json
from dibs.web.charts.colours import REST, colours_of

MOST_COLUMNS = 92
MOST_LABELS = 8


class Series(NamedTuple):
    name: str
    colour: str
    path: str


class Column(NamedTuple):
    first_day: date
    hours: list[float]  # Of each series.


class Days(NamedTuple):
    days_in_column: int
    series: list[Series]
    columns: list[Column]
    ticks: list[Tick]
    labels: list[Tick]


def days_of(report: Json) -> Days | None:
    """A long period has a column for each week, or for several."""
    if not (days := report["daily"]["days"]):
        return None
    since, until = date.fromisoformat(report["since"]), date.fromisoformat(report["until"])
    length = (until - since).days + 1
    each = 1 if length <= MOST_COLUMNS else 7 * math.ceil(length / 7 / MOST_COLUMNS)
    keys = _keys(report, has_others=any(day["others"] for day in days))
    columns = [Column(since + timedelta(offset), [0] * len(keys)) for offset in range(0, length, each)]
    for day in days:
        sums = columns[(date.fromisoformat(day["day"]) - since).days // each].hours
        sums[:] = map(sum, zip(sums, [*day["hours"], day["others"]], strict=False))

    values = plots.round_values(max(sum(column.hours) for column in columns))
    paths = plots.stacks([column.hours for column in columns], values[-1])
    manner = "%b %Y" if length > 366 else "%-d %b"
    return Days(
        each,
        [Series(*key, path) for key, path in zip(keys, paths, strict=True)],
        columns,
        [Tick(plots.depth(value, values[-1]), plots.short(value)) for value in values],
        plots.spread([column.first_day.strftime(manner) for column in columns], MOST_LABELS),
    )


def colours_in(report: Json) -> dict[str | None, str]:
    names = report["daily"]["names"]
    colours = colours_of(name or "" for name in names)
    return {name: colours[name or ""] for name in names}


def _keys(report: Json, *, has_others: bool) -> list[tuple[str, str]]:
    named = [(name or f"No {report['by']}", colour) for name, colour in colours_in(report).items()]
    return [*named, (f"Other {report['by']}s", REST)] if has_others else named
