"""Whom work is charged to: its owner, and each of the owner's groups that the policy limits or favours."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from dibs.core.policy.limits import Figure, limits_of
from dibs.core.policy.model import Budget, Policy
from dibs.core.policy.people import GROUP, Person


@dataclass(frozen=True, slots=True, eq=False)
class Account:
    key: str  # A user's name, or "group:NAME".
    quota: Mapping[str, Figure[int]]
    budget: Mapping[str, Figure[Budget]]
    guarantee: Mapping[str, int] = field(default_factory=dict)
    share: float | None = None

    @property
    def group(self) -> str | None:
        return self.key.removeprefix(GROUP) if self.key.startswith(GROUP) else None

    @property
    def label(self) -> str:
        return f"group {self.group}" if self.group else self.key


class Accounts(NamedTuple):
    """One person's, their own first. With an empty policy all but `keys` are empty."""

    keys: tuple[str, ...]
    capped: tuple[Account, ...]
    budgeted: tuple[Account, ...]
    guaranteed: tuple[Account, ...]
    weighted: tuple[Account, ...]


def accounts_for(policy: Policy, person: Person) -> Accounts:
    limits = limits_of(policy, person)
    groups = (_account_of_group(policy, name) for name in person.groups)
    accounts = [Account(person.name, _finite_quota(limits.quota), _finite_budget(limits.budget))]
    accounts += (each for each in groups if each.quota or each.budget or each.guarantee or each.share)
    return Accounts(
        tuple(each.key for each in accounts),
        tuple(each for each in accounts if each.quota),
        tuple(each for each in accounts if each.budget),
        tuple(each for each in accounts if each.guarantee),
        tuple(each for each in accounts if each.share),
    )


def has_shares(policy: Policy) -> bool:
    if has_shares not in policy.memo:
        policy.memo[has_shares] = any(group.share for group in policy.groups.values())
    return bool(policy.memo[has_shares])


def _account_of_group(policy: Policy, name: str) -> Account:
    key, group, source = GROUP + name, policy.groups[name], f"group {name}"
    if key not in policy.memo:
        policy.memo[key] = Account(
            key,
            _finite_quota({resource: Figure(most, source) for resource, most in group.quota.items()}),
            _finite_budget({resource: Figure(budget, source) for resource, budget in group.budget.items()}),
            {resource: int(amount) for resource, amount in group.guarantee.items() if amount},
            group.share,
        )
    return cast(Account, policy.memo[key])


def _finite_quota(quota: Mapping[str, Figure[float]]) -> dict[str, Figure[int]]:
    return {name: Figure(int(most.value), most.source) for name, most in quota.items() if most.value < math.inf}


def _finite_budget(budget: Mapping[str, Figure[Budget]]) -> dict[str, Figure[Budget]]:
    return {name: figure for name, figure in budget.items() if figure.value.hours < math.inf}
