"""The groups that the sign-in provider has put people in."""

from sqlalchemy import select

from dibs.store.commits import Write, upsert
from dibs.store.schema import claimed_groups
from dibs.store.store import Store


def by_user(store: Store) -> dict[str, frozenset[str]]:
    return {row["user"]: frozenset(row["groups"]) for row in store.read(select(claimed_groups))}


def recording(user: str, groups: frozenset[str], at: float) -> Write:
    return upsert(claimed_groups), {"user": user, "groups": sorted(groups), "at": at}
