"""How jobs, their attempts and what they wait for are named, in code and as text."""

import re
from enum import StrEnum
from typing import NamedTuple

NO_TASK = -1


class JobId(NamedTuple):
    """`12` is a plain job or a whole array; `12_3` is one task of an array."""

    number: int
    task: int = NO_TASK

    def __str__(self) -> str:
        return str(self.number) if self.task == NO_TASK else f"{self.number}_{self.task}"

    @classmethod
    def parse(cls, text: str) -> "JobId":
        match = re.fullmatch(r"([0-9]{1,15})(?:_([0-9]{1,9}))?", text.strip())
        if match is None:
            raise ValueError(f"{text!r} is not a job id. An id looks like 12, or 12_3 for a task of an array.")
        return cls(int(match[1]), int(match[2] or NO_TASK))


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"  # Or cancelled. Of an array, any one task.
    ENDED = "ended"

    @property
    def verb(self) -> str:
        return self.removesuffix("ed")


class Dependency(NamedTuple):
    """`12` waits for that job to succeed, `12:failed` for it not to, and `12:ended` for either."""

    job: JobId
    outcome: Outcome = Outcome.SUCCEEDED

    def __str__(self) -> str:
        return str(self.job) if self.outcome is Outcome.SUCCEEDED else f"{self.job}:{self.outcome}"

    @classmethod
    def parse(cls, text: str) -> "Dependency":
        job, colon, word = text.partition(":")
        outcome = word.strip().lower() if colon else Outcome.SUCCEEDED
        if outcome not in list(Outcome):
            raise ValueError(f"{text!r} is not something to wait for. Write 12, 12:ended or 12:failed, or 12,13.")
        return cls(JobId.parse(job), Outcome(outcome))


class AttemptId(NamedTuple):
    job: JobId
    attempt: int
