"""What the leader asks of a controller, be that itself or another server."""

import socket
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from dibs.backends.contract import LogChunk, Measurement, Observation, Program, Signal, Work
from dibs.core.events import Order
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Policy
from dibs.core.resources import BackendName


class Whereabouts(NamedTuple):
    attempt: AttemptId
    controller: str
    backend: BackendName


class Controller(Protocol):
    """As a back end's methods of the same names."""

    name: str

    def set_policy(self, policy: Policy) -> None: ...

    def keep_only(self, attempts: Sequence[AttemptId]) -> None:
        """The rest were adopted, or given up on, while it was out of touch."""

    async def catch_up(self) -> None: ...

    def obey(self, order: Order, work: Work | None) -> None: ...

    def signal(self, attempt: AttemptId, signal: Signal) -> None:
        """Only on its own machine."""

    def release(self, where: Whereabouts) -> None: ...

    def disown(self, where: Whereabouts) -> None: ...

    async def check(
        self, backend: BackendName, user: str, program: Program, command_may_appear: bool
    ) -> Sequence[str]: ...

    async def observe(self) -> Mapping[AttemptId, Observation]: ...

    async def measure(self) -> Mapping[AttemptId, Measurement]: ...

    async def connect(self, where: Whereabouts) -> socket.socket: ...

    async def read_log(self, where: Whereabouts, offset: int, most: int, sidecar: str | None) -> LogChunk: ...

    async def remove_logs(self, older_than: float, sparing: Sequence[str]) -> None:
        """Of jobs that have written nothing for so many seconds, but for those with these ids."""
