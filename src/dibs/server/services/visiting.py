"""The server's side of the proxy: who may visit a service, and where its replicas are."""

import socket

from dibs.core.jobs.ids import AttemptId, JobId
from dibs.core.jobs.model import Job, JobState
from dibs.core.policy.model import Listen
from dibs.core.reasons import Refusal
from dibs.core.resources import BackendName
from dibs.core.scheduling.outlook import Outlooks
from dibs.core.services.choosing import is_up
from dibs.core.services.model import Service
from dibs.core.services.status import status_of
from dibs.server.auth import tokens
from dibs.server.auth.access import Site
from dibs.server.proxy.addresses import Addresses
from dibs.server.proxy.switchboard import Destination
from dibs.server.services.finding import with_id
from dibs.server.writer.loop import Writer


class Visits:
    def __init__(self, writer: Writer, site: Site, addresses: Addresses) -> None:
        self._writer, self._site, self.addresses = writer, site, addresses
        self._visited: set[AttemptId] = set()

    def link_for(self, service: Service, user: str) -> str:
        if service.revision.listen is None:
            message = f"Service {service.name} does not listen, so there is nothing to open. See --listen."
            raise Refusal("wrong_state", message)
        if not self.admits(service, user):
            raise Refusal("forbidden", f"{service.label} is not shared with {user}. Only its owner can let you in.")
        return self.addresses.link_for(service.id, user, self.now())

    def admits(self, service: Service, user: str) -> bool:
        """Not even an administrator gets in uninvited: whoever does can act as its owner."""
        return user == service.owner or self._writer.person(user).is_in(service.settings.shared_with)

    async def address_of(self, service: Service, replica: JobId) -> tuple[str, int]:
        """Found by connecting, so it is the back end's word and never the replica's own."""
        if service.revision.listen is not Listen.PORT:
            raise Refusal("unsupported", f"Service {service.name} does not listen on a port. See --listen.")
        if (job := service.replicas.get(replica)) is None:
            raise Refusal("unknown_replica", f"Service {service.name} has no replica {replica}.")
        if (live := job.live) is None:
            raise Refusal("wrong_state", f"Replica {replica} is not running.")
        if live.backend is BackendName.LOCAL and live.controller != self._writer.fleet.own.name:
            message = f"Replica {replica} listens on the loopback of {live.node}, where only Dibs's proxy reaches it."
            raise Refusal("unsupported", message)
        try:
            with await self.connect(AttemptId(replica, live.number)) as connection:
                host, port, *_ = connection.getpeername()
        except OSError:
            raise Refusal("wrong_state", f"Replica {replica} is not listening.") from None
        return host, port

    def take_visited(self) -> set[AttemptId]:
        visited, self._visited = self._visited, set()
        return visited

    # The rest is the proxy's Switchboard.

    def now(self) -> float:
        return self._writer.clock.now()

    def user_with(self, token: str) -> str:
        return tokens.redeem(self._writer, self._site, token).user

    def look_up(self, service: int, user: str) -> Destination:
        state, found = self._writer.state, with_id(self._writer, service)
        if found is None or not self.admits(found, user):
            raise Refusal("forbidden", f"That is no service of {user}'s.")
        serving = [job for job in found.replicas.values() if job.state is JobState.RUNNING and job.as_replica.passed]
        ready = [job for job in serving if is_up(job) and not job.as_replica.leaving] or serving
        if found.revision.listen is None:
            return Destination(found.label, (), (), "It does not listen for visitors.", is_stopped=True)
        status = "" if ready else status_of(state, found, Outlooks(state)).message
        if found.stopped:
            status += f" {found.owner} can start it again from its page, or with `dibs service start {found.name}`."
        return Destination(found.label, _attempts(ready), _attempts(serving), status, found.stopped is not None)

    async def connect(self, replica: AttemptId) -> socket.socket:
        return await self._writer.connect(replica)

    def secret_of(self, replica: AttemptId) -> str:
        return self._writer.credentials.secret_of(replica)

    def saw_traffic(self, replica: AttemptId) -> None:
        self._visited.add(replica)


def _attempts(jobs: list[Job]) -> list[AttemptId]:
    return [AttemptId(job.id, job.live.number) for job in jobs if job.live]
