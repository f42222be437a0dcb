"""The rows of webhook calls that are still owed, and of the secrets that sign them."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from dibs.store.commits import Write
from dibs.store.schema import deliveries, signing_keys
from dibs.store.store import Store


class Delivery(NamedTuple):
    id: str
    number: int
    user: str | None  # Who asked for it. None: the policy did.
    url: str
    receiver: str
    due: float
    tries: int = 0
    body: str | None = None


_ADD = deliveries.insert()
_CHANGE = deliveries.update().where(deliveries.c.id == bindparam("which"))
_REMOVE = deliveries.delete().where(deliveries.c.id == bindparam("which"))
_BLANK = select(deliveries).where(deliveries.c.body.is_(None))
_NEXT = (
    select(deliveries)
    .where(deliveries.c.receiver == bindparam("to"), deliveries.c.id.not_in(bindparam("besides", expanding=True)))
    .order_by(deliveries.c.due)
    .limit(bindparam("most"))
)


def without_a_body(store: Store) -> list[Delivery]:
    return [Delivery(**row) for row in store.read(_BLANK)]


def receivers(store: Store) -> set[str]:
    return {receiver for (receiver,) in store.read_tuples(select(deliveries.c.receiver).distinct())}


def next_for(store: Store, receiver: str, most: int, besides: Collection[str]) -> list[Delivery]:
    return [Delivery(**row) for row in store.read(_NEXT, to=receiver, most=most, besides=list(besides))]


def count(store: Store) -> int:
    return int(store.read_tuples(select(func.count()).select_from(deliveries))[0][0])


def adding(delivery: Delivery) -> Write:
    return _ADD, delivery._asdict()


def filling_in(delivery: Delivery, body: str) -> Write:
    return _CHANGE, {"which": delivery.id, "body": body}


def putting_off(delivery: Delivery, until: float) -> Write:
    return _CHANGE, {"which": delivery.id, "due": until, "tries": delivery.tries + 1}


def removing(delivery: Delivery) -> Write:
    return _REMOVE, {"which": delivery.id}


def secret(store: Store, user: str | None, receiver: str) -> bytes:
    """It is made when it is first wanted."""
    return store.signing_key(_purpose(user, receiver))


def forgetting_secret(user: str | None, receiver: str) -> Write:
    return signing_keys.delete().where(signing_keys.c.purpose == _purpose(user, receiver)), {}


def _purpose(user: str | None, receiver: str) -> str:
    return f"webhook {receiver}" if user is None else f"webhook {receiver} of {user}"
