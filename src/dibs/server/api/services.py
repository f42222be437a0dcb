"""Routes under /services."""

from pathlib import PurePosixPath
from typing import Annotated

from fastapi import Path, Query, Response
from pydantic import Field
from typing_extensions import TypedDict

from dibs.core.jobs.ids import JobId
from dibs.core.reasons import Refusal
from dibs.core.services.events import MarkReplica, PushDemand, Scale, StopService
from dibs.documents.fields import Document, JobIds, Name, Truth
from dibs.documents.jobs.spec import Directory, Variables
from dibs.documents.jobs.views import EventView, RehearsalView, event_view
from dibs.documents.services.spec import Cost, Count, Demand, ServiceChange, ServiceSpec, Urgency, read_service
from dibs.server.api.call import Call, Owner, Recipients
from dibs.server.api.paging import Limit, LimitOrAll, Skip
from dibs.server.api.replies import reply
from dibs.server.api.routing import router_for
from dibs.server.auth import audiences
from dibs.server.jobs.surroundings import home_of
from dibs.server.request_limits.sizes import FileText
from dibs.server.request_limits.turns import in_a_thread
from dibs.server.services import declaring, finding, operating, rehearsing
from dibs.server.services.declaring import Verb, Wish
from dibs.server.services.reading import DeclaredServiceView, ScaledServiceView, StoredServiceView, service_views
from dibs.store.tables import services

router = router_for("services", "/services")

ReplicaId = Annotated[str, Path(description="Such as 12_3.")]


class ServiceText(Urgency):
    text: FileText
    file_name: Name = "service"
    directory: Directory | None = Field(None, description="Where replicas start, unless the file says otherwise.")
    environment: Variables = Field(default_factory=dict)
    restart: Truth = Field(False, description="Roll the replicas over even if nothing has changed.")


class ScaleRequest(Urgency):
    replicas: Count
    remove: JobIds = Field((), description="Replicas that go, whichever others do.")
    dry_run: Truth = False


class DemandReport(Document):
    demand: Demand = Field(description="Such as the number of tasks that wait or run.")


class Marks(Document):
    protected: Truth | None = None
    cost: Cost | None = Field(None, description="Of removing it. Among idle replicas, the lowest go first.")


class LinkView(TypedDict):
    url: str


class AddressView(TypedDict):
    host: str
    port: int


def view_of(call: Call, service_id: int) -> StoredServiceView:
    service = finding.as_it_is_now(call.writer, service_id)
    return service_views(call.writer, call.visits, call.caller, [service])[0]


def _own(call: Call, name: str, owner: str | None) -> int:
    return finding.find_own(call.writer, call.caller, name, owner).id


def _replica_id(name: str, text: str) -> JobId:
    try:
        return JobId.parse(text)
    except ValueError:
        message = f"{text!r} is not a replica's id. `dibs service show {name}` has them."
        raise Refusal("unknown_replica", message) from None


async def _declared(call: Call, wish: Wish, status: int = 200) -> Response:
    service, notices = await declaring.declare(call.writer, call.caller, wish)
    return reply({**view_of(call, service), "notices": notices}, status)


def _wish(verb: Verb, owner: str, name: str, change: ServiceChange) -> Wish:
    how = change.unset, change.after, change.interrupts_in, change.restart
    return Wish(verb, owner, name, change.asked(), change.directory, change.environment, None, *how)


@router.get("", response_model=list[StoredServiceView])
async def list_services(
    call: Call,
    all: Annotated[bool, Query(description="Stopped ones too.")] = False,
    brief: Annotated[bool, Query(description="Lists no replicas.")] = False,
    skip: Skip = 0,
    limit: LimitOrAll = None,
) -> Response:
    """The caller's own, and then those that are shared with them. Among each, the stopped ones come last."""
    found = finding.open_to(call.writer, call.caller, over_too=all)
    found.sort(key=lambda each: (each.owner != call.user, each.is_over))
    return reply(
        service_views(call.writer, call.visits, call.caller, found[skip:][:limit], slice(0 if brief else None))
    )


@router.post("", status_code=201, response_model=DeclaredServiceView)
async def start_service(call: Call, spec: ServiceSpec, owner: Owner = None) -> Response:
    """With no command or app, it starts a stopped service as it was, with any changes that are given.

    A site administrator may start someone else's again, with no changes.
    """
    if owner and owner != call.user:
        finding.find_own(call.writer, call.caller, spec.name, owner)
        if spec.given().keys() != {"name"}:
            raise Refusal("forbidden", f"A service of {owner}'s can only be started as it was. Give its name alone.")
    return await _declared(call, _wish(Verb.START, owner or call.user, spec.name, spec), 201)


@router.post("/dry-run", response_model=RehearsalView)
async def dry_run_service(call: Call, spec: ServiceSpec) -> Response:
    """Refuses whatever starting it would, and otherwise says what would become of its first replica. Stores nothing."""
    wish = _wish(Verb.START, call.user, spec.name, spec)
    return reply(await rehearsing.rehearse_service(call.writer, call.caller, wish))


@router.put("", response_model=DeclaredServiceView)
async def apply_service(call: Call, file: ServiceText) -> Response:
    """Starts the service in the file, or makes the running one match it."""
    name, document = await in_a_thread(read_service, file.text, file.file_name)
    here = file.directory or home_of(call.user)
    directory = document.directory_from(PurePosixPath(here), PurePosixPath(home_of(call.user)))
    wish = Wish(Verb.APPLY, call.user, name, document.asked(), directory, file.environment, here)
    return await _declared(call, wish._replace(deadline=file.interrupts_in, restart=file.restart))


