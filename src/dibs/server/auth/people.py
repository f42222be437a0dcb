"""People as this machine knows them."""

import grp
import os
import pwd
from collections.abc import Mapping
from contextlib import suppress

from dibs.core.policy.model import Policy
from dibs.core.policy.people import OIDC, UNIX, Person


def user_name(uid: int) -> str:
    with suppress(KeyError):  # A container may run under a number that has no name.
        return pwd.getpwuid(uid).pw_name
    return str(uid)


def account_of(user: str) -> pwd.struct_passwd | None:
    with suppress(KeyError, ValueError):
        return pwd.getpwnam(user)
    return None


def unix_groups_of(user: str) -> frozenset[str]:
    entries, account = set(), account_of(user)
    for gid in os.getgrouplist(user, account.pw_gid) if account else ():
        with suppress(KeyError):
            entries.add(UNIX + grp.getgrgid(gid).gr_name)
    return frozenset(entries)


class Directory:
    """Who is in which group: by the policy, by this machine, and by the sign-in provider's last word."""

    def __init__(self, claimed: Mapping[str, frozenset[str]]) -> None:
        self.claimed = dict(claimed)  # By user: entries such as "oidc:imaging".

    def outside_groups_of(self, policy: Policy, user: str) -> frozenset[str]:
        claimed = self.claimed.get(user, frozenset()) if policy.oidc.could_name(user) else frozenset()
        return claimed | unix_groups_of(user) if policy.uses_unix_groups else claimed

    def person(self, policy: Policy, user: str) -> Person:
        return policy.person(user, self.outside_groups_of(policy, user))

    def members_of(self, policy: Policy, group: str) -> list[str]:
        return sorted({user for entry in policy.groups[group].members for user in self._users_in(policy, entry)})

    def _users_in(self, policy: Policy, entry: str) -> set[str]:
        if entry.startswith(OIDC):
            return {user for user, entries in self.claimed.items() if entry in entries and policy.oidc.could_name(user)}
        return _in_unix_group(entry.removeprefix(UNIX)) if entry.startswith(UNIX) else {entry}


def _in_unix_group(name: str) -> set[str]:
    with suppress(KeyError):
        group = grp.getgrnam(name)
        return {*group.gr_mem, *(account.pw_name for account in pwd.getpwall() if account.pw_gid == group.gr_gid)}
    return set()
