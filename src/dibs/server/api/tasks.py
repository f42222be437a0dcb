"""The routes that `squeue` and `sacct` read."""

import math
from typing import Annotated

from fastapi import Depends, Query, Response

from dibs.server.api.call import Call, read_job_id
from dibs.server.api.paging import LARGEST_PAGE, Limit
from dibs.server.api.replies import reply
from dibs.server.api.routing import INTERNAL, router_for
from dibs.server.jobs import tasks
from dibs.server.jobs.tasks import Selection, TaskView

router = router_for("jobs", f"{INTERNAL}/tasks")

Several = Annotated[list[str] | None, Query(max_length=LARGEST_PAGE, description="Only these. Unknown ones pass.")]
After = Annotated[str, Query(description="For the next page: the last id of this one.")]


async def _selection(id: Several = None, user: Several = None) -> Selection:
    return Selection(frozenset(map(read_job_id, id or ())), frozenset(user or ()))


Chosen = Annotated[Selection, Depends(_selection)]


@router.get("/unfinished", response_model=list[TaskView])
async def list_unfinished_tasks(call: Call, selection: Chosen, after: After = "0", limit: Limit = 1000) -> Response:
    """Oldest first. A page goes past `limit` to give all of its last job."""
    return reply(list(tasks.unfinished(call.writer, call.caller, selection, read_job_id(after).number, limit)))


@router.get("/finished", response_model=list[TaskView])
async def list_finished_tasks(
    call: Call,
    selection: Chosen,
    since: Annotated[float, Query(ge=0, description="Ended at or after this Unix time.")] = 0,
    until: Annotated[float | None, Query(ge=0, description="Submitted at or before this Unix time.")] = None,
    after: After = "0",
    limit: Limit = 1000,
) -> Response:
    """In the order that they ended. For the next page, `since` and `after` are the last one's `finished` and `id`."""
    period = since, math.inf if until is None else until
    return reply(list(await tasks.finished(call.writer, call.caller, selection, period, read_job_id(after), limit)))
