"""What a group is sure of. A guarantee bears only on jobs that ask for one of the resources that it names."""

from dibs.core.accounting.accounts import Account
from dibs.core.accounting.ledger import NO_USE, Tally, needed_by
from dibs.core.jobs.ids import JobId
from dibs.core.jobs.model import Job
from dibs.core.state.model import State


def _is_within(account: Account, job: Job, total: Tally) -> bool:
    named = [resource for resource in account.guarantee if getattr(job.terms.request, resource)]
    return bool(named) and all(total.of(resource) <= account.guarantee[resource] for resource in named)


def entitlements(state: State, waiter: Job) -> list[Account]:
    """The groups in whose unused guarantee it fits. What is being freed for other members counts as used."""
    found = []
    for account in state.accounts_of(waiter.user).guaranteed:
        total = state.ledger.of_account(account.key).plus(needed_by(waiter))
        if not _is_within(account, waiter, total):
            continue
        for other in state.queue.holders.values():
            if other is not waiter and other.promised and _is_member(state, other, account):
                total = total.plus(needed_by(other))
        if _is_within(account, waiter, total):
            found.append(account)
    return found


def covers(state: State, running: Job) -> list[Account]:
    """The groups whose guarantee it is running in."""
    return [each for each in state.accounts_of(running.user).guaranteed if running.id in _covered_by(state, each)]


def _covered_by(state: State, account: Account) -> set[JobId]:
    """The oldest that fit."""
    if account.key not in state.covered:
        covered, total = set(), NO_USE
        for job in sorted(state.ledger.jobs_in(account.key), key=_seniority):
            if _is_within(account, job, with_it := total.plus(state.ledger.of_job(job))):
                covered.add(job.id)
                total = with_it
        state.covered[account.key] = covered
    return state.covered[account.key]


def _seniority(job: Job) -> tuple[float, JobId]:
    assert job.attempt is not None
    return job.attempt.turn_started, job.id


def _is_member(state: State, job: Job, account: Account) -> bool:
    return account.key in state.accounts_of(job.user).keys


def is_shielded(state: State, running: Job, waiter: Job) -> bool:
    """Whether it is covered by a group that the waiter is not in."""
    return any(not _is_member(state, waiter, account) for account in covers(state, running))


def reclaimed_for(state: State, running: Job, waiter: Job) -> Account | None:
    """The guarantee that takes back what the running job has borrowed.

    Members of one group take turns by priority and quantum alone, or two could each have a right to the other's room.
    """
    if not state.accounts_of(waiter.user).guaranteed or covers(state, running):
        return None
    return next((each for each in entitlements(state, waiter) if not _is_member(state, running, each)), None)
