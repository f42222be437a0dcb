"""Use over time, from the API's periods to a small plot for each resource and one for the queue."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import NamedTuple

from dibs import plots
from dibs.core.text.units import DAY, MINUTE
from dibs.plots import Plateau, Tick
from dibs.web import wording
from dibs.web.api import Json
from dibs.web.charts.holdings import NAMES, figure


class Trend(NamedTuple):
    name: str
    summary: str
    ticks: list[Tick]
    area: str
    line: str
    offered: str


class History(NamedTuple):
    """`times` are its start and any distinct middle, and `manner` is how the page's script is to write them."""

    trends: list[Trend]
    times: list[datetime]
    manner: str


def history_of(history: Json) -> History | None:
    """It begins where the records do, so that a new site's first minutes are not a sliver."""
    if not (periods := history["periods"]):
        return None
    first, length = periods[0]["start"], periods[-1]["start"] + history["step"] - periods[0]["start"]
    spans = [
        (round(100 * (start - first) / length, 2), round(100 * (start + history["step"] - first) / length, 2))
        for start in (period["start"] for period in periods)
    ]
    times = [datetime.fromtimestamp(at, UTC) for at in (first, first + length // 2)[: 1 + (length > 4 * MINUTE)]]
    return History(list(_trends(periods, spans)), times, "day" if length > 2 * DAY else "clock")


def _trends(periods: Sequence[Json], spans: Sequence[tuple[float, float]]) -> Iterator[Trend]:
    def plateaus(values: Sequence[float]) -> list[Plateau]:
        return [Plateau(*span, value) for span, value in zip(spans, values, strict=True)]

    for resource, name in NAMES.items():
        held, offered = ([period[kind][resource] for period in periods] for kind in ("used", "offered"))
        if top := max(*held, *offered):
            summary = f"{fmean(held) / (fmean(offered) or top):.0%} held on average"
            ticks = [Tick(plots.depth(value, top), _rounded(resource, value)) for value in (0, top / 2, top)]
            paths = plots.area(plateaus(held), top), plots.line(plateaus(held), top), plots.line(plateaus(offered), top)
            yield Trend(name, summary, ticks, *paths)
    waiting = [period["waiting_jobs"] for period in periods]
    values = plots.round_values(max(2, *waiting), intervals=2)
    ticks = [Tick(plots.depth(value, values[-1]), plots.short(value)) for value in values]
    paths = plots.area(plateaus(waiting), values[-1]), plots.line(plateaus(waiting), values[-1]), ""
    yield Trend("Waiting jobs", f"{wording.number(fmean(waiting), 1)} on average", ticks, *paths)


def _rounded(resource: str, value: float) -> str:
    """Short enough for an axis."""
    if resource != "memory":
        return plots.short(round(value, 2))
    return re.sub(r"(?<=\d\d)\.\d+", "", figure(resource, value))
