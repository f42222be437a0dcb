"""What a restore asks of the site that it brings back, and of the one that it replaces."""

from collections.abc import Mapping
from contextlib import closing

from sqlalchemy import func, select

from dibs.core.jobs.ids import JobId
from dibs.core.policy.model import Policy
from dibs.core.reasons import Refusal, listing
from dibs.core.state.model import State
from dibs.store.commits import Additions, Write
from dibs.store.schema import attempts, lost_numbers, servers, signing_keys, submissions
from dibs.store.store import Store

AttemptsMade = Mapping[JobId, Mapping[int, float]]  # When each started, by its number.


def site_key(store: Store) -> str | None:
    keys = store.read(select(signing_keys.c.secret).where(signing_keys.c.purpose == "site"))
    return keys[0]["secret"] if keys else None


def last_number_in_postgresql(url: str) -> int:
    """Refuses while a server is using it."""
    from dibs.store.postgresql.database import PostgreSQL

    alive = select(servers.c.name).where(servers.c.alive_until > func.date_part("epoch", func.now()))
    with closing(Store(database := PostgreSQL(url))) as store:
        if names := sorted(name for (name,) in store.read_tuples(alive)):
            message = f"{database.name} is in use by {listing(names)}. Run `dibs server stop` for every server first."
            raise Refusal("already_running", message)
        return store.last_number()


def numbers(store: Store) -> set[int]:
    return {number for (number,) in store.read_tuples(select(submissions.c.number))}


def attempts_made(store: Store) -> AttemptsMade:
    made: dict[JobId, dict[int, float]] = {}
    for number, task, attempt, started in store.read_tuples(
        select(*attempts.c["number", "task", "attempt", "started"])
    ):
        made.setdefault(JobId(number, task), {})[attempt] = started
    return made


def record(store: Store, highest_given_out: int, audit_line: Write) -> None:
    writes = [audit_line]
    if (first := store.last_number() + 1) <= highest_given_out:
        writes.append((lost_numbers.insert(), {"first": first, "last": highest_given_out}))
    store.commit(State(Policy()), Additions(others=writes))
