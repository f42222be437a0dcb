"""The rows of tokens."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select

from dibs.store.commits import Write
from dibs.store.schema import tokens
from dibs.store.store import Store


class Token(NamedTuple):
    id: str
    digest: str
    user: str
    name: str | None
    created: float
    expires: float | None = None
    revoked: float | None = None
    made_by: str | None = None  # The site administrator who made it in its user's name.
    identity: str | None = None  # Who the sign-in provider said its maker was, if that is how they came in.


def _where(store: Store, *conditions: ColumnElement[bool]) -> list[Token]:
    return [Token(**row) for row in store.read(select(tokens).where(*conditions).order_by(*tokens.c["created", "id"]))]


def with_digest(store: Store, digest: str) -> Token | None:
    return next(iter(_where(store, tokens.c.digest == digest)), None)


def with_id(store: Store, token_id: str) -> Token | None:
    return next(iter(_where(store, tokens.c.id == token_id)), None)


def listed(store: Store, user: str | None) -> list[Token]:
    return _where(store) if user is None else _where(store, tokens.c.user == user)


def adding(token: Token) -> Write:
    return tokens.insert(), token._asdict()


def expiring(token_id: str, when: float) -> Write:
    later = or_(tokens.c.expires.is_(None), tokens.c.expires > when)
    return tokens.update().where(tokens.c.id == token_id, later), {"expires": when}


def revoking(token_id: str, when: float) -> Write:
    return tokens.update().where(tokens.c.id == token_id), {"revoked": when}
