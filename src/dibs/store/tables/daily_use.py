"""What each user has held, by day and app."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import Select, case, func, select
from sqlalchemy.dialects.sqlite import insert

from dibs.core.accounting.metering import TICKS_A_DAY, Stretch
from dibs.store.jobs.rows import Values
from dibs.store.schema import daily_use

AMOUNTS = ("cpu", "gpu", "memory", "jobs", "cpu_time")

_INSERT = insert(daily_use)
ADD = _INSERT.on_conflict_do_update(
    index_elements=list(daily_use.primary_key),
    set_={name: daily_use.c[name] + _INSERT.excluded[name] for name in AMOUNTS},
)


def rows_from(stretches: Iterable[Stretch]) -> list[Values]:
    sums: dict[tuple[int, str, str], Values] = defaultdict(lambda: dict.fromkeys(AMOUNTS, 0))
    for stretch in stretches:
        whose, held = (stretch.user, stretch.app or ""), stretch.held
        for day, length in stretch.by_day():
            row = sums[day, *whose]
            row["cpu"] += held.cpu * length
            row["gpu"] += held.gpu * length
            row["memory"] += float(held.memory * length)
        last = sums[stretch.end // TICKS_A_DAY, *whose]
        last["jobs"] += stretch.new_jobs
        last["cpu_time"] += stretch.cpu_time
    return [{"day": day, "user": user, "app": app, **row} for (day, user, app), row in sums.items()]


def summed(days: range, *by: str) -> Select[tuple[object, ...]]:
    sums = (func.sum(daily_use.c[name]).label(name) for name in AMOUNTS)
    keys = [daily_use.c[name] for name in by]
    within = daily_use.c.day.between(days.start, days.stop - 1)
    return select(*keys, *sums).where(within).group_by(*keys).order_by(*keys)


def by_day(days: range, amount: str, column: str, sets: Sequence[Collection[str]]) -> Select[tuple[object, ...]]:
    """Each day, with the amount in the rows whose `column` is in each set: `set_0`, `set_1` and so on."""
    sums = (func.sum(case((daily_use.c[column].in_(names), daily_use.c[amount]), else_=0)) for names in sets)
    within = daily_use.c.day.between(days.start, days.stop - 1)
    labelled = (each.label(f"set_{index}") for index, each in enumerate(sums))
    return select(daily_use.c.day, *labelled).where(within).group_by(daily_use.c.day)
