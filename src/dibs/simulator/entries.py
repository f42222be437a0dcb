"""The keys of a scenario file."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from dibs.core.nodes.spec import Role
from dibs.core.policy.people import GROUP
from dibs.core.text.units import LONGEST_DURATION, MINUTE, TIB
from dibs.documents import fields
from dibs.documents.fields import Document, one_of, read_by, whole_number
from dibs.documents.jobs.spec import PlainJob
from dibs.documents.policy.fields import CommandLine, Key, NodeLabels
from dibs.documents.policy.spec import PolicyDocument
from dibs.documents.services.spec import Count, ServiceFile, Urgency

MOST_JOBS, MOST_NODES, MOST_DEVICES, MOST_DEPENDENCIES = 1_000_000, 100_000, 1_000_000, 5_000_000
LARGEST_MACHINE = f"A simulated machine may have at most {MOST_NODES:,} nodes and {MOST_DEVICES:,} GPUs."
RAISE_TAKES = 2 * MINUTE


def is_too_large(nodes: int, gpus: int) -> bool:
    return nodes > MOST_NODES or gpus > MOST_DEVICES


class NodeEntry(Document):
    name: fields.Name
    cpu: fields.Cpu
    memory: fields.Memory = TIB
    gpu: fields.Devices = 0
    gpu_model: fields.GpuModel = None
    node_type: Key | None = None
    labels: NodeLabels = ()
    role: Annotated[Role, one_of(Role)] = Role.EXECUTION
    count: Annotated[int, whole_number(1, MOST_NODES)] | None = None

    @property
    def names(self) -> list[str]:
        return [f"{self.name}-{number + 1}" for number in range(self.count)] if self.count else [self.name]


class Repeat(Document):
    every: fields.DurationOrZero
    times: Annotated[int, whole_number(1, MOST_JOBS)]

    @model_validator(mode="after")
    def _ends_in_time(self) -> Self:
        if self.every * (self.times - 1) > LONGEST_DURATION:
            raise ValueError("It goes on for over a hundred years. Repeat it fewer times, or more often.")
        return self


def _not_a_group(user: str) -> str:
    if user.lower().startswith(GROUP):
        raise ValueError("A job belongs to a user, not a group. Name one of the group's members.")
    return user


User = Annotated[fields.Name, AfterValidator(_not_a_group)]


def times_of(repeat: Repeat | None) -> int:
    return repeat.times if repeat else 1


def moments(at: float, repeat: Repeat | None) -> list[float]:
    return [at + repeat.every * turn for turn in range(repeat.times)] if repeat else [at]


class JobEntry(PlainJob):
    user: User = "user"
    at: fields.DurationOrZero = 0
    runs_for: fields.DurationOrZero | None = None
    stops_in: fields.DurationOrZero = 0
    exit_code: Annotated[int, whole_number(0, 255)] = 0
    array: Annotated[fields.WrittenArray, read_by(fields.parse_array, str, fields.LONGEST_ARRAY)] | None = None
    after: fields.Names = ()
    immediate: fields.Truth = False
    repeat: Repeat | None = None

    @property
    def job_count(self) -> int:
        return times_of(self.repeat) * (self.array.size if self.array else self.nodes or 1)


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

    @property
    def most_replicas(self) -> int:
        return max(self.replicas or 1, self.max_replicas or 1, *(each.replicas for each in self.scale))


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
