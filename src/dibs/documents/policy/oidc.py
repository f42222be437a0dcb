"""The policy's `oidc` section."""

import re
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from dibs.core.policy.oidc import SUBJECT, Oidc, comparable
from dibs.core.policy.people import EVERYONE, OIDC
from dibs.documents.fields import Document, TimeLimit, is_printable, list_of, read_by
from dibs.documents.policy.fields import User, member_entries, parse_provider_group

LONGEST_IDENTITY = 255


def _parse_claim(text: str) -> str:
    if not re.fullmatch(r"[!-~]{1,200}", text.strip()):
        raise ValueError(f"{text!r} is not the name of a claim. Write it like email, groups or realm_access.roles.")
    return text.strip()


def is_identity(text: str) -> bool:
    return 0 < len(text) <= LONGEST_IDENTITY and all(map(is_printable, text))


def _parse_identity(text: str) -> str:
    if not is_identity(text):
        raise ValueError(f"An identity is one line of 1 to {LONGEST_IDENTITY} printable characters.")
    return text


def _parse_guests(text: str) -> str:
    if text.lower() == EVERYONE:
        return EVERYONE
    if not text.startswith(OIDC):
        raise ValueError(f"{text!r} does not say who. Write everyone, or one of the provider's groups as oidc:NAME.")
    return parse_provider_group(text)


Claim = Annotated[str, read_by(_parse_claim, str)]


class OidcSection(Document):
    identity_claim: Claim = SUBJECT
    groups_claim: Claim | None = None
    accounts: dict[Annotated[str, read_by(_parse_identity, str)], User] = Field(default_factory=dict)
    guests: Annotated[tuple[str, ...], list_of(_parse_guests), BeforeValidator(member_entries)] = ()
    token_lifetime: TimeLimit = None

    @model_validator(mode="after")
    def _each_identity_is_there_once(self) -> Self:
        spelt: dict[str, str] = {}
        for identity in self.accounts:
            if (other := spelt.setdefault(comparable(self.identity_claim, identity), identity)) != identity:
                raise ValueError(f"{other} and {identity} are the same address. Keep one in accounts.")
        return self

    def settings(self) -> Oidc:
        accounts = {comparable(self.identity_claim, identity): user for identity, user in self.accounts.items()}
        return replace(Oidc(**self.given()), accounts=accounts)
