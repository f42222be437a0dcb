"""What the administrators of a group or a pool may change: their own part, and never above their ceiling."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from typing import NamedTuple

from dibs.core.admission.terms import FIGURES, RESERVATION_OF, describe_figure
from dibs.core.policy.limits import Limits, generosity, limits_of
from dibs.core.policy.model import App, Policy, Rule
from dibs.core.policy.people import GROUP, OUTSIDE, USER, Person
from dibs.core.reasons import Refusal, listing

OutsideGroups = Callable[[str], Iterable[str]]


class _Grant(NamedTuple):
    setting: str
    what: str
    ceiling: str


def changed_parts(old: Policy, new: Policy) -> list[str]:
    """Such as "groups.imaging", "rules for everyone" and "scheduling"."""
    parts: list[str] = []
    for name in (field.name for field in fields(Policy)):
        before, after = getattr(old, name), getattr(new, name)
        if name == "rules":
            parts += (f"rules for {subject}" for subject in _differing(_by_subject(before), _by_subject(after)))
        elif isinstance(before, Mapping):
            parts += (f"{name}.{key}" for key in _differing(before, after))
            if name in ("pools", "profiles") and before == after and list(before) != list(after):
                parts.append(f"the order of {name}")
        elif before != after:
            parts.append(name)
    return parts


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [key for key in {**before, **after} if before.get(key) != after.get(key)]


def _by_subject(rules: tuple[Rule, ...]) -> dict[str, list[Rule]]:
    """A rule for several is the same as one for each."""
    found: dict[str, list[Rule]] = {}
    for rule in rules:
        for subject in rule.audience:
            found.setdefault(subject, []).append(replace(rule, audience=()))
    return found


def parts_run_by(policy: Policy, user: str) -> list[str]:
    groups = policy.groups_run_by(user)
    return [
        *(part for name in groups for part in (f"groups.{name}", f"rules for {GROUP}{name}")),
        *(f"pools.{name}" for name in policy.pools_run_by(user)),
    ]


def rules_run_by(policy: Policy, user: str) -> tuple[Rule, ...]:
    own = {GROUP + name for name in policy.groups_run_by(user)}
    return tuple(rule for rule in policy.rules if rule.audience and own.issuperset(rule.audience))


def check_delegated(old: Policy, new: Policy, user: str, owner: str, outside_groups_of: OutsideGroups) -> None:
    """`owner` is the server's, who is a site administrator whatever the policy says."""
    editor = old.person(user, outside_groups_of(user))
    own, changed = parts_run_by(old, editor.name), changed_parts(old, new)
    if others := [part for part in changed if part not in own]:
        message = f"{editor.name} may change only {listing(own)}, but this changes {listing(others, most=9)}."
        raise Refusal("forbidden", f"{message} Start from `dibs policy show`.", parts=others)
    for part in changed:
        section, _, name = part.partition(".")
        if section == "groups":
            _check_group(old, new, editor, name)
            _check_members(old, new, editor, name, owner, outside_groups_of)
        elif section == "pools":
            _check_pool(old, new, editor, name)
        else:
            _check_rules(old, new, editor, part.removeprefix(f"rules for {GROUP}"))


def _check_group(old: Policy, new: Policy, editor: Person, name: str) -> None:
    before, after = old.groups[name], new.groups.get(name)
    if after is None or replace(after, members=before.members) != before:
        raise Refusal("forbidden", f"Of groups.{name}, {editor.name} may change only `members`.")
    # Either could be a way for the editor to raise their own ceiling.
    moved = set(before.members) ^ set(after.members)
    if editor.name in moved or any(member.startswith(OUTSIDE) for member in moved):
        raise Refusal(
            "forbidden",
            f"Only a site administrator may move {editor.name}, or a unix: or oidc: group, in or out of {name}.",
        )


def _check_members(
    old: Policy, new: Policy, editor: Person, name: str, owner: str, outside_groups_of: OutsideGroups
) -> None:
    """Joining puts a person under the group's rules, and leaving frees them of those."""
    before, after = set(old.groups[name].members), set(new.groups[name].members)
    for user in sorted(after - before):
        others = [
            group
            for group in old.person(user, outside_groups_of(user)).groups
            if editor.name not in old.groups[group].admins
        ]
        if others or user == owner or user in old.administrators:
            what = f"in group {others[0]}" if others else "an administrator"
            raise Refusal("forbidden", f"{user} is {what}, so only a site administrator may add them to {name}.")
    for user in sorted(before - after):
        people = old.person(user, outside_groups_of(user)), new.person(user, outside_groups_of(user))
        for app in _apps_to_try(old, new, name):
            limits = limits_of(old, people[0], app), limits_of(new, people[1], app), limits_of(old, editor, app)
            if grant := next(_grants_above(*limits, old.groups[name].ceiling), None):
                message = (
                    f"Leaving {name} would give {user} {grant.what}. The ceiling for {editor.name} is {grant.ceiling}."
                )
                raise Refusal("over_limit", f"{message} Ask a site administrator.", group=name)


