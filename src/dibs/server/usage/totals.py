"""What was held on some days, by user, group or app: in all, and day by day."""

from collections import defaultdict
from enum import StrEnum
from typing import Any

from dibs.core.accounting.metering import TICKS_AN_HOUR, open_stretch
from dibs.core.accounting.periods import format_day
from dibs.core.state.model import State
from dibs.core.text.units import GIB, WHOLE
from dibs.server.writer.loop import Writer
from dibs.store.tables import daily_use

NAMED_BY_DAY = 8

Json = dict[str, Any]


class By(StrEnum):
    USER = "user"
    GROUP = "group"
    APP = "app"


class Hours(StrEnum):
    CPU = "cpu_hours"
    GPU = "gpu_hours"
    MEMORY = "memory_gib_hours"

    @property
    def amount(self) -> str:
        return self.name.lower()

    def of(self, held: float) -> float:
        return round(held / (GIB if self is Hours.MEMORY else WHOLE) / TICKS_AN_HOUR, 6)


class Use:
    """What is on record, and what running jobs have held since. No group, or no app, has the empty name."""

    def __init__(self, writer: Writer, by: By, days: range) -> None:
        self._store, self._days, self._column = writer.store, days, "app" if by is By.APP else "user"
        self._running = _unrecorded(writer.state, days, self._column)
        self._sums: dict[str, Json] = defaultdict(lambda: dict.fromkeys(daily_use.AMOUNTS, 0))
        self._members: dict[str, set[str]] = defaultdict(set)  # The values of the column that count toward a name.
        for row in [*map(dict, self._store.read(daily_use.summed(days, self._column))), *self._running]:
            member = row[self._column]
            for name in (writer.person(member).groups or [""]) if by is By.GROUP else [member]:
                self._members[name].add(member)
                for amount in daily_use.AMOUNTS:
                    self._sums[name][amount] += row[amount]

    def rows(self) -> list[Json]:
        return [_row_view(name, self._sums[name]) for name in self._ranked("cpu")]

    def daily(self, hours: Hours) -> Json:
        ranked = [name for name in self._ranked(hours.amount) if self._sums[name][hours.amount]]
        named, rest = ranked[:NAMED_BY_DAY], ranked[NAMED_BY_DAY:]
        sets = [*(self._members[name] for name in named), {each for name in rest for each in self._members[name]}]
        held: dict[int, list[float]] = defaultdict(lambda: [0] * len(sets))
        for recorded in self._store.read(daily_use.by_day(self._days, hours.amount, self._column, sets)):
            held[recorded["day"]] = [recorded[f"set_{index}"] for index in range(len(sets))]
        for row in self._running:
            for index, members in enumerate(sets):
                held[row["day"]][index] += row[hours.amount] if row[self._column] in members else 0
        days = [
            {"day": format_day(day), "hours": list(map(hours.of, amounts[:-1])), "others": hours.of(amounts[-1])}
            for day, amounts in sorted(held.items())
            if any(amounts)
        ]
        return {"names": [name or None for name in named], "days": days}

    def _ranked(self, amount: str) -> list[str]:
        return sorted(self._sums, key=lambda name: (-self._sums[name][amount], name))


def _unrecorded(state: State, days: range, column: str) -> list[Json]:
    """As rows of `daily_use`. Each running job is looked at, so this is kept lean."""
    sums: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0, 0, 0])
    for node in state.nodes.values():
        for job in node.tenants.values():
            stretch = open_stretch(job, held := state.ledger.of_job(job), state.now)
            for day, length in stretch.by_day(days.start):
                row = sums[day, getattr(stretch, column) or ""]
                row[:] = row[0] + held.cpu * length, row[1] + held.gpu * length, row[2] + held.memory * length
    return [
        {"day": day, column: name, "cpu": cpu, "gpu": gpu, "memory": memory, "jobs": 0, "cpu_time": 0}
        for (day, name), (cpu, gpu, memory) in sums.items()
        if day in days
    ]


def _row_view(name: str, sums: Json) -> Json:
    hours = {each.value: each.of(sums[each.amount]) for each in Hours}
    return {"name": name or None, "jobs": sums["jobs"], **hours, "cpu_time": round(sums["cpu_time"], 3)}
