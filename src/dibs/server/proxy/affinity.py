"""Which replica a visitor goes to."""

import hashlib
from collections import OrderedDict

from dibs.core.jobs.ids import AttemptId
from dibs.server.proxy.switchboard import Destination

REMEMBERED_VISITORS = 10_000


class Affinity:
    """A visitor keeps their replica for as long as it is there, since it holds their session."""

    def __init__(self) -> None:
        self._chosen: OrderedDict[tuple[int, str], AttemptId] = OrderedDict()

    def replica_for(self, service: int, user: str, destination: Destination) -> AttemptId | None:
        replica = self._chosen.get((service, user))
        if replica is None or (replica not in destination.ready and replica not in destination.leaving):
            if not destination.ready:
                return None
            # By hash, so that a restarted server makes the same choice among the same replicas.
            replica = max(destination.ready, key=lambda each: hashlib.sha256(repr((user, *each)).encode()).digest())
        self._chosen[service, user] = replica
        self._chosen.move_to_end((service, user))
        if len(self._chosen) > REMEMBERED_VISITORS:
            self._chosen.popitem(last=False)
        return replica
