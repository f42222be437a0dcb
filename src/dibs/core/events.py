"""What goes into the core, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from dibs.core.growth.model import RaiseFailed, ReleaseFailed
from dibs.core.jobs.ids import NO_TASK, Dependency, JobId
from dibs.core.jobs.model import JobState, Preempt, Priority, Terms, Wanted
from dibs.core.nodes.spec import NodeSpec
from dibs.core.policy.model import Policy
from dibs.core.reasons import Reason
from dibs.core.resources import BackendName, Feature
from dibs.core.services.events import ServiceEvent


class Changes(TypedDict, total=False):
    name: str
    cpu: int
    memory: int
    gpu: int
    gpu_model: str | None
    cpu_limit: int
    memory_limit: int
    pool: str  # In order of preference, with commas between.
    fallback: bool
    node_type: str
    slots: int
    nodes: int
    housekeeping: bool
    node: str  # For housekeeping.
    replica_needs: frozenset[Feature]  # Given for a service, and only then.
    time_limit: float | None
    priority: Priority
    preempt: Preempt
    retries: int


@dataclass(frozen=True, slots=True)
class Submit:
    """With `terms.nodes` above 1 it makes a gang, whose ranks are tasks 0 and up. Leave `tasks` as it is."""

    number: int
    user: str
    terms: Terms
    tasks: Sequence[int] = (NO_TASK,)
    limit: int | None = None
    after: tuple[Dependency, ...] = ()
    delay: float = 0  # Before it joins the queue.
    suspended: bool = False


@dataclass(frozen=True, slots=True)
class Cancel:
    job: JobId
    by: str


@dataclass(frozen=True, slots=True)
class Suspend:
    job: JobId
    by: str


@dataclass(frozen=True, slots=True)
class Resume:
    job: JobId
    by: str


@dataclass(frozen=True, slots=True)
class Retry:
    job: JobId
    by: str
    only_failed: bool = False
    running_too: bool = False


@dataclass(frozen=True, slots=True)
class Update:
    job: JobId
    by: str
    changes: Changes
    after: tuple[Dependency, ...] | None = None
    delay: float | None = None  # From now.
    any_priority: bool = False  # A site administrator may move another's job up, whatever its owner's rules allow.


@dataclass(frozen=True, slots=True)
class AttemptExited:
    """None of the attempt's processes is left. Back ends report this at least once."""

    job: JobId
    attempt: int
    exit_code: int | None  # None: the status is not known, which is never taken for success.
    ago: float = 0  # How long before this report it ended.
    interrupted: bool = False  # The order to stop reached it before it ended by itself.
    out_of_memory: bool = False
    problem: str | None = None  # Why there is no exit code.
    cpu_time: float | None = None
    peak_memory: int | None = None
    trouble: Reason | None = None  # The engine ended it, or could not start it: "evicted", "image_pull" and the like.
    withdrawn: bool = False  # It never ran, through no fault of its own, and may be placed afresh. See `trouble`.


@dataclass(frozen=True, slots=True)
class AttemptNoted:
    """Why an attempt that was launched is not running yet; or, with the code "running", that it now is."""

    job: JobId
    attempt: int
    reason: Reason


@dataclass(frozen=True, slots=True)
class NodeSeen:
    node: NodeSpec


@dataclass(frozen=True, slots=True)
class NodeLost:
    name: str
    why: str | None = None  # A sentence.


@dataclass(frozen=True, slots=True)
class NodeGone:
    """It has left its cluster. Each attempt that was on it is reported too."""

    name: str


@dataclass(frozen=True, slots=True)
class PolicyChanged:
    policy: Policy


@dataclass(frozen=True, slots=True)
class UserSeen:
    user: str
    outside_groups: frozenset[str]


JobEvent = Cancel | Suspend | Resume | Retry | Update
Report = AttemptExited | AttemptNoted | NodeSeen | NodeLost | NodeGone
Event = Submit | JobEvent | Report | PolicyChanged | UserSeen | ServiceEvent | RaiseFailed | ReleaseFailed


class TimelineEvent(NamedTuple):
    """One line of a job's timeline, as `dibs events` shows it. It comes out of the core, where an `Event` goes in."""

    job: JobId
    at: float
    kind: str
    state: JobState
    reason: Reason


class Order(NamedTuple):
    """An effect, addressed to a controller. It names a state, not an action, so sending it twice is harmless."""

    controller: str
    job: JobId
    attempt: int
    wanted: Wanted
    grace: float = 0  # For a stop: the seconds between asking and killing.
    backend: BackendName = BackendName.LOCAL


Decision = TimelineEvent | Order