@router.get("/{name}", response_model=StoredServiceView)
async def show_service(
    call: Call, name: str, owner: Owner = None, skip: Skip = 0, limit: LimitOrAll = None
) -> Response:
    """`skip` and `limit` page its replicas."""
    service = finding.find(call.writer, call.caller, name, owner)
    listed = slice(skip, None if limit is None else skip + limit)
    return reply(service_views(call.writer, call.visits, call.caller, [service], listed)[0])


@router.patch("/{name}", response_model=DeclaredServiceView)
async def update_service(call: Call, name: str, change: ServiceChange, owner: Owner = None) -> Response:
    """Changes what is given and keeps the rest. A new command or size rolls the replicas over, idle ones first."""
    service = finding.find_own(call.writer, call.caller, name, owner)
    if change.name is not None:
        raise Refusal("invalid", "A service cannot be renamed. Start another, and stop this one.")
    if service.owner != call.user and change.environment is not None:
        message = f"A new command takes your directory and environment with it, for {service.owner} to read."
        raise Refusal("forbidden", f"{message} If that is what you want, add --as {service.owner}.")
    return await _declared(call, _wish(Verb.UPDATE, service.owner, service.name, change))


@router.post("/{name}/scale", response_model=ScaledServiceView)
async def scale_service(call: Call, name: str, request: ScaleRequest, owner: Owner = None) -> Response:
    """Records the wish and answers at once, with who goes and why. A busy replica goes when its task ends."""
    event = Scale(_own(call, name, owner), call.caller.label, request.replicas, request.remove, request.interrupts_in)
    plan = await operating.scale(call.writer, call.caller, event, dry_run=request.dry_run)
    return reply({**view_of(call, event.service), "plan": plan})


@router.post("/{name}/stop", response_model=StoredServiceView)
async def stop_service(call: Call, name: str, urgency: Urgency | None = None, owner: Owner = None) -> Response:
    """It is `stopping` until its busy replicas have ended their tasks."""
    event = StopService(_own(call, name, owner), call.caller.label, urgency.interrupts_in if urgency else None)
    await operating.stop(call.writer, call.caller, event)
    return reply(view_of(call, event.service))


@router.put("/{name}/demand", response_model=StoredServiceView)
async def push_demand(call: Call, name: str, report: DemandReport, owner: Owner = None) -> Response:
    """It stands until the next."""
    event = PushDemand(_own(call, name, owner), report.demand)
    await operating.push_demand(call.writer, event)
    return reply(view_of(call, event.service))


@router.get("/{name}/replicas/{id}/address", response_model=AddressView)
async def replica_address(call: Call, name: str, id: ReplicaId, owner: Owner = None) -> Response:
    """Where the server reaches its port, for a proxy of your own. Refused until it listens there."""
    service = finding.find_own(call.writer, call.caller, name, owner)
    host, port = await call.visits.address_of(service, _replica_id(name, id))
    return reply({"host": host, "port": port})


@router.patch("/{name}/replicas/{id}", response_model=StoredServiceView)
async def mark_replica(call: Call, name: str, id: ReplicaId, marks: Marks, owner: Owner = None) -> Response:
    """A protected replica is stopped only by a deadline or by force."""
    service, replica = _own(call, name, owner), _replica_id(name, id)
    if not marks.given():
        raise Refusal("invalid", "There is nothing to change. Give protected or cost.")
    await operating.mark(call.writer, call.caller, MarkReplica(service, replica, call.caller.label, **marks.given()))
    return reply(view_of(call, service))


@router.post("/{name}/share", response_model=StoredServiceView)
async def share_service(call: Call, name: str, recipients: Recipients, owner: Owner = None) -> Response:
    """They can then see it and go through the proxy to it. What they do there runs as its owner."""
    service = _own(call, name, owner)
    added = audiences.audience_named(call.writer.state.policy, call.site, recipients.people)
    await operating.share(
        call.writer, call.caller, "service.share", service, lambda old: tuple(dict.fromkeys(old + added))
    )
    return reply(view_of(call, service))


@router.post("/{name}/unshare", response_model=StoredServiceView)
async def unshare_service(call: Call, name: str, recipients: Recipients, owner: Owner = None) -> Response:
    service = _own(call, name, owner)
    await operating.share(
        call.writer,
        call.caller,
        "service.unshare",
        service,
        lambda old: audiences.without(old, recipients.people, name),
    )
    return reply(view_of(call, service))


@router.post("/{name}/link", response_model=LinkView)
async def link_to_service(call: Call, name: str, owner: Owner = None) -> Response:
    """Signs a browser in to this one service. It works once, within five minutes."""
    service = finding.find(call.writer, call.caller, name, owner)
    url = call.visits.link_for(service, call.user)
    if call.caller.really:
        await call.writer.change(lambda batch: batch.audit(call.caller, "service.open", service.label))
    return reply({"url": url})


@router.get("/{name}/events", response_model=list[EventView])
async def service_events(call: Call, name: str, limit: Limit = 1000, owner: Owner = None) -> Response:
    """The latest events of the service and its replicas, oldest first."""
    service = finding.find(call.writer, call.caller, name, owner)
    return reply(list(map(event_view, services.latest_events(call.writer.store, service.id, limit))))
