"""The audit trail: who changed what. A line is committed with the change that it tells of."""

from collections.abc import Iterable, Mapping

from sqlalchemy import or_, select

from dibs.store.commits import Write
from dibs.store.jobs.rows import Values
from dibs.store.schema import audit
from dibs.store.store import Store

_ADD = audit.insert().inline()


def adding(
    at: float, by: str, acting_as: str | None, action: str, subject: str, details: Mapping[str, object]
) -> Write:
    return _ADD, {"at": at, "by": by, "acting_as": acting_as, "action": action, "subject": subject, "details": details}


def latest(
    store: Store,
    *,
    before: int | None,
    limit: int,
    users: Iterable[str] = (),
    kind: str | None = None,
    subject: str | None = None,
) -> list[Values]:
    """Newest first. Each of `users` did it, or had it done in their name."""
    query = select(audit).order_by(audit.c.id.desc()).limit(limit)
    for user in users:
        query = query.where(or_(audit.c.by == user, audit.c.acting_as == user))
    if kind is not None:
        query = query.where(audit.c.action.startswith(f"{kind}.", autoescape=True))
    if subject is not None:
        query = query.where(audit.c.subject.icontains(subject, autoescape=True))
    if before is not None:
        query = query.where(audit.c.id < before)
    return list(map(dict, store.read(query)))
