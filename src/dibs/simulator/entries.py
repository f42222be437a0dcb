"""The keys of a scenario file."""

from typing import Annotated

from pydantic import AfterValidator, Field

from dibs.core.policy.model import GROUP
from dibs.core.resources import Role
from dibs.core.text.units import MINUTE, TIB
from dibs.documents import fields
from dibs.documents.fields import Document, one_of, whole_number
from dibs.documents.jobs.spec import PlainJob
from dibs.documents.policy.fields import CommandLine, Key, NodeLabels
from dibs.documents.policy.spec import PolicyDocument
from dibs.documents.services.spec import Count, ServiceFile, Urgency

MAX_JOBS, MAX_NODES = 1_000_000, 100_000
RAISE_TAKES = 2 * MINUTE


class NodeEntry(Document):
    name: fields.Name
    cpu: fields.Cpu
    memory: fields.Memory = TIB
    gpu: fields.Devices = 0
    gpu_model: fields.GpuModel = None
    node_type: Key | None = None
    labels: NodeLabels = ()
    role: Annotated[Role, one_of(Role)] = Role.EXECUTION
    count: Annotated[int, whole_number(1, MAX_NODES)] | None = None

    @property
    def names(self) -> list[str]:
        return [f"{self.name}-{number + 1}" for number in range(self.count)] if self.count else [self.name]


class Repeat(Document):
    every: fields.DurationOrZero
    times: Annotated[int, whole_number(1, MAX_JOBS)]


def _not_a_group(user: str) -> str:
    if user.startswith(GROUP):
        raise ValueError("A job belongs to a user, not a group. Name one of the group's members.")
    return user


User = Annotated[fields.Name, AfterValidator(_not_a_group)]


def moments(at: float, repeat: Repeat | None) -> list[float]:
    return [at + repeat.every * turn for turn in range(repeat.times)] if repeat else [at]


class JobEntry(PlainJob):
    user: User = "user"
    at: fields.DurationOrZero = 0
    runs_for: fields.DurationOrZero | None = None
    stops_in: fields.DurationOrZero = 0
    exit_code: Annotated[int, whole_number(0, 255)] = 0
    array: fields.Array | None = None
    after: fields.Names = ()
    immediate: fields.Truth = False
    repeat: Repeat | None = None

    @property
    def job_count(self) -> int:
        return (self.repeat.times if self.repeat else 1) * (len(self.array.tasks) if self.array else self.nodes or 1)


class TaskEntry(Document):
    at: fields.DurationOrZero = 0
    runs_for: fields.DurationOrZero
    repeat: Repeat | None = None


class ScaleEntry(Urgency):
    at: fields.DurationOrZero
    replicas: Count


class ServiceEntry(ServiceFile):
    command: CommandLine | None = Field(default_factory=lambda: ["worker"])  # Nothing is run, so none is needed.
    user: User = "user"
    at: fields.DurationOrZero = 0
    stops_in: fields.DurationOrZero = 0
    tasks: list[TaskEntry] = Field(default_factory=list)
    scale: list[ScaleEntry] = Field(default_factory=list)


class DrainEntry(Urgency):
    node: fields.Name
    at: fields.DurationOrZero
    resume_at: fields.DurationOrZero | None = None


class ScenarioDocument(Document):
    policy: PolicyDocument = PolicyDocument()
    until: fields.DurationOrZero | None = None
    raise_takes: fields.DurationOrZero = RAISE_TAKES
    nodes: list[NodeEntry]
    jobs: list[JobEntry] = Field(default_factory=list)
    services: list[ServiceEntry] = Field(default_factory=list)
    drains: list[DrainEntry] = Field(default_factory=list)
