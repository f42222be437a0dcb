"""Services as the API shows them: what the core knows, with the command and address that it does not."""

from collections.abc import Iterable

from typing_extensions import TypedDict

from dibs.backends.contract import Sidecar
from dibs.core.jobs.model import JobState
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services.model import Service
from dibs.core.text.units import as_number
from dibs.documents.services.recipes import Probe, probe_in
from dibs.documents.services.views import ALL_REPLICAS, ScalePlanView, ServiceView, service_view
from dibs.server.auth.access import Caller
from dibs.server.services.visiting import Visits
from dibs.server.writer.loop import Writer
from dibs.server.writer.work import sidecars_of


class SidecarView(TypedDict):
    name: str
    command: list[str] | None
    cpu: float
    memory: int


class HealthView(TypedDict):
    """With neither a command nor a path, it is enough that a replica listens.

    `output` has, by replica, the last line that its failing command printed.
    """

    command: list[str] | None
    path: str | None
    interval: float
    timeout: float
    failures: int
    start: float
    output: dict[str, str]


class TallyView(TypedDict):
    """Of all its replicas, however few are listed."""

    replicas: int
    running: int
    busy: int


class StoredServiceView(ServiceView):
    """Commands and `directory` are null in other people's services. `env` has only the variables' names.

    `may_change` and `may_open` say what the caller may do with it.
    """

    command: list[str] | None
    directory: str | None
    env: list[str] | None
    sidecars: list[SidecarView]
    health: HealthView | None
    url: str | None
    tally: TallyView
    may_change: bool
    may_open: bool


class DeclaredServiceView(StoredServiceView):
    notices: list[str]


class ScaledServiceView(StoredServiceView):
    plan: ScalePlanView


def service_views(
    writer: Writer, visits: Visits, caller: Caller, services: Iterable[Service], listed: slice = ALL_REPLICAS
) -> list[StoredServiceView]:
    state = writer.state
    state.advance(writer.clock.now())
    outlooks = Outlooks(state)

    def view(service: Service) -> StoredServiceView:
        origin, own = writer.store.origin(service.revision.number), caller.speaks_for(service.owner)
        recipe = origin.recipe or {}
        return {
            **service_view(state, service, outlooks, listed),
            "command": list(origin.command) if own else None,
            "directory": origin.directory if own else None,
            "env": list(recipe.get("env", ())) if own else None,
            "sidecars": [_sidecar_view(each, own=own) for each in sidecars_of(origin)],
            "health": _health_view(writer, service, probe_in(recipe), own=own),
            "url": visits.addresses.url_of(service.id) if service.revision.listen else None,
            "tally": _tally_view(service),
            "may_change": own,
            "may_open": service.revision.listen is not None and visits.admits(service, caller.user),
        }

    return list(map(view, services))


def _tally_view(service: Service) -> TallyView:
    running = [job for job in service.replicas.values() if job.state is JobState.RUNNING]
    return {"replicas": len(service.replicas), "running": len(running), "busy": sum(job.busy for job in running)}


def _sidecar_view(sidecar: Sidecar, *, own: bool) -> SidecarView:
    command = list(sidecar.command) if own else None
    return {"name": sidecar.name, "command": command, "cpu": as_number(sidecar.cpu), "memory": sidecar.memory}


def _health_view(writer: Writer, service: Service, probe: Probe, *, own: bool) -> HealthView | None:
    if (check := service.revision.check) is None:
        return None
    return {
        "command": probe.command if own else None,
        "path": probe.path,
        "interval": probe.interval,
        "timeout": probe.timeout,
        "failures": check.failures,
        "start": check.start_within,
        "output": {str(job): said for job, said in writer.check_output.items() if own and job in service.replicas},
    }
