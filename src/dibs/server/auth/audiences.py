"""The people that a project or a service is shared with."""

from collections.abc import Sequence

from dibs.core.policy.model import Policy
from dibs.core.policy.people import EVERYONE, GROUP, USER, Audience
from dibs.core.reasons import Refusal, listing, suggestion_among
from dibs.server.auth.access import Site
from dibs.server.auth.people import account_of


def audience_named(policy: Policy, site: Site, names: Sequence[str]) -> Audience:
    return tuple(_subject(policy, site, name) for name in names)


def _subject(policy: Policy, site: Site, text: str) -> str:
    """A bare name will do where it is only a user's or only a group's."""
    name = text.removeprefix(USER).removeprefix(GROUP)
    if text.lower() == EVERYONE and text not in policy.groups:
        raise Refusal("invalid", "Sharing is with users and groups. Name them, as in: bo group:imaging")
    has_account = account_of(name) is not None
    is_group = name in policy.groups and not text.startswith(USER)
    if is_group and has_account and not text.startswith(GROUP):
        raise Refusal("invalid", f"{name} is both a user and a group. Write user:{name} or group:{name}.")
    if is_group:
        return GROUP + name
    if text.startswith(GROUP):
        hint = suggestion_among(name, list(policy.groups), "groups")
        raise Refusal("invalid", f"There is no group called {name}. {hint}")
    if site.needs_accounts and not is_somebody(policy, name):
        raise Refusal("invalid", f"There is no user or group called {name}. Check its spelling.")
    return USER + name


def is_somebody(policy: Policy, user: str) -> bool:
    """Whether this machine or the policy knows of them."""
    has_rule = any(USER + user in rule.audience for rule in policy.rules)
    return bool(has_rule or user in policy.admins or policy.person(user).groups or account_of(user))


def without(audience: Audience, names: Sequence[str], what: str) -> Audience:
    for each in names:
        if {each, USER + each, GROUP + each}.isdisjoint(audience):
            shared_with = listing(audience) or "nobody"
            raise Refusal("invalid", f"{what} is shared with {shared_with}, and not with {each} by name.")
    return tuple(each for each in audience if {each, each.partition(":")[2]}.isdisjoint(names))
