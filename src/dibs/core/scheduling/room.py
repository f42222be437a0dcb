"""What-if arithmetic on one node: what a job could use once certain others have left."""

from collections.abc import Iterable
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.resources import Amount


class Freed(NamedTuple):
    job: Job
    amount: Amount


class Bound(NamedTuple):
    """A ceiling on what may be used. It does not rise when a job leaves whose leaving it already counts on."""

    amount: Amount
    counted: frozenset[JobId] = frozenset()

    def after(self, departures: list[Freed]) -> "Bound":
        counted = self.counted
        return Bound(self.amount.plus_all(freed for job, freed in departures if job.id not in counted), counted)


class Room(NamedTuple):
    """The least of several bounds: what is free, and what each hold in front can spare."""

    bounds: tuple[Bound, ...]

    @property
    def amount(self) -> Amount:
        least = self.bounds[0].amount
        for bound in self.bounds[1:]:
            least = least.at_most(bound.amount)
        return least

    def after(self, departures: Iterable[Freed]) -> "Room":
        leaving = list(departures)
        return Room(tuple(bound.after(leaving) for bound in self.bounds)) if leaving else self

    def without(self, departure: Freed) -> "Room":
        """Undoes `after` for one job."""
        return self.after([Freed(departure.job, Amount() - departure.amount)])

    @property
    def counted(self) -> frozenset[JobId]:
        counted = self.bounds[0].counted
        for bound in self.bounds[1:]:
            counted |= bound.counted
        return counted
