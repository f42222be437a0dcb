"""Use and the queue over time. Each is cut into the same number of slices, however many jobs there were."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from dibs import plots
from dibs.core.text.units import DAY, HOUR, MINUTE, WHOLE, format_duration
from dibs.plots import Plateau, Tick
from dibs.simulator.simulation import Simulation
from dibs.simulator.summary import period_of, waiting_times

SLICES = 125
_MOST_TICKS = 5
_WHOLE_DATE = "%-d %b %Y"
_TICK_STEPS = (
    *(count * unit for unit in (1, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * DAY for days in (1, 2, 4, 7, 14, 30, 60, 90, 180, 365)),
)

Level = tuple[float, float, float]  # From when, to when, and how much.
Series = list[float]  # The mean in each slice.


class Plot(NamedTuple):
    """Paths are in a box of 100 by 100."""

    layers: list[tuple[str, str]]  # A style and a path, from the back to the front.
    ticks: list[Tick]
    description: str
    note: str = ""


class Period(NamedTuple):
    first: float
    last: float

    @classmethod
    def of(cls, simulations: Iterable[Simulation]) -> "Period":
        """One in which nothing was let in has no period of its own."""
        periods = [period for period in map(period_of, simulations) if any(period)] or [(0, 0)]
        first = min(first for first, _ in periods)
        return cls(first, max(first + 1, *(last for _, last in periods)))

    def sliced(self, levels: Iterable[Level]) -> Series:
        series, scale = [0.0] * SLICES, SLICES / (self.last - self.first)
        for start, end, level in levels:
            left, right = max(0, (start - self.first) * scale), min(SLICES, (end - self.first) * scale)
            for index in range(int(left), math.ceil(right)):
                series[index] += level * (min(right, index + 1) - max(left, index))
        return series

    def ticks(self, began: float | None) -> list[Tick]:
        """Dates where the workload has them, and otherwise the time since the start."""
        length = self.last - self.first
        step = next((step for step in _TICK_STEPS if length / step <= _MOST_TICKS), length // (4 * DAY) * DAY)
        origin = 0 if began is None else began + self.first
        moments = range(math.ceil(origin / step), math.floor((origin + length) / step) + 1)
        label = format_duration if began is None else lambda moment: _date(moment, step)
        return [Tick(round(100 * (each * step - origin) / length, 2), label(each * step)) for each in moments]

    def first_day(self, began: float | None) -> str:
        return "" if began is None else _written(began + self.first, _WHOLE_DATE)


def _date(moment: float, step: float) -> str:
    form = "%H:%M:%S" if step < MINUTE else "%H:%M" if step < DAY and moment % DAY else "%-d %b"
    return _written(moment, form if step < 30 * DAY else _WHOLE_DATE)


def _written(moment: float, form: str) -> str:
    try:
        return datetime.fromtimestamp(moment, UTC).strftime(form)
    except (ValueError, OverflowError, OSError):  # Past the year 9999.
        return ""


def use_plots(simulations: Sequence[Simulation], period: Period, resource: str, users: Sequence[str]) -> list[Plot]:
    """On one scale. Each of `users` has a colour, and the others share one."""
    offered = [period.sliced(_offered(each, period, resource)) for each in simulations]
    stacks = [_stack(each, period, resource, users) for each in simulations]
    capacity, busiest = max(map(max, offered)), max(max(stack["rest"]) for stack in stacks)
    is_dwarfed = 0 < busiest < capacity / 5  # On the scale of the machine there would be nothing to see.
    ticks, top = _axis(busiest if is_dwarfed else capacity)
    found = []
    for stack, own in zip(stacks, offered, strict=True):
        layers = [(f"area hue-{hue}", plots.area(_plateaus(total), top)) for hue, total in reversed(stack.items())]
        ceiling = [] if is_dwarfed else [("offered", plots.line(_plateaus(own), top))]
        found.append(Plot(layers + ceiling, ticks, _extent(stack["rest"]), f"of {max(own):,.0f}"))
    return found


def queue_plots(simulations: Sequence[Simulation], period: Period) -> list[Plot]:
    queues = [period.sliced(_waits(each)) for each in simulations]
    ticks, top = _axis(max(1, *map(max, queues)))
    return [
        Plot([(f"area policy-{index}", plots.area(_plateaus(queue), top))], ticks, _extent(queue))
        for index, queue in enumerate(queues)
    ]


def _offered(simulation: Simulation, period: Period, resource: str) -> Iterable[Level]:
    return ((start, end, getattr(nodes, resource) / WHOLE) for start, end, nodes in simulation.cloud.offered(*period))


def _stack(simulation: Simulation, period: Period, resource: str, users: Sequence[str]) -> dict[str, Series]:
    """The top of each colour, from the bottom up."""
    hues = {user: str(index) for index, user in enumerate(users)}
    levels: dict[str, list[Level]] = {hue: [] for hue in (*hues.values(), "rest")}
    for job, start, end in simulation.spans:
        levels[hues.get(job.user, "rest")].append((start, end, getattr(job.terms.request, resource) / WHOLE))
    stack, total = {}, [0.0] * SLICES
    for hue, own in levels.items():
        total = stack[hue] = [below + more for below, more in zip(total, period.sliced(own), strict=True)]
    return stack


def _waits(simulation: Simulation) -> Iterable[Level]:
    return ((start, end, 1) for start, end in waiting_times(simulation.lives.values(), simulation.state.now))


def _axis(most: float) -> tuple[list[Tick], float]:
    values = plots.round_values(round(most, 6))
    return [Tick(plots.depth(value, values[-1]), plots.short(value)) for value in values], values[-1]


def _plateaus(series: Series) -> list[Plateau]:
    """Values that differ only by rounding errors make one plateau."""
    edges = [100 * index / SLICES for index in range(SLICES + 1)]
    return [Plateau(edges[index], edges[index + 1], round(value, 4)) for index, value in enumerate(series)]


def _extent(series: Series) -> str:
    return f"{sum(series) / SLICES:,.1f} on average, and {max(series):,.1f} at the busiest."
