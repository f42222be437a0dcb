"""Scaling, stopping, sharing and marking a service that exists. The core decides; this checks who is asking."""

from collections.abc import Callable

from dibs.core.policy.people import Audience
from dibs.core.services.events import MarkReplica, PushDemand, Scale, Share, StopService
from dibs.core.services.operating import plan_scale, replica_of, running
from dibs.documents.services.views import ScalePlanView, scale_plan_view
from dibs.server.auth.access import Caller
from dibs.server.services.finding import as_it_is_now
from dibs.server.writer.batch import Batch
from dibs.server.writer.loop import Writer


async def scale(writer: Writer, caller: Caller, event: Scale, *, dry_run: bool) -> ScalePlanView:
    def operation(batch: Batch) -> ScalePlanView:
        service = running(as_it_is_now(writer, event.service))
        batch.meet(service.owner)
        plan = scale_plan_view(plan_scale(batch.state, event), forced=event.deadline == 0)
        if not dry_run:
            batch.send(event)
            how = {"replicas": event.replicas, "remove": list(map(str, event.remove)), "deadline": event.deadline}
            batch.audit(caller, "service.scale", service.label, **how)
        return plan

    return await writer.change(operation)


async def stop(writer: Writer, caller: Caller, event: StopService) -> None:
    def operation(batch: Batch) -> None:
        if not (service := as_it_is_now(writer, event.service)).is_over:
            batch.send(event)
            batch.audit(caller, "service.stop", service.label, deadline=event.deadline)

    await writer.change(operation)


async def push_demand(writer: Writer, event: PushDemand) -> None:
    def operation(batch: Batch) -> None:
        running(as_it_is_now(writer, event.service))
        batch.send(event)

    await writer.change(operation)


async def mark(writer: Writer, caller: Caller, event: MarkReplica) -> None:
    def operation(batch: Batch) -> None:
        service = as_it_is_now(writer, event.service)
        replica_of(service, event.replica)
        batch.send(event)
        marks = {"protected": event.protected, "cost": event.cost}
        batch.audit(caller, "service.mark", service.label, replica=str(event.replica), **marks)

    await writer.change(operation)


async def share(
    writer: Writer, caller: Caller, action: str, service_id: int, change: Callable[[Audience], Audience]
) -> None:
    def operation(batch: Batch) -> None:
        service = as_it_is_now(writer, service_id)
        audience = change(service.settings.shared_with)
        batch.state.services[service.id] = service  # One that is over leaves memory again with the commit.
        batch.send(Share(service.id, caller.label, audience))
        batch.audit(caller, action, service.label, shared_with=audience)

    await writer.change(operation)
