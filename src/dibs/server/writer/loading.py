"""What a server reads from the store when it starts, takes the lead, or has failed to commit."""

from collections.abc import Iterable
from functools import lru_cache

from dibs.core.accounting.metering import day_of
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.state.model import State
from dibs.core.state.rebuilding import People, rebuild
from dibs.documents.policy.spec import read_policy
from dibs.server.auth.people import Directory
from dibs.store.store import Store
from dibs.store.tables import claimed_groups, services

_read_once = lru_cache(maxsize=1)(read_policy)  # The back ends and the writer both start from it; it can take seconds.


def stored_policy(store: Store) -> Policy:
    stored = store.policy()
    return _read_once(stored.text, f"policy {stored.version}") if stored else Policy()


def stored_state(store: Store, nodes: Iterable[NodeSpec], now: float) -> tuple[State, Directory]:
    policy = stored_policy(store)
    unfinished, spent = store.unfinished(), store.spent(day_of(now))
    running = services.listed(store, over_too=False)
    users = {*spent, *(job.user for submission in unfinished for job in submission.jobs.values())}
    users.update(service.owner for service in running)
    directory = Directory(claimed_groups.by_user(store))
    outside = {user: groups for user in users if (groups := directory.outside_groups_of(policy, user))}
    people = People(store.usage(), spent, outside)
    state = rebuild(policy, now, nodes, unfinished, people, running, store.drains())
    state.comings.raises = store.raises()
    return state, directory
