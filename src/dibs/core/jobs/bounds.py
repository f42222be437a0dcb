"""How much unfinished work one user may pile up, and how deep. It is all in memory, and may all end in one batch.

Counting takes as long as the queue is, so each check goes by an old count that errs high, until that would refuse.
"""

from dibs.core.jobs.ids import Dependency
from dibs.core.jobs.model import Submission
from dibs.core.reasons import Refusal
from dibs.core.state.model import State

MOST_UNFINISHED = 200_000
LONGEST_CHAIN = 10_000


def count_toward_limit(state: State, user: str, tasks: int) -> None:
    if tasks > state.jobs_left.get(user, 0):
        each_ones_jobs = (each.jobs for each in state.submissions.values() if each.jobs)
        held = sum(len(jobs) for jobs in each_ones_jobs if next(iter(jobs.values())).user == user)
        state.jobs_left[user] = MOST_UNFINISHED - held
        if tasks > state.jobs_left[user]:
            message = f"{user} has {held:,} unfinished jobs and tasks, and may have {MOST_UNFINISHED:,}."
            raise Refusal("over_limit", f"{message} Wait for some to end, or cancel some.", limit=MOST_UNFINISHED)
    state.jobs_left[user] -= tasks


def check_chain(state: State, after: tuple[Dependency, ...]) -> None:
    if _longest_chain(state, after) < LONGEST_CHAIN:
        return
    forget_chains(state)
    if _longest_chain(state, after) >= LONGEST_CHAIN:
        message = f"At most {LONGEST_CHAIN:,} unfinished jobs may wait for each other in a row, and this is one more."
        raise Refusal("over_limit", f"{message} Submit it when some have ended.", limit=LONGEST_CHAIN)


def forget_chains(state: State) -> None:
    for submission in state.submissions.values():
        submission.chain = None


def _longest_chain(state: State, after: tuple[Dependency, ...]) -> int:
    """Of unfinished jobs, ending with one of these."""
    to_measure = [(each, False) for each in _among(state, after)]
    while to_measure:
        submission, are_awaited_measured = to_measure.pop()
        if are_awaited_measured:
            submission.chain = 1 + _longest_of(_among(state, submission.unmet))
        elif submission.chain is None:
            submission.chain = 0  # So that it is visited once.
            to_measure += [(submission, True), *((each, False) for each in _among(state, submission.unmet))]
    return _longest_of(_among(state, after))


def _among(state: State, dependencies: tuple[Dependency, ...]) -> list[Submission]:
    return [found for each in dependencies if (found := state.submissions.get(each.job.number))]


def _longest_of(submissions: list[Submission]) -> int:
    return max((each.chain or 0 for each in submissions), default=0)
