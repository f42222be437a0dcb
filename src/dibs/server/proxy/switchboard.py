"""All that the proxy knows of the rest of the server."""

import socket
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dibs.core.jobs.ids import AttemptId


class Destination(NamedTuple):
    label: str  # Such as "ada/notebook".
    ready: Sequence[AttemptId]  # The replicas that take new visitors.
    leaving: Sequence[AttemptId]  # Those that still serve the visitors they have.
    status: str  # In words, for when there is no replica to go to.
    is_stopped: bool = False


class Switchboard(Protocol):
    """Every method is called from the server's event loop."""

    def now(self) -> float: ...

    def user_with(self, token: str) -> str:
        """Raises Refusal("unauthenticated") unless it is someone's active API token."""

    def look_up(self, service: int, user: str) -> Destination:
        """Raises Refusal("forbidden") unless the service is theirs or shared with them, or is no service at all."""

    async def connect(self, replica: AttemptId) -> socket.socket:
        """Raises OSError if the replica is not listening."""

    def secret_of(self, replica: AttemptId) -> str:
        """What the replica was given as DIBS_SECRET."""

    def saw_traffic(self, replica: AttemptId) -> None:
        """Cheap enough to call for every request and message."""