def _check_pool(old: Policy, new: Policy, editor: Person, name: str) -> None:
    before, after = old.pools[name], new.pools.get(name)
    if after is None or replace(after, max_node_share=before.max_node_share) != before:
        raise Refusal("forbidden", f"Of pools.{name}, {editor.name} may change only `max_node_share`.")
    most = max(before.max_node_share, before.ceiling or 0)
    if after.max_node_share > most:
        message = f"{editor.name} may set the max_node_share of pool {name} to at most {float(most):.3g}."
        raise Refusal("over_limit", f"{message} A site administrator can raise pools.{name}.ceiling.", most=float(most))


def _check_rules(old: Policy, new: Policy, editor: Person, group: str) -> None:
    """By effect, since dropping a rule or allowing overrides can raise a limit as surely as a higher figure does."""
    same_members = replace(old, groups=new.groups)
    ceiling = old.groups[group].ceiling
    for app in _apps_to_try(old, new, group):
        own = limits_of(old, editor, app)
        for person in _people_to_try(new, group):
            before, after = limits_of(same_members, person, app), limits_of(new, person, app)
            if grant := next(_grants_above(before, after, own, ceiling), None):
                who, using = person.name or f"the members of {group}", f" with {app.label}" if app else ""
                message = (
                    f"This would give {who} {grant.what}{using}. The ceiling for {editor.name} is {grant.ceiling}."
                )
                hint = f"Give the rule a lower max, or have a site administrator raise groups.{group}.ceiling."
                raise Refusal("over_limit", f"{message} {hint}", group=group, setting=grant.setting)


def _apps_to_try(old: Policy, new: Policy, group: str) -> list[App | None]:
    """With the versions that rules name but the catalogue does not have yet."""
    rules = (rule for rule in (*old.rules, *new.rules) if GROUP + group in rule.audience)
    named = {(rule.app, rule.from_version) for rule in rules if rule.app and rule.from_version}
    to_come = [replace(new.apps[name][0], version=version) for name, version in sorted(named)]
    return [None, *(app for versions in new.apps.values() for app in versions), *to_come]


def _people_to_try(policy: Policy, group: str) -> list[Person]:
    """One for each mix of groups, and everyone who has rules of their own."""
    singled_out = {subject for rule in policy.rules for subject in rule.audience}
    kinds: dict[object, Person] = {(group,): Person("", (group,))}
    for person in map(policy.person, policy.groups[group].members):
        kinds.setdefault(person if USER + person.name in singled_out else person.groups, person)
    return list(kinds.values())


def _grants_above(before: Limits, after: Limits, own: Limits, ceiling: Mapping[str, float]) -> Iterator[_Grant]:
    """Each with the ceiling that it passes: the group's, or else what the editor may have themselves."""
    for name in FIGURES:
        most = ceiling.get(name, ceiling.get(RESERVATION_OF.get(name, ""), _most(own, name)))
        if _most(after, name) > max(most, _most(before, name)):
            yield _Grant(name, describe_figure(name, _most(after, name)), describe_figure(name, most))
    for section in ("quota", "budget"):
        for name in getattr(own, section):
            had, has, most = (_allowance(limits, section, name) for limits in (before, after, own))
            if has > max(most, had):
                source = getattr(own, section)[name].source
                yield _Grant(section, f"a higher {name} {section}", f"their own, from {source}")
    for section, word in (("priorities", "priority"), ("preempt", "--preempt"), ("pools", "pool")):
        allowed = getattr(own, section).value
        for value in getattr(after, section).value:
            if value not in (*getattr(before, section).value, *allowed):
                yield _Grant(section, f"{word} {value}", listing(allowed) or "none")


def _most(limits: Limits, name: str) -> float:
    """The most of one figure that a job could have under these limits."""
    reservation = RESERVATION_OF.get(name, name)
    caps = [limits.max.get(name) or limits.max.get(reservation)]
    if not limits.may_override.value:
        caps.append(limits.default.get(name) or limits.default.get(reservation))
    return min((cap.value for cap in caps if cap), default=math.inf)


def _allowance(limits: Limits, section: str, name: str) -> float:
    figure = getattr(limits, section).get(name)
    return math.inf if figure is None else generosity(figure.value)
