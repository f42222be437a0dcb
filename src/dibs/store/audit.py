"""The audit trail: who changed what. A line is committed with the change that it tells of."""

from collections.abc import Mapping

from sqlalchemy import or_, select

from dibs.store.commits import Write
from dibs.store.rows import Values
from dibs.store.schema import audit
from dibs.store.store import Store

_ADD = audit.insert().inline()


def adding(
    at: float, by: str, acting_as: str | None, action: str, subject: str, details: Mapping[str, object]
) -> Write:
    return _ADD, {"at": at, "by": by, "acting_as": acting_as, "action": action, "subject": subject, "details": details}


def latest(store: Store, *, user: str | None, before: int | None, limit: int) -> list[Values]:
    """Newest first. With `user`, what was done by them or in their name."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    if user is not None:
        query = query.where(or_(audit.c.by == user, audit.c.acting_as == user))
    if before is not None:
        query = query.where(audit.c.id < before)
    return list(map(dict, store.read(query)))
