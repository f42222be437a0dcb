"""Reading services. They come without their replicas, so one that is not over is better taken from memory."""

from sqlalchemy import ColumnElement, select

from dibs.core.events import TimelineEvent
from dibs.core.services.model import Service
from dibs.store.jobs.loading import event_from
from dibs.store.schema import events, services, submissions
from dibs.store.store import Store
from dibs.store.tables.service_rows import service_from


def _where(store: Store, *conditions: ColumnElement[bool]) -> list[Service]:
    query = select(services).where(*conditions).order_by(services.c.name, services.c.owner)
    return list(map(service_from, store.read(query)))


def listed(store: Store, *, over_too: bool) -> list[Service]:
    return _where(store) if over_too else _where(store, ~services.c.is_over)


def named(store: Store, name: str) -> list[Service]:
    return _where(store, services.c.name == name)


def with_id(store: Store, service: int) -> Service | None:
    return next(iter(_where(store, services.c.id == service)), None)


def latest_events(store: Store, service: int, limit: int) -> list[TimelineEvent]:
    """Of the service and all its replicas, oldest first."""
    revisions = select(submissions.c.number).where(submissions.c.service == service)
    query = select(events).where(events.c.number.in_(revisions)).order_by(events.c.id.desc()).limit(limit)
    return list(map(event_from, reversed(store.read(query))))
