"""Jobs, their attempts, and the submissions that they came in with."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from dibs.core.jobs.ids import Dependency, JobId
from dibs.core.reasons import Reason
from dibs.core.resources import Amount, BackendName, Request
from dibs.core.services.replicas import Replica

MOST_TASKS = 20_000  # In one array. The server answers nobody else while it takes one in, or cancels it.
NO_CONTROLLER = "local"  # Where there is no control or hybrid node.


class JobState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUSPENDED = "suspended"
    STOPPING = "stopping"
    UNKNOWN = "unknown"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


FINISHED = frozenset({JobState.SUCCEEDED, JobState.FAILED, JobState.CANCELLED})
UNFINISHED = frozenset(JobState) - FINISHED

LEGAL_MOVES: dict[JobState, frozenset[JobState]] = {
    JobState.PENDING: frozenset({JobState.RUNNING, JobState.SUSPENDED, JobState.CANCELLED}),
    JobState.RUNNING: frozenset(JobState),  # A replica that is being retired may exit before it is told to.
    JobState.SUSPENDED: frozenset(JobState),
    JobState.STOPPING: frozenset(JobState) - {JobState.RUNNING},
    JobState.UNKNOWN: frozenset(JobState),
    **dict.fromkeys(FINISHED, frozenset({JobState.PENDING})),
}


class Priority(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


PRIORITY_LEVEL = {Priority.LOW: -1, Priority.NORMAL: 0, Priority.HIGH: 1}


class Preempt(StrEnum):
    NEVER = "never"
    FREEZE = "freeze"
    REQUEUE = "requeue"


class Wanted(StrEnum):
    """What an attempt's processes should be doing. Its controller makes it so."""

    RUN = "run"
    FREEZE = "freeze"
    STOP = "stop"


class StopCause(StrEnum):
    CANCEL = "cancel"
    TIME_LIMIT = "time_limit"
    REQUEUE = "requeue"
    RETRY = "retry"  # Unlike a requeue, it starts over even if it ends by itself first.
    UNHEALTHY = "unhealthy"
    GANG = "gang"  # Another rank has ended badly.


class Terms(NamedTuple):
    """All that the scheduler knows of what a job wants. Its command and environment stay in the store."""

    name: str
    request: Request
    time_limit: float | None = None
    priority: Priority = Priority.NORMAL
    preempt: Preempt = Preempt.NEVER
    retries: int = 0
    cpu_limit: int | None = None  # What it may use, where that is more than is reserved for it.
    memory_limit: int | None = None
    app: str | None = None
    app_version: str | None = None
    profile: str | None = None
    image: str | None = None
    pull_policy: str | None = None
    nodes: int = 1  # More makes it a gang, with the request for each rank.
    pool: str | None = None  # These two are as its owner gave them. The request has what they came to.
    fallback: bool | None = None


@dataclass(slots=True)
class Attempt:
    number: int
    node: str
    controller: str
    amount: Amount
    started: float
    turn_started: float  # The start, or the latest thaw.
    ran_before: float = 0  # Running time in earlier turns.
    protected: bool = False  # It had waited past max_wait, so not even higher priority cuts this turn short.
    wanted: Wanted = Wanted.RUN
    has_cpu: bool = True  # False from a freeze until a thaw; stopping a frozen attempt does not take the CPU back.
    stop_cause: StopCause | None = None
    kill_at: float | None = None
    ended: float | None = None
    metered: float = 0  # What it held until then is on record. The rest follows from its charge.
    backend: BackendName = BackendName.LOCAL
    pool: str | None = None  # That it started through. Housekeeping goes through none.
    cost: int = 0  # The slots that its controller pays. On a node that controls it too, they are part of `amount`.
    adopted: bool = False

    @property
    def charge(self) -> Amount:
        """Frozen work gives its CPU back but keeps its memory and GPUs."""
        return self.amount if self.has_cpu else self.amount - Amount(self.amount.cpu)


class Hold(NamedTuple):
    """Capacity on one node that is being gathered for a waiting job."""

    sequence: int
    promised: bool = False  # Other jobs have been told to give way for it.
    devices: tuple[int, ...] = ()  # The GPUs that were promised. A hold that was in front may count on the others.
    lets_frozen_by: bool = False  # It waits under a cap that frozen jobs keep full until they carry on and end.


QuotaKey = tuple[str, str]  # An account and a resource.


class Claim(NamedTuple):
    """The quotas out of which enough is being kept for a waiting job."""

    sequence: int
    quotas: tuple[QuotaKey, ...]


class Setback(NamedTuple):
    """Its latest attempts were withdrawn before they ran."""

    times: int
    reason: Reason


class Fate(StrEnum):
    CANCEL = "cancel"
    FAIL = "fail"
    REQUEUE = "requeue"
    WITHDRAW = "withdraw"


