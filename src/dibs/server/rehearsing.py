"""What would become of a service, if it were started now."""

from dibs.core.events import Submit
from dibs.core.jobs import NO_TASK, Dependency
from dibs.core.scaling.operating import check_declarations
from dibs.core.why import rehearse, why_rehearsed
from dibs.documents.views import RehearsalView, rehearsal_view
from dibs.server.access import Caller
from dibs.server.batch import Batch
from dibs.server.engine import Engine
from dibs.server.services.declaring import Wish, check_programs, plan


async def rehearse_service(engine: Engine, caller: Caller, wish: Wish) -> RehearsalView:
    """A job with its terms stands for its first replica."""
    notices = await check_programs(engine, plan(engine, caller, wish), command_may_appear=bool(wish.after))

    def operation(batch: Batch) -> RehearsalView:
        batch.meet(wish.owner)
        for job_id in wish.after:
            batch.recall(job_id)
        number = batch.last_number + 1
        planned = plan(engine, caller, wish, batch, number)
        check_declarations(batch.state, [planned.event])
        stand_in = Submit(
            number, wish.owner, planned.event.revision.terms, [NO_TASK], None, tuple(map(Dependency, wish.after))
        )
        trial, (replica,) = rehearse(batch.state, stand_in)
        return rehearsal_view(why_rehearsed(trial, replica), 1, planned.notices + notices)

    return await engine.change(operation)
