"""The rows of browsers that are signed in, and of the links that sign one in."""

from typing import NamedTuple

from sqlalchemy import bindparam, select

from dibs.store.commits import Write
from dibs.store.schema import sessions
from dibs.store.store import Store

_WITH_DIGEST = select(sessions).where(sessions.c.digest == bindparam("digest"))


class Session(NamedTuple):
    user: str
    really: str | None = None  # These two are as in a Caller.
    vouched_by: str | None = None
    token: str | None = None  # The id of the token that it was asked for with.
    identity: str | None = None  # Who the sign-in provider said it is.
    is_link: bool = False
    expires: float = 0
    digest: str = ""


def with_digest(store: Store, digest: str) -> Session | None:
    return next((Session(**row) for row in store.read(_WITH_DIGEST, digest=digest)), None)


def adding(session: Session) -> Write:
    return sessions.insert(), session._asdict()


def removing(digest: str) -> Write:
    return sessions.delete().where(sessions.c.digest == digest), {}


def removing_expired(now: float) -> Write:
    return sessions.delete().where(sessions.c.expires <= now), {}
