"""What was offered, held and waiting over time. Every change counts for as long as it lasted, so nothing is sampled."""

import math
from collections.abc import Iterator, Mapping
from itertools import product, repeat
from operator import add

from dibs.core.state.model import State
from dibs.core.text.units import HOUR, MINUTE
from dibs.store.commits import Additions
from dibs.store.store import Store
from dibs.store.tables import levels

STEPS = (20, 2 * MINUTE, 10 * MINUTE, HOUR, 4 * HOUR)
PERIODS_KEPT = 180  # Of each step.
SAVE_EVERY = MINUTE

Level = tuple[int, ...]  # In the order of `levels.SUMS`.
Sums = dict[tuple[int, int], list[float]]  # Levels times seconds, by the step and start of a period.


def level_of(state: State) -> Level:
    return 1, *state.capacity[:3], *state.ledger.total, *state.queue.needed


def step_for(span: float) -> int:
    return next(step for step in STEPS if span <= step * PERIODS_KEPT)


def _oldest_kept(step: int, now: float) -> int:
    return (int(now // step) - PERIODS_KEPT) * step


def _periods(step: int, since: float, until: float) -> Iterator[tuple[int, float]]:
    """Each start, with the seconds that fall in that period."""
    for start in range(max(int(since // step) * step, _oldest_kept(step, until)), math.ceil(until), step):
        yield start, min(until, start + step) - max(since, start)


def _add(sums: Sums, step: int, level: Level, since: float, until: float) -> None:
    for start, seconds in _periods(step, since, until) if until > since else ():
        before = sums.get((step, start)) or [0] * len(level)
        sums[step, start] = [total + amount * seconds for total, amount in zip(before, level, strict=True)]


class History:
    """Its rows go along with a batch that is committed anyway, at most once a minute."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: Sums = {}
        self._fresh: Sums = {}  # Of the shortest step alone, which is all that most changes need add to.
        self._level: Level | None = None
        self._since = 0.0
        self._saved_at: float | None = None

    def before_commit(self, now: float, additions: Additions, *, is_last: bool) -> None:
        if self._saved_at is not None and (is_last or now >= self._saved_at + SAVE_EVERY):
            self._catch_up(now)
            self._spread()
            additions.levels = [
                {"step": step, "start": start, **dict(zip(levels.SUMS, sums, strict=True))}
                for (step, start), sums in self._unsaved.items()
            ]
            additions.others += [(levels.PRUNE, {"length": step, "first": _oldest_kept(step, now)}) for step in STEPS]

    def after_commit(self, state: State, additions: Additions) -> None:
        if additions.levels or self._saved_at is None:
            self._unsaved, self._saved_at = {}, state.now
        if (level := level_of(state)) != self._level:
            self._catch_up(state.now)
            self._level = level

    def means(self, step: int, first: int, now: float) -> dict[int, Mapping[str, float]]:
        """By the start of each period from `first` on, oldest first."""
        self._spread()
        sums = {key: each for key, each in self._unsaved.items() if key[0] == step}
        if self._level is not None:
            _add(sums, step, self._level, self._since, now)
        for row in self._store.read(levels.SINCE, length=step, first=first):
            more = sums.get((step, row["start"])) or [0] * len(levels.SUMS)
            sums[step, row["start"]] = [row[name] + amount for name, amount in zip(levels.SUMS, more, strict=True)]
        return {
            start: {name: total / totals[0] for name, total in zip(levels.SUMS, totals, strict=True)}
            for (_, start), totals in sorted(sums.items())
            if start >= first
        }

    def _catch_up(self, now: float) -> None:
        if self._level is not None:
            is_brief = now - self._since < STEPS[0]
            for step in STEPS[:1] if is_brief else STEPS:
                _add(self._fresh if is_brief else self._unsaved, step, self._level, self._since, now)
        self._since = max(self._since, now)

    def _spread(self) -> None:
        """A period of the shortest step lies within one of every other."""
        for ((_, start), fresh), step in product(self._fresh.items(), STEPS):
            key = step, start // step * step
            self._unsaved[key] = list(map(add, self._unsaved.get(key, repeat(0)), fresh))
        self._fresh = {}
