"""What was held, and for how long. Time is in whole milliseconds, so sums are the same in any order."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dibs.core.accounting.ledger import Tally
from dibs.core.accounting.periods import LONGEST_PERIOD
from dibs.core.jobs.model import Job
from dibs.core.text.units import DAY, HOUR

TICKS_A_SECOND = 1000
TICKS_AN_HOUR, TICKS_A_DAY = HOUR * TICKS_A_SECOND, DAY * TICKS_A_SECOND


def ticks(seconds: float) -> int:
    return round(seconds * TICKS_A_SECOND)


def day_of(seconds: float) -> int:
    return ticks(seconds) // TICKS_A_DAY


class Stretch(NamedTuple):
    """A time during which one job's charge stayed the same."""

    user: str
    app: str | None
    start: int
    end: int
    held: Tally
    new_jobs: int = 0  # These two fall on the day that it ends.
    cpu_time: float = 0

    def by_day(self, first: int = 0) -> Iterator[tuple[int, int]]:
        """Each day from `first` on, with the ticks that fall in it."""
        for day in range(max(first, self.start // TICKS_A_DAY), self.end // TICKS_A_DAY + 1):
            yield day, min(self.end, (day + 1) * TICKS_A_DAY) - max(self.start, day * TICKS_A_DAY)


def open_stretch(job: Job, held: Tally, until: float, new_jobs: int = 0, cpu_time: float = 0) -> Stretch:
    """What the latest attempt has held that is not yet on record."""
    assert job.attempt is not None
    start = ticks(job.attempt.metered)
    return Stretch(job.user, job.terms.app, start, max(start, ticks(until)), held, new_jobs, cpu_time)


Days = Mapping[int, Mapping[str, int]]  # Thousandths times ticks, by day and then by "cpu" or "gpu".


class Trend(NamedTuple):
    """At any tick of the period, an account has spent `offset` plus the tick times what it is charged."""

    first_tick: int
    offset: int


class Meter:
    """The recent past, as far as budgets need it."""

    def __init__(self, spent: Mapping[str, Days] | None = None) -> None:
        self.spent = dict(spent or {})  # By user. A fork shares the days, so they are replaced and never changed.
        self.trends: dict[str, dict[str, Trend]] = {}  # By account and resource; worked out when first needed.

    def record(self, stretch: Stretch) -> None:
        oldest = stretch.end // TICKS_A_DAY - LONGEST_PERIOD
        days, held = dict(self.spent.get(stretch.user, ())), stretch.held
        while days and (first := min(days)) < oldest:
            del days[first]
        for day, length in stretch.by_day(oldest):
            old = days.get(day, {})
            days[day] = {"cpu": old.get("cpu", 0) + held.cpu * length, "gpu": old.get("gpu", 0) + held.gpu * length}
        self.spent[stretch.user] = days

    def follow(self, account: str, change: Tally, at: int) -> None:
        """Keeps the account's trends true when its charge changes."""
        trends = self.trends.get(account, {})
        for resource, (first_tick, offset) in trends.items():
            trends[resource] = Trend(first_tick, offset - change.of(resource) * max(at, first_tick))
