"""The keys with which a pool grows and shrinks."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from dibs.core.policy.growth import Growth, RaisableType
from dibs.documents import fields
from dibs.documents.fields import Document, read_by, whole_number
from dibs.documents.policy.fields import CommandLine, Key, NodeLabels, parse_number

_Count = Annotated[int, whole_number(0, 100_000)]
_Price = Annotated[float, read_by(lambda text: float(parse_number(text, "a price", "0.19, with no currency")))]


class RaisableTypeSection(Document):
    cpu: fields.Cpu
    memory: fields.Memory
    price: _Price
    max: _Count
    gpu: fields.Devices = 0
    gpu_model: fields.GpuModel = None
    labels: NodeLabels = ()
    keep: _Count = 0

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.gpu_model and not self.gpu:
            raise ValueError("It has a gpu_model, but no GPUs. Add gpu: 1, or more.")
        if self.keep > self.max:
            raise ValueError(f"keep is {self.keep}, which is more than max.")
        return self

    def node_type(self, name: str) -> RaisableType:
        rest = self.gpu, self.gpu_model, self.labels, self.keep
        return RaisableType(name, self.cpu, self.memory, self.price, self.max, *rest)


class GrowthKeys(Document):
    node_types: dict[Key, RaisableTypeSection] = Field(default_factory=dict)
    raise_command: CommandLine | None = None
    release_command: CommandLine | None = None
    raise_within: fields.Duration | None = None
    idle_timeout: fields.Duration | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.node_types and (
            loose := sorted(self.given().keys() & GrowthKeys.model_fields.keys() - {"node_types"})
        ):
            raise ValueError(f"{loose[0]} is for a pool that grows. Add node_types.")
        if self.release_command and not self.raise_command:
            raise ValueError(
                "release_command goes with raise_command. The autoscaler removes the nodes that it raises."
            )
        return self

    def growth(self) -> Growth:
        types = tuple(section.node_type(name) for name, section in self.node_types.items())
        times = {name: value for name, value in self.given().items() if name in ("raise_within", "idle_timeout")}
        return Growth(types, tuple(self.raise_command or ()), tuple(self.release_command or ()), **times)
