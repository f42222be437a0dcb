"""Jobs, and what is said about them. CPU is in cores, memory in bytes, GPU in devices, and time in seconds."""

from typing import Any, Literal

from dibs.client.records.record import Record

JobState = Literal["pending", "running", "suspended", "stopping", "unknown", "succeeded", "failed", "cancelled"]
Priority = Literal["low", "normal", "high"]
Backend = Literal["local", "kubernetes", "nomad"]


class Reason(Record):
    """`code` is for programs, and `message` for people."""

    _brief = "code message"
    code: str
    message: str
    details: dict[str, Any]


class Ceiling(Record):
    cpu: float
    memory: int


class Resources(Ceiling):
    gpu: float


class Grant(Record):
    """`resources` is what is reserved for it, and `limits` the most that it may use."""

    _brief = "name resources"
    name: str
    resources: Resources
    limits: Ceiling
    gpu_model: str | None
    time_limit: float | None
    priority: Priority
    app: str | None
    app_version: str | None
    profile: str | None
    image: str | None
    pull_policy: str | None
    pools: list[str] | None
    node_type: str | None
    labels: dict[str, str]
    dedicated: bool
    slots: int
    nodes: int
    housekeeping: bool


class Array(Record):
    tasks: int
    limit: int | None
    states: dict[JobState, int]


class Job(Grant):
    """A job, an array or one of its tasks, as it stood when it was asked for."""

    _brief = "id name state"
    _columns = "id name user state resources node submitted reason"
    id: str
    user: str
    state: JobState
    reason: Reason | None
    exit_code: int | None
    command: list[str] | None
    directory: str | None
    after: list[str]
    array: Array | None
    task: int | None
    service: str | None
    node: str | None
    controller: str | None
    backend: Backend | None
    pool: str | None
    gpus: list[int]
    preempt: Literal["never", "freeze", "requeue"]
    retries: int
    attempts: int
    preemptions: int
    submitted: float
    started: float | None
    attempt_started: float | None
    finished: float | None
    cpu_time: float | None
    peak_memory: int | None
    webhook: str | None
    may_cancel: bool

    @property
    def notices(self) -> list[str]:
        """What the server had to say of the submission. Only the answer to that has any."""
        return list(self.get("notices", ()))


class Event(Record):
    _brief = "job kind state"
    _columns = "at job kind reason"
    job: str
    at: float
    kind: str
    state: JobState
    reason: Reason


class JobAhead(Record):
    id: str
    name: str
    user: str
    priority: Priority


class Ahead(Record):
    count: int
    first: list[JobAhead]


class ExpectedStart(Record):
    at: float | None
    message: str


class Suggestion(Record):
    """`client.update(job, **changes)` takes it up."""

    changes: dict[str, Any]
    flags: str
    message: str


class Outlook(Record):
    reason: Reason | None
    ahead: Ahead
    expected_start: ExpectedStart | None
    suggestion: Suggestion | None


class Why(Outlook):
    _brief = "id state reason"
    id: str
    name: str
    state: JobState


class DryRun(Grant, Outlook):
    _brief = "starts_now node reason"
    tasks: int
    starts_now: bool
    node: str | None
    gpus: list[int]
    notices: list[str]
