"""One user's server, as a service of one replica. Every call here blocks, and none knows of the hub.

A service, unlike a job, is given a port and outlives a kernel that goes over the memory limit. But Dibs would start it
again, empty and at another address, so the end of the attempt that the hub was told of is the end of the server.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dibs.client import Client, Conflict, NotFound
from dibs.client.calls import Json

# The port is chosen only as the replica starts.
_ON_ITS_PORT = """
export JUPYTERHUB_SERVICE_URL="http://$DIBS_LISTEN_HOST:$DIBS_LISTEN_PORT$JUPYTERHUB_SERVICE_PREFIX"
export MEM_LIMIT="$DIBS_MEMORY" CPU_GUARANTEE="$DIBS_CPU"
exec "$@"
""".strip().replace("\n", "; ")
_ENDINGS = ("stopping", "retrying", "requeued", "cancelled")
_LAST_LINES = 5


class Attempt(NamedTuple):
    replica: str
    started: float


class Ending(NamedTuple):
    message: str
    status: int = 1


class Listening(NamedTuple):
    attempt: Attempt
    host: str
    port: int


class Waiting(NamedTuple):
    replica: str
    is_placed: bool


def service_name(prefix: str, server: str) -> str:
    """A server's name may hold what a service's may not."""
    plain = re.sub(r"[^a-z0-9-]", "", server)[:30]
    digest = "" if plain == server else f".{hashlib.sha256(server.encode()).hexdigest()[:8]}"
    return f"{prefix}-{plain}{digest}" if server else prefix


class UserService:
    def __init__(self, client: Client, user: str, name: str) -> None:
        self._client, self._name = client, name
        self._label = f"{user}/{name}"  # By its name alone, an administrator could be shown someone else's.

    def offer(self) -> tuple[Sequence[Json], Json]:
        """The user's profiles, and their limits for a size of their own."""
        return self._client.profiles(), self._client.limits(profile="")

    def start(self, command: Sequence[str], variables: Mapping[str, str], options: Mapping[str, Any]) -> None:
        self._client.start_service(
            self._name,
            ["sh", "-c", _ON_ITS_PORT, "sh", *command],
            listen="port",
            directory=self._client.limits()["home"],
            environment={},
            env=variables,
            **options,
        )

    def look(self) -> Listening | Waiting | Ending:
        """How far the start has come. One that gave way before it listened just waits again."""
        service = self._client.service(self._label)
        current = [each for each in service["replicas"] if each["revision"] == service["revision"]]
        if not current or service["state"] in ("stopping", "stopped"):
            return Ending(service["reason"]["message"])
        replica = current[0]
        if failures := [event for event in self._client.events(replica["id"]) if event["kind"] == "retrying"]:
            output = self._client.output(replica["id"], tail=_LAST_LINES).strip()
            return Ending(_ending_in(failures[0]).message + (f" Its output ends: {output}" if output else ""))
        if replica["state"] != "running":
            return Waiting(replica["id"], is_placed=False)
        try:
            address = self._client.replica_address(self._label, replica["id"])
        except (Conflict, NotFound):
            return Waiting(replica["id"], is_placed=True)
        return Listening(Attempt(replica["id"], replica["started"]), address["host"], address["port"])

    def why(self, replica: str) -> str:
        answer = self._client.why(replica)
        return " ".join(answer[part]["message"] for part in ("reason", "expected_start", "suggestion") if answer[part])

    def ending_of(self, attempt: Attempt) -> Ending | None:
        """None while it may have processes, even on a node that is out of contact."""
        if (service := self._own()) is None:
            return Ending("Dibs no longer knows of it.")
        if any(attempt == (each["id"], each["started"]) for each in service["replicas"]):
            return None
        events = self._client.events(attempt.replica)
        last = next(
            (event for event in events if event["kind"] in _ENDINGS and event["at"] > attempt.started), events[-1]
        )
        return _ending_in(last)

    def stop(self) -> bool:
        """Whether its processes are still on their way out. Asking again is harmless."""
        if (service := self._own()) and service["state"] != "stopped":
            service = self._client.stop_service(self._label, force=True)
        return service is not None and any(each["state"] == "stopping" for each in service["replicas"])

    def _own(self) -> Json | None:
        """A service that the user started under the same name is not the hub's to touch."""
        try:
            service = self._client.service(self._label)
        except NotFound:
            return None
        return service if "JUPYTERHUB_API_TOKEN" in service["env"] else None


def _ending_in(event: Json) -> Ending:
    """Without the word of a restart, which will not come, or of a flag, which a hub's user cannot give."""
    details = event["reason"]["details"]
    message = details.get("failure", event["reason"]["message"]).replace(" with --memory", "")
    return Ending(message, details.get("exit_code", 1))
