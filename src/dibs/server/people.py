"""People as this machine knows them."""

import grp
import os
import pwd
from contextlib import suppress

from dibs.core.policy.model import UNIX, Person, Policy


def user_name(uid: int) -> str:
    with suppress(KeyError):  # A container may run under a number that has no name.
        return pwd.getpwuid(uid).pw_name
    return str(uid)


def account_of(user: str) -> pwd.struct_passwd | None:
    with suppress(KeyError, ValueError):
        return pwd.getpwnam(user)
    return None


def unix_groups_of(policy: Policy, user: str) -> frozenset[str]:
    account = account_of(user) if policy.uses_unix_groups else None
    names = set()
    for gid in os.getgrouplist(user, account.pw_gid) if account else ():
        with suppress(KeyError):
            names.add(grp.getgrgid(gid).gr_name)
    return frozenset(names)


def person_named(policy: Policy, user: str) -> Person:
    return policy.person(user, unix_groups_of(policy, user))


def members_of(policy: Policy, group: str) -> list[str]:
    members: set[str] = set()
    for entry in policy.groups[group].members:
        members |= _in_unix_group(entry.removeprefix(UNIX)) if entry.startswith(UNIX) else {entry}
    return sorted(members)


def _in_unix_group(name: str) -> set[str]:
    with suppress(KeyError):
        group = grp.getgrnam(name)
        return {*group.gr_mem, *(account.pw_name for account in pwd.getpwall() if account.pw_gid == group.gr_gid)}
    return set()
