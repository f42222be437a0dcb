"""The rows of the policy's versions."""

from sqlalchemy import func, select

from dibs.store.commits import Write, upsert
from dibs.store.jobs.rows import Values
from dibs.store.records import PolicyVersion
from dibs.store.schema import policies, policy_readers
from dibs.store.store import Store

EMPTY = PolicyVersion(0, "", 0, "", "", [])


def version(store: Store, number: int) -> PolicyVersion | None:
    found = store.read(select(policies).where(policies.c.version == number))
    return PolicyVersion(**found[0]) if found else EMPTY if number == 0 else None


def latest_number(store: Store) -> int:
    return store.read(select(func.max(policies.c.version).label("latest")))[0]["latest"] or 0


def history(store: Store, after: int = 0, limit: int | None = None) -> list[Values]:
    """Oldest first, without the texts."""
    columns = (column for column in policies.c if column.name != "text")
    query = select(*columns).where(policies.c.version > after).order_by(policies.c.version).limit(limit)
    return list(map(dict, store.read(query)))


def last_read_by(store: Store, user: str) -> int | None:
    found = store.read(select(policy_readers.c.version).where(policy_readers.c.user == user))
    return found[0]["version"] if found else None


def adding(new: PolicyVersion) -> Write:
    return policies.insert(), new._asdict()


def reading(user: str, number: int) -> Write:
    return upsert(policy_readers), {"user": user, "version": number}
