"""What has happened since this server took the lead, as plain numbers, so that it is cheap whether scraped or not."""

from bisect import bisect_left
from collections.abc import Iterable
from enum import StrEnum

from dibs.core.events import TimelineEvent
from dibs.core.jobs.model import FINISHED
from dibs.core.state.model import State
from dibs.core.text.units import DAY, HOUR, MINUTE

WAITS = (1, 10, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 4 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY)
DURATIONS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Fate(StrEnum):
    """Of one try at a webhook."""

    DELIVERED = "delivered"
    FAILED = "failed"  # And it will be tried again.
    ABANDONED = "abandoned"


class Histogram:
    def __init__(self, bounds: tuple[float, ...]) -> None:
        self.bounds, self.counts, self.total = bounds, [0] * (len(bounds) + 1), 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self.bounds, value)] += 1
        self.total += value


class Counts:
    def __init__(self) -> None:
        self.waits, self.passes, self.commits = Histogram(WAITS), Histogram(DURATIONS), Histogram(DURATIONS)
        self.finished = dict.fromkeys(sorted(FINISHED), 0)
        self.webhook_tries = dict.fromkeys(Fate, 0)
        self.failed_commits = 0

    def count_events(self, state: State, events: Iterable[TimelineEvent]) -> None:
        """Once they are committed, and before finished jobs leave memory."""
        for event in events:
            if event.kind == "started" and (job := state.job(event.job)) and not job.follows:
                self.waits.observe(job.waited)
            elif event.kind in FINISHED and (job := state.job(event.job)) and job.replica is None:
                self.finished[event.state] += 1
