"""Caps on what an account has in use, and the claims that keep narrow jobs from starving a wide one under them."""

import heapq
import math
from collections.abc import Iterable
from typing import NamedTuple

from dibs.core.accounting.accounts import Account
from dibs.core.accounting.ledger import Tally, needed_by
from dibs.core.admission.terms import describe_figure, figure_in_json
from dibs.core.jobs.model import Job, QuotaKey
from dibs.core.reasons import Reason, jobs_listing, listing
from dibs.core.scheduling.ranking import Key, precedence_at
from dibs.core.state.model import State
from dibs.core.text.units import format_bytes

NAMED = 5


class Shortage(NamedTuple):
    account: Account
    resource: str
    asked: int
    in_use: int
    claimants: tuple[Job, ...]  # Those in front.

    @property
    def key(self) -> QuotaKey:
        return self.account.key, self.resource

    @property
    def limit(self) -> int:
        return self.account.quota[self.resource].value

    @property
    def missing(self) -> int:
        claimed = sum(needed_by(other).of(self.resource) for other in self.claimants)
        return self.in_use + claimed + self.asked - self.limit

    @property
    def waiting_helps(self) -> bool:
        return self.asked <= self.limit


def quotas_of(state: State, job: Job) -> list[QuotaKey]:
    """Those that its start would draw on."""
    need, accounts = needed_by(job), state.accounts_of(job.user).capped
    return [(account.key, resource) for account in accounts for resource in account.quota if need.of(resource)]


def shortages(state: State, job: Job) -> list[Shortage]:
    """Its owner's own come first."""
    accounts = state.accounts_of(job.user).capped
    if not accounts:
        return []
    need, found = needed_by(job), []
    for account in accounts:
        used = state.ledger.of_account(account.key)
        for resource in account.quota:
            if asked := need.of(resource):
                claimants = _claimants_before(state, job, (account.key, resource))
                shortage = Shortage(account, resource, asked, used.of(resource), claimants)
                if shortage.missing > 0:
                    found.append(shortage)
    return found


def exceeds_a_quota(state: State, running: Job) -> bool:
    held, accounts = state.ledger.of_job(running), state.accounts_of(running.user).capped
    return any(held.of(resource) > most.value for account in accounts for resource, most in account.quota.items())


def _precedence(state: State, job: Job) -> Key:
    """One order for all quotas, so that two claimants cannot each wait for the other."""
    sequence = job.claim.sequence if job.claim else math.inf
    return precedence_at(state, job, sequence, is_promised=job.promised)


def _claimants_before(state: State, job: Job, quota: QuotaKey) -> tuple[Job, ...]:
    claimants = state.queue.claims.get(quota)
    if not claimants:
        return ()
    mine = _precedence(state, job)
    # A claimant may be waiting for the memory or GPUs of a frozen job, which has to carry on to give them up.
    heeded = (other for other in claimants.values() if other.promised or not job.live)
    return tuple(other for other in heeded if _precedence(state, other) < mine)


def missing_after_stops(state: State, shortage: Shortage) -> int:
    stopping = (job for job in state.ledger.jobs_in(shortage.account.key) if job.is_vacating)
    return shortage.missing - sum(state.ledger.of_job(job).of(shortage.resource) for job in stopping)


def _typed(resource: str, amount: int) -> str:
    return format_bytes(amount) if resource == "memory" and amount else str(figure_in_json(resource, amount))


def quota_json(account: Account, resource: str, used: Tally) -> dict[str, object]:
    return {
        "group": account.group,
        "resource": resource,
        "limit": figure_in_json(resource, account.quota[resource].value),
        "in_use": figure_in_json(resource, used.of(resource)),
        "rule": account.quota[resource].source,
    }


def quota_reason(state: State, job: Job, short: list[Shortage]) -> Reason:
    shortage = min(short, key=lambda each: each.waiting_helps)
    account, resource, asked, in_use, claimants = shortage
    details = quota_json(account, resource, state.ledger.of_account(account.key))
    details["asked"] = figure_in_json(resource, asked)
    rule = "" if account.group else f", by {account.quota[resource].source}"
    message = f"The quota of {account.label} is {describe_figure(resource, shortage.limit)}{rule}"
    if not shortage.waiting_helps:
        fix = "Have the quota raised" if job.live or not shortage.limit else "Ask for less, or have the quota raised"
        return Reason("over_quota", f"{message}, and it asks for {_typed(resource, asked)}. {fix}.", details)

    used_by, who = _who_uses(state, account, resource)
    details["used_by"] = used_by
    message += f": {_typed(resource, in_use)} in use{who}, {_typed(resource, asked)} asked."
    if job.promised and (reason := making_room(message, details, state.ledger.jobs_in(account.key))):
        return reason
    if claimants:
        first = min(claimants, key=lambda other: _precedence(state, other))
        message += f" What is free of it is kept for {first.label} first."
        details["held_for"] = str(first.id)
    return Reason("quota", message, details)


def making_room(message: str, details: dict[str, object], among: Iterable[Job]) -> Reason | None:
    vacating = sorted((job for job in among if job.is_vacating), key=lambda job: job.id)
    if not vacating:
        return None
    ids, busy = [str(job.id) for job in vacating], [job.id for job in vacating if job.busy]
    message += f" It is waiting for {jobs_listing(ids)} to stop."
    if busy:
        message += f" No task is interrupted for it, and there is one in {listing(busy, most=NAMED)}."
    return Reason("making_room", message.lstrip(), details | {"stopping": ids})


def _who_uses(state: State, account: Account, resource: str) -> tuple[dict[str, float | None], str]:
    """The heaviest users; in words, a person's own jobs."""
    ledger = state.ledger
    amounts = ((ledger.of_account(user).of(resource), user) for user in ledger.users_in(account.key))
    using = [(amount, user) for amount, user in amounts if amount]
    heaviest = heapq.nsmallest(NAMED, using, key=lambda each: (-each[0], each[1]))
    if not using:
        who = ""
    elif account.group:
        parts = [f"{user} ({_typed(resource, amount)})" for amount, user in heaviest]
        who = f" by {listing(parts, total=len(using))}"
    else:
        ids = sorted(job.id for job in ledger.jobs_in(account.key) if ledger.of_job(job).of(resource))
        who = f" by {jobs_listing(ids)}"
    return {user: figure_in_json(resource, amount) for amount, user in heaviest}, who
