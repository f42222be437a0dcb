"""The policy in force when a server starts, or takes the lead."""

from functools import lru_cache

from dibs.core.policy.model import Policy
from dibs.documents.policy.spec import read_policy
from dibs.store.store import Store

_read_once = lru_cache(maxsize=1)(read_policy)  # The back ends and the writer both start from it; it can take seconds.


def stored_policy(store: Store) -> Policy:
    stored = store.policy()
    return _read_once(stored.text, f"policy {stored.version}") if stored else Policy()
