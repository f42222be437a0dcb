"""When a whole array is submitted or cancelled, its tasks' rows are alike. The database copies them from one."""

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter

from sqlalchemy import Integer, bindparam, select

from dibs.core.jobs.model import Job
from dibs.store.jobs.rows import Values
from dibs.store.schema import jobs

_all_but_id = attrgetter(*(each.name for each in fields(Job) if each.name != "id"))
_MODEL = jobs.alias("model")
_TASK = bindparam("which_task", type_=Integer)

COPY = select(*(_TASK if column.name == "task" else column for column in _MODEL.c)).where(
    _MODEL.c.number == bindparam("which"), _MODEL.c.task == bindparam("model_task")
)


def split(changed: Iterable[Job]) -> tuple[list[Job], Iterable[Values]]:
    """Those to be written in full, and then the parameters of COPY for the others."""
    models: list[Job] = []
    copies: list[tuple[Job, Job]] = []
    for job in changed:
        if models and job.id.number == models[-1].id.number and _all_but_id(job) == _all_but_id(models[-1]):
            copies.append((job, models[-1]))
        else:
            models.append(job)
    return models, ({"which": job.id.number, "which_task": job.id.task, "model_task": of.id.task} for job, of in copies)
