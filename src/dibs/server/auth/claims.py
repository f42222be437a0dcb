"""What a provider's claims say of a person. They come from the ID token first, and then from userinfo."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from dibs.core.policy.oidc import EMAIL, Oidc, comparable
from dibs.core.policy.people import OIDC
from dibs.core.reasons import Refusal
from dibs.documents.fields import text_of
from dibs.documents.policy.fields import parse_provider_group
from dibs.documents.policy.oidc import is_identity

Claims = Mapping[str, Any]


def are_enough(oidc: Oidc, claims: Claims) -> bool:
    return _identity(oidc, claims) is not None and _at(claims, oidc.groups_claim) is not None


def identity_in(oidc: Oidc, sources: Sequence[Claims]) -> str:
    if identity := next(filter(None, (_identity(oidc, claims) for claims in sources)), None):
        return comparable(oidc.identity_claim, identity)
    if oidc.identity_claim == EMAIL and any(claims.get(EMAIL) and not _is_verified(claims) for claims in sources):
        message = "The provider does not say that your email address is verified. Verify it there, and try again."
    else:
        message = (
            f"The provider did not give your {oidc.identity_claim}, by which this site knows people. "
            "Ask an administrator to check --oidc-scopes and the policy's oidc.identity_claim."
        )
    raise Refusal("forbidden", message)


def groups_in(oidc: Oidc, sources: Sequence[Claims]) -> frozenset[str]:
    """As "oidc:NAME". Providers leave the claim out for someone who is in none, and some send one without a list."""
    found = next((value for claims in sources if (value := _at(claims, oidc.groups_claim)) is not None), [])
    groups = set()
    for name in found if isinstance(found, list) else [found]:
        with suppress(ValueError):  # No policy could name it.
            groups.add(parse_provider_group(OIDC + text_of(name)))
    return frozenset(groups)


def _identity(oidc: Oidc, claims: Claims) -> str | None:
    value = _at(claims, oidc.identity_claim)
    text = str(value) if type(value) in (str, int) else ""
    return text if is_identity(text) and (oidc.identity_claim != EMAIL or _is_verified(claims)) else None


def _is_verified(claims: Claims) -> bool:
    return claims.get("email_verified") is True or claims.get("email_verified") == "true"


def _at(claims: object, name: str) -> object:
    """A claim whose own name has dots, as a URL does, or else one inside another."""
    if not isinstance(claims, Mapping):
        return None
    outer, dot, inner = name.partition(".")
    return claims[name] if name in claims else _at(claims.get(outer), inner) if dot else None
