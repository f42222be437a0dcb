"""Which jobs a listing has, and which page of them."""

from collections.abc import Iterator
from contextlib import suppress
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from dibs.core.jobs.ids import NO_TASK, JobId
from dibs.core.jobs.model import UNFINISHED, JobState
from dibs.store.schema import jobs
from dibs.store.store import Store

ROWS_IN_A_STRETCH = 10_000
ALL_NUMBERS = range(1, 2**62)

_AS_THE_DATABASES_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


class Filter(NamedTuple):
    """An array matches if any of its tasks does."""

    finished_too: bool = True
    state: JobState | None = None  # It overrules `finished_too`.
    user: str | None = None
    app: str | None = None
    search: str | None = None  # A part of the name, or the id.
    numbers: range | None = None

    @property
    def is_indexed(self) -> bool:
        """No index finds a part of a name, and each of the others serves one filter."""
        return not self.search and sum(each is not None for each in (self.state, self.user, self.app)) < 2

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if unfinished := self.state in UNFINISHED or not (self.state or self.finished_too):
            yield jobs.c.finished.is_(None)
        if self.state is not None:
            yield jobs.c.state == self.state
        for column, value in (jobs.c.user, self.user), (jobs.c.app, self.app):
            if value is not None:
                # SQLite would take the column's own index, and step over all that the user or app has ever run.
                yield (column.concat("") if unfinished else column) == value
        if self.search:
            yield _found_by(self.search)
        if self.numbers is not None:
            first, last = self.numbers.start, self.numbers.stop - 1
            yield jobs.c.number == first if first == last else jobs.c.number.between(first, last)


def _found_by(text: str) -> ColumnElement[bool]:
    found = func.lower(jobs.c.name).contains(text.translate(_AS_THE_DATABASES_LOWER), autoescape=True)
    with suppress(ValueError):
        number, task = JobId.parse(text)
        found |= jobs.c.number == number if task == NO_TASK else (jobs.c.number == number) & (jobs.c.task == task)
    return found


class Page(NamedTuple):
    """It runs from the newest down; or, given `after`, from there up."""

    limit: int
    before: JobId | None = None
    after: JobId | None = None

    def order(self, *columns: ColumnElement[Any]) -> list[ColumnElement[Any]]:
        return [column.asc() if self.after else column.desc() for column in columns]


def stretches(store: Store, page: Page) -> Iterator[range]:
    """All the numbers that the page could hold, in its order, cut so that each stretch is quickly searched."""
    number = jobs.c.number
    low = page.after.number if page.after else ALL_NUMBERS.start
    high = page.before.number + 1 if page.before else ALL_NUMBERS.stop
    while low < high:
        ahead = select(number).where(number >= low, number < high).order_by(*page.order(number))
        if not (edge := store.read(ahead.offset(ROWS_IN_A_STRETCH).limit(1))):
            yield range(low, high)
            return
        if page.after:
            yield range(low, low := edge[0]["number"] + 1)
        else:
            yield range(edge[0]["number"], high)
            high = edge[0]["number"]
