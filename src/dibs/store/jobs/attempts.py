"""Where a job's attempts ran."""

from sqlalchemy import select

from dibs.core.jobs.ids import JobId
from dibs.core.resources import BackendName
from dibs.store.schema import attempts
from dibs.store.store import Store


def placements(store: Store, job: JobId) -> list[tuple[int, str, BackendName]]:
    """Each attempt's number, controller and back end, in order."""
    query = select(*attempts.c["attempt", "controller", "backend"])
    found = store.read(query.where(attempts.c.number == job.number, attempts.c.task == job.task).order_by("attempt"))
    return [(row["attempt"], row["controller"], BackendName(row["backend"])) for row in found]
