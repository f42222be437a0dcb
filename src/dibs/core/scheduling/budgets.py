"""CPU- and GPU-hours in a period. A spent budget keeps new starts back until the next period, and stops nothing."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dibs.core.accounting.accounts import Account
from dibs.core.accounting.ledger import needed_by
from dibs.core.accounting.metering import TICKS_A_DAY, TICKS_A_SECOND, TICKS_AN_HOUR, Trend, day_of, open_stretch, ticks
from dibs.core.accounting.periods import format_day, period_around
from dibs.core.jobs.model import Job
from dibs.core.policy.model import Budget
from dibs.core.policy.people import OUTSIDE
from dibs.core.reasons import Reason
from dibs.core.state.model import State
from dibs.core.text.units import DAY, WHOLE

_ONE_HOUR = WHOLE * TICKS_AN_HOUR


class Balance(NamedTuple):
    account: Account
    resource: str
    spent: int  # Thousandths times ticks.
    days: range

    @property
    def budget(self) -> Budget:
        return self.account.budget[self.resource].value

    @property
    def left(self) -> int:
        return round(self.budget.hours * _ONE_HOUR) - self.spent

    @property
    def hours_spent(self) -> float:
        return self.spent / _ONE_HOUR

    @property
    def renewed(self) -> float:
        return self.days.stop * DAY if self.budget.hours else math.inf


def balances(state: State, user: str) -> Iterator[Balance]:
    for account in state.accounts_of(user).budgeted:
        for resource, figure in account.budget.items():
            days = period_around(day_of(state.now), figure.value.per)
            trends = state.meter.trends.setdefault(account.key, {})
            if resource not in trends or trends[resource].first_tick != days.start * TICKS_A_DAY:
                trends[resource] = _trend(state, account, resource, days)
            rate = state.ledger.of_account(account.key).of(resource)
            yield Balance(account, resource, trends[resource].offset + rate * ticks(state.now), days)


def _trend(state: State, account: Account, resource: str, days: range) -> Trend:
    on_record = (state.meter.spent.get(user, {}) for user in _members(state, account))
    offset = sum(spent[resource] for each in on_record for day, spent in each.items() if day in days)
    first_tick = days.start * TICKS_A_DAY
    for job in state.ledger.jobs_in(account.key):
        stretch = open_stretch(job, state.ledger.of_job(job), state.now)
        offset -= stretch.held.of(resource) * max(stretch.start, first_tick)
    return Trend(first_tick, offset)


def _members(state: State, account: Account) -> Iterable[str]:
    if account.group is None:
        return [account.key]
    members = set(state.policy.groups[account.group].members)
    if outside := {entry for entry in members if entry.startswith(OUTSIDE)}:
        members.update(user for user, groups in state.outside_groups.items() if not outside.isdisjoint(groups))
    return members


def spent_budget(state: State, job: Job) -> Balance | None:
    """Of those that keep the job back, the last to be renewed. A thaw is no new start, and a promise is kept."""
    if not state.accounts_of(job.user).budgeted or job.live or job.promised:
        return None
    need = needed_by(job)
    spent = (each for each in balances(state, job.user) if each.left <= 0 and need.of(each.resource))
    return max(spent, key=lambda each: each.renewed, default=None)


def next_change(state: State, user: str) -> float:
    """When one of the user's budgets could next run out, if the work that is running goes on."""
    moments = []
    for each in balances(state, user):
        if rate := state.ledger.of_account(each.account.key).of(each.resource):
            runs_out = (ticks(state.now) - (-each.left // rate)) / TICKS_A_SECOND if each.left > 0 else math.inf
            moments.append(min(runs_out, each.renewed))
    return min(moments, default=math.inf)


def budget_json(balance: Balance) -> dict[str, object]:
    account, budget = balance.account, balance.budget
    return {
        "group": account.group,
        "resource": balance.resource,
        "hours": budget.hours,
        "spent": round(balance.hours_spent, 6),
        "per": budget.per.value,
        "until": balance.renewed if budget.hours else None,
        "rule": account.budget[balance.resource].source,
    }


def budget_reason(balance: Balance) -> Reason:
    account, budget, unit = balance.account, balance.budget, f"{balance.resource.upper()}-hours"
    rule = "" if account.group else f", by {account.budget[balance.resource].source}"
    message = f"The budget of {account.label} is {budget.hours:.10g} {unit} a {budget.per}{rule}"
    if budget.hours:
        message += f", and it is spent. New starts wait until {format_day(balance.days.stop)} 00:00 UTC."
    else:
        message += ". It waits until an administrator raises that."
    return Reason("budget_spent", message, budget_json(balance))
