"""What would become of a service, if it were started now."""

from dibs.core.events import Submit
from dibs.core.explaining.why import rehearse, why_rehearsed
from dibs.core.jobs.ids import NO_TASK, Dependency
from dibs.core.services.operating import check_declarations
from dibs.documents.jobs.views import RehearsalView, rehearsal_view
from dibs.server.auth.access import Caller
from dibs.server.services.declaring import Wish, check_programs, plan
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer


async def rehearse_service(writer: Writer, caller: Caller, wish: Wish) -> RehearsalView:
    """A job with its terms stands for its first replica."""
    notices = await check_programs(writer, plan(writer, caller, wish), command_may_appear=bool(wish.after))

    def operation(batch: Batch) -> RehearsalView:
        batch.meet(wish.owner)
        for job_id in wish.after:
            batch.recall(job_id)
        number = batch.last_number + 1
        planned = plan(writer, caller, wish, batch, number)
        check_declarations(batch.state, [planned.event])
        stand_in = Submit(
            number, wish.owner, planned.event.revision.terms, [NO_TASK], None, tuple(map(Dependency, wish.after))
        )
        trial, (replica,) = rehearse(batch.state, stand_in)
        return rehearsal_view(why_rehearsed(trial, replica), 1, planned.notices + notices)

    return await writer.change(operation)
