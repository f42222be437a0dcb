"""What each past job did, and what is assumed of those whose run time is not known."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

from dibs.core.jobs.model import JobState, StopCause
from dibs.core.playback import Script
from dibs.core.text.units import HOUR
from dibs.store.jobs.past_records import AttemptRecord, JobRecord, SubmissionRecord

WITH_NOTHING_TO_GO_BY = HOUR


class RunTimes:
    def __init__(self, submissions: Iterable[SubmissionRecord]) -> None:
        seen: dict[tuple[str, str | None], list[float]] = defaultdict(list)
        for submission in submissions:
            for job in submission["jobs"]:
                if job["state"] == JobState.SUCCEEDED and job["attempts"]:
                    for name in job["name"], None:
                        seen[submission["user"], name].append(job["attempts"][-1]["ran_for"])
        self._usual = {key: median(times) for key, times in seen.items()}

    def guess(self, user: str, name: str, limit: float | None, so_far: float = 0) -> float:
        """As long as its namesakes, or else its owner's other jobs. One that has outlasted them is half done."""
        usual = self._usual.get((user, name), self._usual.get((user, None), limit or WITH_NOTHING_TO_GO_BY))
        return max(so_far, min(usual if usual > so_far else 2 * so_far, limit or math.inf))


class Run(NamedTuple):
    """From a job's submission, or a retry by hand, to its end."""

    job: JobRecord
    began: float
    attempts: list[AttemptRecord]
    is_latest: bool

    @property
    def ended(self) -> float:
        return (self.job["finished"] if self.is_latest else self.attempts[-1]["ended"]) or math.inf

    @property
    def was_given_up(self) -> bool:
        """It was cancelled while it waited."""
        is_cancelled = self.is_latest and self.job["state"] == JobState.CANCELLED
        return is_cancelled and not (self.attempts and self.attempts[-1]["stop_cause"] == StopCause.CANCEL)

    @property
    def is_known(self) -> bool:
        return self.ended < math.inf and not self.was_given_up

    def live_at(self, moment: float) -> AttemptRecord | None:
        return next((each for each in self.attempts if each["started"] < moment < (each["ended"] or math.inf)), None)

    def scripts(self, since: float, guess: float) -> tuple[Script, ...]:
        """One for each try from `since` on. An attempt that gave way is no try: that is for the replay to decide."""
        tries = [each for each in self.attempts if each["stop_cause"] not in (StopCause.REQUEUE, StopCause.RETRY)]
        last = tries.pop() if tries and (self.is_known or tries[-1]["ended"] is None) else None
        failed = tries[-self.job["failures"] :] if self.is_latest and self.job["failures"] else []
        ends_badly = self.is_latest and self.job["state"] == JobState.FAILED
        runs_for = last["ran_for"] if last and self.is_known else guess
        restarted = [each for each in self.attempts if each["stop_cause"] == StopCause.RETRY]
        lost = sum(_left(each, each["ran_for"], since) for each in restarted if (each["ended"] or math.inf) > since)
        return (
            *(Script(_left(each, each["ran_for"], since), 1) for each in failed if (each["ended"] or 0) > since),
            Script(lost + (_left(last, runs_for, since) if last else runs_for), int(ends_badly)),
        )

    @property
    def so_far(self) -> float:
        return self.attempts[-1]["ran_for"] if self.attempts and self.attempts[-1]["ended"] is None else 0


def _left(attempt: AttemptRecord, runs_for: float, since: float) -> float:
    return max(0, runs_for - max(0, since - attempt["started"]))


def runs_of(job: JobRecord) -> Iterator[Run]:
    starts = [job["submitted"], *job["retried"]]
    for began, next_began in zip(starts, [*starts[1:], math.inf], strict=True):
        attempts = [each for each in job["attempts"] if began <= each["started"] < next_began]
        if attempts or next_began == math.inf:
            yield Run(job, began, attempts, next_began == math.inf)
