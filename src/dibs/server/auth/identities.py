"""From the provider's word for someone to a user. Sessions and tokens keep that word, and ask again at each use."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from dibs.core.policy.oidc import Oidc
from dibs.core.policy.people import EVERYONE
from dibs.core.reasons import Refusal
from dibs.server.auth.access import Site
from dibs.server.auth.accounts import objection_to
from dibs.server.auth.people import account_of
from dibs.server.writer.loop import Writer


class Identity(NamedTuple):
    """The same value from another provider, or in another claim, may be someone else's."""

    issuer: str
    claim: str
    value: str

    def __str__(self) -> str:
        return " ".join(self)

    @classmethod
    def parse(cls, text: str) -> "Identity":
        return cls(*text.split(" ", 2))


def takes_guests(site: Site) -> bool:
    """Nomad runs a job as whichever account has its user's name on the node, and we cannot see those."""
    return site.shared and not site.needs_accounts and not site.has_nomad


def user_for(site: Site, oidc: Oidc, identity: str, groups_of: Callable[[str], Collection[str]]) -> str:
    if (user := oidc.accounts.get(identity)) is not None:
        if objection := objection_to(site, user):
            message = f"The policy would have you work as {user}, but {objection}. Ask an administrator to change it."
            raise Refusal("forbidden", message, claim=oidc.identity_claim, identity=identity)
        return user
    if (guest := guest_name(site, oidc, identity)) and not {EVERYONE, *groups_of(guest)}.isdisjoint(oidc.guests):
        return guest
    message = "You have no account here yet. Ask an administrator to add you to the policy, under oidc.accounts."
    raise Refusal("unknown_identity", message, claim=oidc.identity_claim, identity=identity)


def guest_name(site: Site, oidc: Oidc, identity: str) -> str | None:
    name = oidc.guest_name(identity) if takes_guests(site) and identity not in oidc.accounts else None
    return name if name and name != site.owner and account_of(name) is None else None


def still_names(site: Site, writer: Writer, identity: str, user: str) -> bool:
    """Whether someone who signed in with that identity would be this user now, with the groups that they last had."""
    oidc, claimed, then = writer.state.policy.oidc, writer.directory.claimed, Identity.parse(identity)
    if site.provider is None or (then.issuer, then.claim) != (site.provider.issuer, oidc.identity_claim):
        return False
    try:
        return user_for(site, oidc, then.value, lambda guest: claimed.get(guest, ())) == user
    except Refusal:
        return False
