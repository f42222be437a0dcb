"""All that the server knows of a back end."""

import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from dibs.core.events import Order, Report
from dibs.core.jobs.ids import AttemptId
from dibs.core.policy.model import Listen, Policy
from dibs.core.resources import Amount, Labels, Request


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


class Rank(NamedTuple):
    attempt: AttemptId
    node: str
    address: str  # Of that node.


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
    node: str = ""
    is_housekeeping: bool = False
    image: str | None = None
    pull_policy: str | None = None
    chosen: Sequence[str] = ()  # The variables that were set for it on purpose. The rest came from a shell.
    gang: Sequence[Rank] = ()  # Every rank in order, itself included. One controller launches those of a cluster.
    started: float = 0  # As the site has it. After a restore, another attempt may be given the same id.


class Signal(NamedTuple):
    """For the command's own process, unless it is for all its processes or for those having a variable."""

    number: int
    all_processes: bool = False
    having: str | None = None


class Observation(NamedTuple):
    """What a replica has been doing."""

    # Of its main process and that one's descendants so far, without side-cars. None, for not known, is never idle.
    cpu_time: float | None
    gpu_active: bool = False  # Since the last observation.
    # Health commands since then, in order: None for a pass, or what was wrong, and after ": " what it printed.
    checks: Sequence[str | None] = ()
    broken: str | None = None  # If a side-car has ended, a sentence that says how.


class Measurement(NamedTuple):
    """What a job or a whole replica is using. Memory is without page cache."""

    cpu_time: float
    memory: int
    peak_memory: int
    gpu_active: bool | None = None  # Since the last measurement. None if it has no GPU, or the driver does not say.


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

    async def open(self, policy: Policy, report: Callable[[Report], None]) -> None:
        """Has reported each node by the time it returns."""

    def set_policy(self, policy: Policy) -> None:
        """Reports any node whose capacity changes with it."""

    async def check(self, user: str, program: Program, *, command_may_appear: bool) -> Sequence[str]:
        """Raises Refusal for a program that plainly cannot start. An earlier job may yet build the command.

        Returns whatever else its owner should know, such as that it will start in another directory.
        """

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

    def read_log(self, attempt: AttemptId, offset: int, most: int, sidecar: str | None = None) -> LogChunk:
        """A negative offset counts from the end. The local back end keeps one log for all of a job's attempts."""

    def facts(self, node: str) -> NodeFacts: ...

    async def close(self) -> None:
        """Work that is running goes on, for the next server to adopt."""


class Tenancy(NamedTuple):
    """What a cluster's back end is told of the site that it works for."""

    site: str  # Eight hex digits. It labels and names all that is ours, since two sites may share a cluster.
    logs: Path  # A folder of this back end's own.
    owner: str | None  # Of a personal server, which runs nobody else's work.
    in_touch: Callable[[], bool]  # False while another server may have taken over, so nothing may be created or ended.


class WantedNode(NamedTuple):
    """A node that the engine's own autoscaler should raise."""

    number: int
    node_type: str
    labels: Labels
    request: Request  # What the work that waits for it asks for.


class ClusterBackend(Backend, Protocol):
    """Every server of a site has one, and sees all of the site's work in it, but reports only the attempts that it
    has been given orders for. When a server dies, another is given those orders, and carries on from what it finds.

    `open` raises Refusal if it is not allowed in. If the engine is only away, it returns with no nodes, and tries on.
    `work` comes with every order, and `connect` reaches any replica of the site.
    """

    @property
    def namespace(self) -> str: ...

    def release(self, attempt: AttemptId) -> None:
        """Its end is committed. Until now its object has stood in the engine, so that nobody could launch it again."""

    def disown(self, attempt: AttemptId) -> None:
        """Another server has adopted it: stop watching it, and leave it as it is."""

    def standing(self) -> Collection[AttemptId]:
        """Each attempt of the site that has an object in the engine, whoever launched it."""

    def want_nodes(self, wanted: Sequence[WantedNode]) -> None:
        """Replaces what was wanted before, by any server."""

    def trouble(self) -> str | None:
        """What is wrong with the connection to the engine just now, as a sentence."""
