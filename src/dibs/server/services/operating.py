"""Scaling, stopping, sharing and marking a service that exists. The core decides; this checks who is asking."""

from collections.abc import Callable
from dataclasses import fields

from dibs.core.policy.model import Audience
from dibs.core.scaling.events import MarkReplica, PushDemand, Scale, Share, StopService
from dibs.core.scaling.operating import plan_scale, replica_of, running
from dibs.core.services import Service
from dibs.documents.service_views import ScalePlanView, scale_plan_view
from dibs.server.access import Caller
from dibs.server.batch import Batch
from dibs.server.engine import Engine
from dibs.server.services.finding import with_id


def _as_it_is_now(engine: Engine, service: int) -> Service:
    found = with_id(engine, service)
    assert found is not None
    return found


def _audit(
    batch: Batch, caller: Caller, action: str, service: Service, event: Scale | StopService | MarkReplica
) -> None:
    values = {each.name: getattr(event, each.name) for each in fields(event) if each.name not in ("service", "by")}
    values |= {"remove": list(map(str, event.remove))} if isinstance(event, Scale) else {}
    values |= {"replica": str(event.replica)} if isinstance(event, MarkReplica) else {}
    batch.audit(
        caller, action, service.label, **{key: value for key, value in values.items() if value not in (None, [])}
    )


async def scale(engine: Engine, caller: Caller, event: Scale, *, dry_run: bool) -> ScalePlanView:
    def operation(batch: Batch) -> ScalePlanView:
        service = running(_as_it_is_now(engine, event.service))
        batch.meet(service.owner)
        plan = scale_plan_view(plan_scale(batch.state, event), forced=event.deadline == 0)
        if not dry_run:
            batch.send(event)
            _audit(batch, caller, "service.scale", service, event)
        return plan

    return await engine.change(operation)


async def stop(engine: Engine, caller: Caller, event: StopService) -> None:
    def operation(batch: Batch) -> None:
        if not (service := _as_it_is_now(engine, event.service)).is_over:
            batch.send(event)
            _audit(batch, caller, "service.stop", service, event)

    await engine.change(operation)


async def push_demand(engine: Engine, event: PushDemand) -> None:
    def operation(batch: Batch) -> None:
        running(_as_it_is_now(engine, event.service))
        batch.send(event)

    await engine.change(operation)


async def mark(engine: Engine, caller: Caller, event: MarkReplica) -> None:
    def operation(batch: Batch) -> None:
        service = _as_it_is_now(engine, event.service)
        replica_of(service, event.replica)
        batch.send(event)
        _audit(batch, caller, "service.mark", service, event)

    await engine.change(operation)


async def share(engine: Engine, caller: Caller, service_id: int, change: Callable[[Audience], Audience]) -> None:
    def operation(batch: Batch) -> None:
        service = _as_it_is_now(engine, service_id)
        audience = change(service.settings.shared_with)
        batch.state.services[service.id] = service  # One that is over leaves memory again with the commit.
        batch.send(Share(service.id, caller.label, audience))
        batch.audit(caller, "service.share", service.label, to=audience)

    await engine.change(operation)
