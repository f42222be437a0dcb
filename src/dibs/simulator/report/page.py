"""Gathers what the report's template shows."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from dibs.core.text.units import DAY, HOUR, MINUTE, format_count, format_duration, format_roughly
from dibs.simulator.findings import SIZES
from dibs.simulator.replays import Figures, Replay
from dibs.simulator.report.timelines import SLICES, Period, queue_plots, use_plots
from dibs.simulator.summary import sorted_waits
from dibs.simulator.wording import change_between, direction_of, figures_of, outline_of, shown_as
from dibs.simulator.workload import Workload

USERS_IN_COLOUR, USERS_AT_FIRST, USERS_LISTED = 7, 15, 100
_LONGEST_WAITS = (0, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 3 * DAY)  # Of each band but the last.


class Band(NamedTuple):
    name: str
    shares: list[float]  # Of the jobs, in each replay.


def report_of(workload: Workload, replays: Sequence[Replay]) -> str:
    simulations = [replay.simulation for replay in replays]
    period, users = Period.of(simulations), list(dict.fromkeys(user for each in replays for user in each.users))
    coloured = users[:USERS_IN_COLOUR]
    has_gpus = any(replay.findings["overall"]["gpu_utilisation"] for replay in replays)
    timelines = {"CPUs in use": use_plots(simulations, period, "cpu", coloured)}
    if has_gpus:
        timelines["GPUs in use"] = use_plots(simulations, period, "gpu", coloured)
    timelines["Jobs waiting to start"] = queue_plots(simulations, period)
    environment = Environment(
        loader=PackageLoader("dibs.simulator", "report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "roughly": format_roughly,
        "counted": format_count,
        "against": change_between,
        "each": _each,
        "shown": shown_as,
    }
    return environment.get_template("report.html").render(
        workload=workload,
        replays=replays,
        outline=outline_of(workload, replays[0]),
        direction=direction_of(replays),
        figures=list(figures_of(replays, format_roughly)),
        bands=_bands(replays),
        sizes=_sizes(replays),
        timelines=timelines,
        dates=period.ticks(workload.began),
        first_day=period.first_day(workload.began),
        slice_length=(period.last - period.first) / SLICES,
        has_gpus=has_gpus,
        has_refusals=any(replay.findings["refusals"] for replay in replays),
        coloured=coloured,
        users=users[:USERS_AT_FIRST],
        more_users=users[USERS_AT_FIRST:USERS_LISTED],
        unlisted_users=len(users[USERS_LISTED:]),
    )


def _each(rows: Sequence[Mapping[str, object] | None], key: str) -> list[object]:
    return [row.get(key) if row else None for row in rows]


def _bands(replays: Sequence[Replay]) -> list[Band]:
    """Up to the last that has a job."""
    ends = [format_duration(wait) for wait in _LONGEST_WAITS[1:]]
    names = ["No wait", f"Up to {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"Over {ends[-1]}"]
    bands = [Band(name, []) for name in names]
    for replay in replays:
        waits = sorted_waits(replay.simulation.lives.values(), replay.simulation.state.now)
        edges = [0, *(bisect_right(waits, longest) for longest in _LONGEST_WAITS), len(waits)]
        for band, (low, high) in zip(bands, pairwise(edges), strict=True):
            band.shares.append((high - low) / (len(waits) or 1))
    while len(bands) > 1 and not any(bands[-1].shares):
        bands.pop()
    return bands


def _sizes(replays: Sequence[Replay]) -> dict[str, list[Figures | None]]:
    """A policy may refuse every job of a size."""
    by_name = [replay.sizes for replay in replays]
    return {name: [each.get(name) for each in by_name] for name in SIZES if any(name in each for each in by_name)}