class Verdict(NamedTuple):
    """What becomes of a gang once all its ranks have exited."""

    fate: Fate
    reason: Reason


@dataclass(slots=True, eq=False)
class Job:
    id: JobId
    user: str
    terms: Terms
    submitted: float
    state: JobState = JobState.PENDING
    reason: Reason | None = None  # Of the latest event that had one. A queued job's is worked out when asked for.
    attempt: Attempt | None = None  # The latest.
    started: float | None = None
    finished: float | None = None
    exit_code: int | None = None
    cpu_time: float | None = None
    peak_memory: int | None = None

    waiting_since: float | None = None  # Set exactly while the job is queued.
    waited: float = 0  # Age that it takes with it when it next joins the queue.
    passed_over: bool = False
    holds: dict[str, Hold] | None = None
    claim: Claim | None = None
    paused: bool = False  # By its owner, until `resume`.
    not_before: float | None = None
    failures: int = 0
    preemptions: int = 0
    doublings: int = 0
    replica: Replica | None = None
    setback: Setback | None = None
    verdict: Verdict | None = None  # Kept by rank 0, which also queues and holds room for the whole gang.

    @property
    def follows(self) -> bool:
        """It is a rank of a gang, and not the one that queues."""
        return self.terms.nodes > 1 and self.id.task > 0

    @property
    def as_replica(self) -> Replica:
        assert self.replica is not None
        return self.replica

    @property
    def busy(self) -> bool:
        """It holds a lease, and has not been told to stop regardless."""
        return bool(self.replica and self.replica.leases and self.attempt and self.attempt.wanted is Wanted.RUN)

    @property
    def yields_to(self) -> JobId | None:
        """The job that it gives way to as soon as its task ends."""
        yielding = self.replica and self.replica.yielding
        if not yielding or self.attempt is None or self.attempt.wanted is not Wanted.RUN:
            return None
        return JobId.parse(str(yielding.details["by"]))

    @property
    def is_vacating(self) -> bool:
        """It is stopping, or gives way as soon as its task ends."""
        attempt = self.live
        return attempt is not None and (attempt.wanted is Wanted.STOP or bool(self.replica and self.replica.yielding))

    @property
    def live(self) -> Attempt | None:
        attempt = self.attempt
        return attempt if attempt is not None and attempt.ended is None else None

    @property
    def queued(self) -> bool:
        return self.waiting_since is not None

    @property
    def promised(self) -> bool:
        return self.holds is not None and any(hold.promised for hold in self.holds.values())

    @property
    def frozen_on(self) -> str | None:
        attempt = self.attempt
        return attempt.node if attempt and attempt.wanted is Wanted.FREEZE and attempt.ended is None else None

    @property
    def need(self) -> Request:
        """What it takes to get going: a frozen job lacks only its CPU."""
        return Request(self.terms.request.cpu, 0) if self.attempt and self.frozen_on else self.terms.request

    @property
    def time_left(self) -> float | None:
        """Running time that its next or present turn may last."""
        limit, attempt = self.terms.time_limit, self.attempt
        return limit if limit is None or attempt is None or attempt.ended is not None else limit - attempt.ran_before

    @property
    def deadline(self) -> float | None:
        attempt, limit = self.attempt, self.terms.time_limit
        if limit is None or attempt is None or attempt.ended is not None or attempt.wanted is not Wanted.RUN:
            return None
        return attempt.turn_started + (limit - attempt.ran_before)

    @property
    def label(self) -> str:
        return f"{'replica' if self.replica else 'job'} {self.id} ({self.terms.name})"


@dataclass(slots=True, eq=False)
class Submission:
    """One plain job, array, gang or revision of a service, with what its tasks share."""

    number: int
    limit: int | None = None  # The most tasks that may be queued or running at once.
    after: tuple[Dependency, ...] = ()
    unmet: tuple[Dependency, ...] = ()
    jobs: dict[int, Job] = field(default_factory=dict)  # By task; finished ones only until they are committed.
    counts: Counter[JobState] = field(default_factory=Counter)  # Of all its jobs, in memory or not.
    admitted: set[int] | None = None  # With a limit: the tasks that count against it.
    parked: list[int] | None = None  # With a limit: a heap of the tasks that wait for a place.
    service: int | None = None
    came_up: bool | None = None  # Of a service: what success is to a job. False if it was stopped first.
    webhook: str | None = None  # For the server to call when all its jobs have finished.
    chain: int | None = None  # The most unfinished jobs in a row that end with it, when last counted.

    def __post_init__(self) -> None:
        if self.limit is not None:
            self.admitted, self.parked = set(), []

    @property
    def finished(self) -> bool:
        return not any(map(self.counts.get, UNFINISHED))

    @property
    def succeeded(self) -> bool:
        return self.counts[JobState.SUCCEEDED] == self.counts.total()
