"""The policy's `nomad` section."""

import re
from dataclasses import replace
from typing import Annotated, Self

from pydantic import model_validator

from dibs.core.policy.nomad import Driver, HostVolume, Nomad
from dibs.documents.fields import Document, Duration, Image, Name, Truth, one_of, read_by, whole_number


def _parse_path(text: str) -> str:
    if not re.fullmatch(r"/[^$\x00-\x1f]+", text):
        raise ValueError(f"{text!r} is not a place for a volume. Give a full path without '$', such as /data.")
    return text


class VolumeEntry(Document):
    path: Annotated[str, read_by(_parse_path, str)]
    read_only: Truth = False


class NomadSection(Document):
    driver: Annotated[Driver, one_of(Driver)] = Driver.RAW_EXEC
    image: Image | None = None
    volumes: dict[Name, VolumeEntry] | None = None
    mhz_per_cpu: Annotated[int, whole_number(1000, 100_000)] | None = None
    priority: Annotated[int, whole_number(1, 100)] | None = None
    start_within: Duration | None = None

    @model_validator(mode="after")
    def _suits_the_driver(self) -> Self:
        if self.image and self.driver is not Driver.DOCKER:
            raise ValueError(f"The {self.driver} driver runs no images. Take image out, or set driver: docker.")
        if self.volumes and self.driver is Driver.RAW_EXEC:
            raise ValueError("The raw_exec driver mounts nothing: its tasks see the node's files. Take volumes out.")
        return self

    def settings(self) -> Nomad:
        volumes = tuple(HostVolume(name, each.path, each.read_only) for name, each in (self.volumes or {}).items())
        return replace(Nomad(**self.given()), volumes=volumes)
