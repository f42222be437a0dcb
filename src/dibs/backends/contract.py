"""All that the server knows of a back end."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from dibs.core.events import AttemptExited, NodeLost, NodeSeen, Order
from dibs.core.jobs import JobId
from dibs.core.policy.model import Policy
from dibs.core.resources import Amount

Report = AttemptExited | NodeSeen | NodeLost


class Program(NamedTuple):
    """What a user asked to have run. Bytes that are not UTF-8 are held as surrogate escapes."""

    command: Sequence[str]
    directory: str
    environment: Mapping[str, str]


class Work(NamedTuple):
    """What one attempt runs, and within what."""

    name: str
    user: str
    program: Program
    amount: Amount  # What is reserved for it.
    cpu_limit: int | None = None  # What it may use, where that is more.
    memory_limit: int | None = None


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
        """Makes the attempt run, freeze or stop, without blocking. `work` comes with every order to run.

        Orders are committed first and repeated after a restart, so an attempt is launched at most once however
        often it is ordered, and one that has ended is reported again. An attempt that is told to stop before it
        was launched never will be. An exit is reported only when none of the attempt's processes is left.
        """

    async def catch_up(self) -> None:
        """Returns once the orders so far have been carried out, and the exits that they uncovered reported."""

    def read_log(self, job: JobId, offset: int, most: int) -> LogChunk:
        """One stream for all of a job's attempts. A negative offset counts from its end."""

    def facts(self, node: str) -> NodeFacts: ...

    async def close(self) -> None:
        """Work that is running goes on, for the next server to adopt."""
