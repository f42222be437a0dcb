"""All that the server knows of a back end."""

import socket
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from dibs.core.events import AttemptExited, NodeLost, NodeSeen, Order
from dibs.core.jobs import AttemptId, JobId
from dibs.core.policy.model import Listen, Policy
from dibs.core.resources import Amount

Report = AttemptExited | NodeSeen | NodeLost


class Program(NamedTuple):
    """What a user asked to have run. Bytes that are not UTF-8 are held as surrogate escapes."""

    command: Sequence[str]
    directory: str
    environment: Mapping[str, str]


class Sidecar(NamedTuple):
    """A further process of a replica, in the same directory and environment. Its resources come out of the whole."""

    name: str
    command: Sequence[str]
    cpu: int
    memory: int


class HealthCommand(NamedTuple):
    """Run beside a replica again and again, as its owner. It passes by exiting with status 0 in time."""

    command: Sequence[str]
    interval: float
    timeout: float


class Work(NamedTuple):
    """What one attempt runs, and within what."""

    name: str
    user: str
    program: Program
    amount: Amount  # What is reserved for it.
    cpu_limit: int | None = None  # What it may use, where that is more.
    memory_limit: int | None = None
    is_replica: bool = False  # Only replicas have what follows, and only they are observed.
    sidecars: Sequence[Sidecar] = ()
    health: HealthCommand | None = None
    listen: Listen | None = None  # It is told where in DIBS_LISTEN_SOCKET or DIBS_LISTEN_PORT.


class Observation(NamedTuple):
    """What a replica has been doing."""

    cpu_time: float  # Of its main process and that one's descendants, so far. Side-cars and checks do not count.
    gpu_active: bool = False  # Since the last observation.
    # Health commands since then, in order: None for a pass, or what was wrong, and after ": " what it printed.
    checks: Sequence[str | None] = ()
    broken: str | None = None  # If a side-car has ended, a sentence that says how.


class LogChunk(NamedTuple):
    data: bytes  # Where output was dropped, a line that says so stands in for it.
    next_offset: int  # Offsets count every byte that the job wrote, kept or not.
    more: bool  # Whether there is output past `next_offset` already.


class NodeFacts(NamedTuple):
    """For people: the core never reads these."""

    derivation: list[str]  # How the capacity was reached, a sentence for each resource.
    enforcement: dict[str, str]  # By "cpu", "memory", "gpu" and "processes": how the limit is kept.
    not_enforced: list[str]  # A sentence for each thing that a job could get away with.


class Backend(Protocol):
    """Every method is called from the server's event loop, and `report` is called on it."""

    runs_images: bool

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        """Has reported each node by the time it returns."""

    def set_policy(self, policy: Policy) -> None:
        """Reports any node whose capacity changes with it."""

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> None:
        """Raises Refusal for a program that plainly cannot start. An earlier job may yet build the command."""

    def obey(self, order: Order, work: Work | None) -> None:
        """Makes the attempt run, freeze or stop, without blocking. `work` comes with every order to run, and with
        every order to a replica. When a replica's main process ends, its side-cars are stopped, and never the
        other way round: it may be in mid-task.

        Orders are committed first and repeated after a restart, so an attempt is launched at most once however
        often it is ordered, and one that has ended is reported again. An attempt that is told to stop before it
        was launched never will be. An exit is reported only when none of the attempt's processes is left.
        """

    async def catch_up(self) -> None:
        """Returns once the orders so far have been carried out, and the exits that they uncovered reported."""

    async def observe(self) -> Mapping[AttemptId, Observation]:
        """Of each running replica that can be seen just now."""

    async def connect(self, replica: AttemptId) -> socket.socket:
        """To where the replica listens, and never to what another user has put there. Raises OSError if it cannot."""

    def read_log(self, job: JobId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        """One stream for all of a job's attempts. A negative offset counts from its end."""

    def facts(self, node: str) -> NodeFacts: ...

    async def close(self) -> None:
        """Work that is running goes on, for the next server to adopt."""
