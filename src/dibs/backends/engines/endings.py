"""What is said of an attempt in the same way, whatever its engine."""

import signal

from dibs.core.events import AttemptExited
from dibs.core.jobs.ids import AttemptId

KILLED, TERMINATED = 128 + signal.SIGKILL, 128 + signal.SIGTERM
NEVER_STARTED = "it was stopped before it started"
LONGEST_QUOTE = 120


def stopped_before_start(attempt: AttemptId) -> AttemptExited:
    return AttemptExited(*attempt, None, interrupted=True, problem=NEVER_STARTED)


def quoted(printed: str) -> str:
    """A line that a user's command has printed, fit to be part of a sentence."""
    quote = "".join(character if character.isprintable() else " " for character in printed[:LONGEST_QUOTE])
    return quote if len(printed) <= LONGEST_QUOTE else f"{quote}..."
