"""The client's calls about services. Someone else's service is named "owner/name"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from dibs.client import records
from dibs.client.calls import Calls, Choices, Duration, Id, Json, Sizes, Word, segment, surroundings, with_ids, words_of
from dibs.client.records.jobs import Event


class ServiceOptions(Sizes, Choices, total=False):
    """As the flags of `dibs service start`."""

    replicas: int | str | None
    directory: Word | None
    environment: Mapping[str, str] | None
    env: Mapping[str, str] | Sequence[str] | None
    sidecars: Mapping[str, Mapping[str, Any]] | None
    listen: str | None
    health_command: Sequence[str] | str | None
    health_path: str | None
    health_interval: Duration | None
    health_timeout: Duration | None
    health_failures: int | str | None
    health_start: Duration | None
    tie_break: str | None
    min_replicas: int | str | None
    max_replicas: int | str | None
    per_replica: float | str | None
    busy_share: float | str | None
    cooldown: Duration | None
    idle_timeout: Duration | None
    after: Id | Sequence[Id] | None
    unset: str | Sequence[str] | None


class ServiceChanges(ServiceOptions, total=False):
    restart: bool | None
    deadline: Duration | None
    force: bool | None


class ServiceCalls(Calls):
    def services(self, *, all: bool = False) -> list[records.services.Service]:
        """Your own, and those that are shared with you. With `all`, stopped ones too."""
        return self._list(records.services.Service, "/services", {"all": all})

    def service(self, name: str) -> records.services.Service:
        return records.services.Service(self._about("services", name, "GET"))

    def start_service(
        self, name: str, command: Sequence[Word] = (), **options: Unpack[ServiceOptions]
    ) -> records.services.Service:
        """With no command or app, a stopped service starts again as it was."""
        return records.services.Service(
            self._object("POST", "/services", body={"name": name, **_spec(command, options)}, repeatable=False)
        )

    def update_service(
        self, name: str, command: Sequence[Word] = (), **changes: Unpack[ServiceChanges]
    ) -> records.services.Service:
        """It keeps whatever is not named. A new command takes this process's directory and environment with it."""
        return records.services.Service(
            self._about("services", name, "PATCH", body=_spec(command, changes), repeatable=False)
        )

    def apply_service(
        self,
        text: str,
        *,
        file_name: str = "service",
        directory: Word | None = None,
        environment: Mapping[str, str] | None = None,
        restart: bool = False,
        deadline: Duration | None = None,
        force: bool = False,
    ) -> records.services.Service:
        """Starts the service in `text`, which is YAML or JSON, or makes the running one match it."""
        body = {"text": text, "file_name": file_name, "restart": restart, "deadline": deadline, "force": force}
        return records.services.Service(
            self._object("PUT", "/services", body=body | surroundings(directory, environment), repeatable=not restart)
        )

    def scale_service(
        self,
        name: str,
        replicas: int | str,
        *,
        remove: str | Sequence[str] | None = None,
        deadline: Duration | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> records.services.ScaledService:
        """Returns at once. The answer's `plan` says who goes, and why."""
        body = {"replicas": replicas, "remove": remove, "deadline": deadline, "force": force, "dry_run": dry_run}
        return records.services.ScaledService(
            self._about("services", name, "POST", "/scale", body=body, repeatable=not remove)
        )

    def stop_service(
        self, name: str, *, deadline: Duration | None = None, force: bool = False
    ) -> records.services.Service:
        return records.services.Service(
            self._about("services", name, "POST", "/stop", body={"deadline": deadline, "force": force})
        )

    def push_demand(self, name: str, demand: float | str) -> records.services.Service:
        return records.services.Service(self._about("services", name, "PUT", "/demand", body={"demand": demand}))

    def mark_replica(
        self, name: str, replica: str, *, protected: bool | None = None, cost: int | str | None = None
    ) -> records.services.Service:
        body = {"protected": protected, "cost": cost}
        return records.services.Service(
            self._about("services", name, "PATCH", f"/replicas/{segment(replica)}", body=body)
        )

    def replica_address(self, name: str, replica: str) -> Json:
        """The `host` and `port` where the server reaches it. Refused with `wrong_state` until it listens."""
        return self._about("services", name, "GET", f"/replicas/{segment(replica)}/address")

    def share_service(self, name: str, people: str | Sequence[str]) -> records.services.Service:
        return records.services.Service(self._about("services", name, "POST", "/share", body={"people": people}))

    def unshare_service(self, name: str, people: str | Sequence[str]) -> records.services.Service:
        return records.services.Service(
            self._about("services", name, "POST", "/unshare", body={"people": people}, repeatable=False)
        )

    def service_link(self, name: str) -> str:
        """It signs a browser in to that service, once."""
        return str(self._about("services", name, "POST", "/link")["url"])

    def service_events(self, name: str, *, limit: int | None = None) -> list[Event]:
        """The latest events of the service and its replicas, oldest first."""
        owner, _, name = name.rpartition("/")
        return self._list(Event, f"/services/{segment(name)}/events", {"owner": owner or None, "limit": limit})


def _spec(command: Sequence[Word], options: ServiceOptions) -> Json:
    """Where no new program is named, the service keeps the directory and environment that it has."""
    here = surroundings(options.get("directory"), options.get("environment"))
    taken = {key: value for key, value in here.items() if command or options.get("app") or options.get(key) is not None}
    return {**with_ids(options), "command": words_of(command), **taken}
