"""Keeping the ledger, fair shares and the meter in step, as charges change and as people change groups."""

from operator import lt

from dibs.core.accounting.ledger import NO_USE
from dibs.core.accounting.metering import Stretch, open_stretch, ticks
from dibs.core.jobs.model import Job
from dibs.core.nodes.model import AbleNodes
from dibs.core.policy.model import Policy
from dibs.core.state.model import State


def book(state: State, job: Job, *, is_new: bool = False, cpu_time: float = 0) -> None:
    """Brings the books in line with the job's latest attempt."""
    attempt, accounts, ledger = job.attempt, state.accounts_of(job.user), state.ledger
    assert attempt is not None
    before = ledger.of_job(job)
    _settle(state, job.user)
    until = max(attempt.metered, state.now if attempt.ended is None else attempt.ended)
    if before.jobs or is_new:
        _meter(state, open_stretch(job, before, until, is_new, cpu_time))
    attempt.metered = until

    room_left = accounts.guaranteed and any(
        ledger.of_account(account.key).of(resource) < amount
        for account in accounts.guaranteed
        for resource, amount in account.guarantee.items()
    )
    enter(state, job)
    for account in accounts.budgeted:
        state.meter.follow(account.key, ledger.of_job(job).minus(before), ticks(until))
    freed = before.jobs and any(map(lt, ledger.of_job(job), before))
    for key in accounts.keys if freed else ():
        state.queue.recall(key)
    if accounts.guaranteed and (freed or room_left):
        state.wake_all()  # Who is within the guarantee may have changed, on any node.


def enter(state: State, job: Job) -> None:
    """The ledger's part alone."""
    assert job.attempt is not None
    node, accounts = state.nodes[job.attempt.node], state.accounts_of(job.user)
    if job.live:
        state.ledger.charge(job, job.attempt, accounts.keys)
        node.tenants[job.id] = job
    else:
        state.ledger.release(job)
        del node.tenants[job.id]
    state.recount(node)
    if controller := state.nodes.get(job.attempt.controller):
        if job.live:
            controller.controlled[job.id] = job
        else:
            controller.controlled.pop(job.id, None)
        if controller is not node:
            state.recount(controller)
            if controller.holders:
                state.wake(controller)
    for account in accounts.guaranteed:
        state.covered.pop(account.key, None)
    if accounts.budgeted:
        state.spenders.add(job.user)


def _meter(state: State, stretch: Stretch) -> None:
    state.unsaved.stretches.append(stretch)
    if stretch.held != NO_USE:
        state.meter.record(stretch)


def _settle(state: State, user: str) -> None:
    weighted = state.accounts_of(user).weighted
    state.settle_usage((user, *(account.key for account in weighted)) if weighted else (user,))


def set_policy(state: State, policy: Policy) -> None:
    users = list(state.ledger.users)
    for user in users:
        _settle(state, user)
    state.policy, state.accounts, state.covered, state.meter.trends = policy, {}, {}, {}
    state.able_nodes, state.loads = AbleNodes(), {}
    for user in users:
        _move(state, user)


def set_outside_groups(state: State, user: str, outside_groups: frozenset[str]) -> None:
    before = state.accounts_of(user)
    state.outside_groups[user] = outside_groups
    del state.accounts[user]
    state.settle_usage(account.key for account in before.weighted)
    _move(state, user)
    for key in (*before.keys, *state.accounts_of(user).keys):
        state.covered.pop(key, None)
        state.meter.trends.pop(key, None)
    state.next_review = state.now  # Everyone in these groups may be affected.


def _move(state: State, user: str) -> None:
    accounts = state.accounts_of(user)
    state.settle_usage(account.key for account in accounts.weighted)
    state.ledger.move(user, accounts.keys)
    state.spenders.add(user)
