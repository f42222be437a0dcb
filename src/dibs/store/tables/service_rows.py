"""A service as a row, and back. Its replicas are in the table of jobs."""

from sqlalchemy import RowMapping

from dibs.core.policy.model import Listen
from dibs.core.reasons import Reason
from dibs.core.services.model import Autoscale, Lull, Revision, Service, Settings, TieBreak
from dibs.core.services.replicas import Check
from dibs.store.jobs.loading import terms_from
from dibs.store.jobs.rows import Values, reason_value, terms_values

_PLAIN = (
    *("id", "owner", "name", "started", "wanted", "next_task"),
    *("deadline", "rollout_deadline", "floor", "demand", "manual_until", "last_wanted"),
)


def service_row(service: Service) -> Values:
    revision, settings = service.revision, service.settings
    return {
        **{name: getattr(service, name) for name in _PLAIN},
        **settings._asdict(),
        "revision": revision.number,
        "terms": terms_values(revision.terms),
        "health": revision.check and revision.check._asdict(),
        "listen": revision.listen,
        "autoscale": settings.autoscale and settings.autoscale._asdict(),
        "stopped": reason_value(service.stopped),
        "is_over": service.is_over,
        "lull": service.lull and service.lull._asdict(),
    }


def service_from(row: RowMapping) -> Service:
    check, listen = row["health"] and Check(**row["health"]), row["listen"] and Listen(row["listen"])
    autoscale = row["autoscale"] and Autoscale(**row["autoscale"])
    return Service(
        revision=Revision(row["revision"], terms_from(row["terms"]), check, listen),
        settings=Settings(TieBreak(row["tie_break"]), autoscale, row["idle_timeout"], tuple(row["shared_with"])),
        stopped=row["stopped"] and Reason(**row["stopped"]),
        lull=row["lull"] and Lull(**row["lull"]),
        **{name: row[name] for name in _PLAIN},
    )
