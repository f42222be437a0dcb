"""People, and how a policy names them."""

from typing import NamedTuple

EVERYONE = "everyone"
GROUP, USER = "group:", "user:"
UNIX, OIDC = OUTSIDE = "unix:", "oidc:"  # Groups whose members the machine or the sign-in provider decides.
Audience = tuple[str, ...]  # Each is "everyone", "group:NAME" or "user:NAME".


class Person(NamedTuple):
    name: str
    groups: tuple[str, ...] = ()

    def closeness_to(self, audience: Audience) -> int | None:
        """2 if it names them, 1 if one of their groups, 0 if it is everyone; None if they are not in it."""
        if USER + self.name in audience:
            return 2
        if any(GROUP + group in audience for group in self.groups):
            return 1
        return 0 if EVERYONE in audience else None

    def is_in(self, audience: Audience) -> bool:
        return self.closeness_to(audience) is not None
