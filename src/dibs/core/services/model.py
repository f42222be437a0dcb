"""Services. Each revision of one is a submission, and each replica a task of that, so the scheduler sees only jobs."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job, Terms
from dibs.core.policy.model import Listen
from dibs.core.policy.people import Audience
from dibs.core.reasons import Reason
from dibs.core.services.replicas import Check
from dibs.core.text.units import MINUTE

MOST_REPLICAS = 10_000


class TieBreak(StrEnum):
    NEWEST = "newest"
    OLDEST = "oldest"
    EMPTY_NODE = "empty-node"


class Autoscale(NamedTuple):
    least: int
    most: int
    per_replica: float = 1  # How much of the pushed demand one replica serves.
    busy_share: float | None = None  # The most of the replicas that should be busy.
    cooldown: float = 5 * MINUTE


class Settings(NamedTuple):
    """What can change without restarting anyone."""

    tie_break: TieBreak = TieBreak.NEWEST
    autoscale: Autoscale | None = None
    idle_timeout: float | None = None
    shared_with: Audience = ()


class Revision(NamedTuple):
    """What new replicas are made from. Its command is in the store, under the submission's number."""

    number: int
    terms: Terms
    check: Check | None = None
    listen: Listen | None = None


class Lull(NamedTuple):
    """A time in which fewer replicas would have done."""

    since: float
    peak: int


class Load(NamedTuple):
    """How many replicas are busy: at one moment, and on average until then."""

    at: float
    busy: int
    average: float


@dataclass(slots=True, eq=False)
class Service:
    id: int  # The number of its first revision.
    owner: str
    name: str
    revision: Revision
    settings: Settings
    started: float
    wanted: int = 0
    stopped: Reason | None = None
    next_task: int = 0
    deadline: float | None = None  # When those still to go for the count are interrupted,
    rollout_deadline: float | None = None  # and those of an older revision.
    floor: int = 0  # The most that have been up since the rollout began.
    demand: float | None = None
    lull: Lull | None = None
    manual_until: float | None = None  # A count that was set by hand stands for one cool-down.
    last_wanted: int = 0  # Before it was stopped.

    # These follow from the rest.
    replicas: dict[JobId, Job] = field(default_factory=dict)  # The unfinished ones.
    load: Load | None = None
    at_rest: bool = False  # Nothing waits for a lease to end, so leases can come and go without a review.
    due: float = math.inf  # The next review, if nothing happens.

    @property
    def label(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def is_over(self) -> bool:
        return self.stopped is not None and not self.replicas
