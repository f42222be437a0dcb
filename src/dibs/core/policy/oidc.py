"""Who the people are that the sign-in provider vouches for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dibs.core.text.units import DAY

SUBJECT, EMAIL = "sub", "email"
GUEST_SUFFIX = "@oidc"

# A user's name has to survive lists, addresses and OWNER/NAME.
_GUEST_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+|'@-]{0,120}@[A-Za-z0-9.-]{1,70}")


def comparable(claim: str, identity: str) -> str:
    """Only ASCII loses its case, or the Kelvin sign would be someone else's k."""
    return re.sub("[A-Z]", lambda letter: letter[0].lower(), identity) if claim == EMAIL else identity


@dataclass(frozen=True)
class Oidc:
    identity_claim: str = SUBJECT
    groups_claim: str = "groups"
    accounts: Mapping[str, str] = field(default_factory=dict)  # Users, by comparable identity.
    guests: tuple[str, ...] = ()  # "everyone" or "oidc:NAME": who may come in without being in `accounts`.
    token_lifetime: float | None = 90 * DAY

    @cached_property
    def users(self) -> frozenset[str]:
        return frozenset(self.accounts.values())

    def guest_name(self, identity: str) -> str | None:
        """No two identities get the same one, and none gets a name that is meant for someone in `accounts`."""
        name = identity if self.identity_claim == EMAIL else identity + GUEST_SUFFIX
        return name if _GUEST_NAME.fullmatch(name) and name not in self.users else None

    def could_name(self, user: str) -> bool:
        return user in self.users or (bool(self.guests) and "@" in user)
