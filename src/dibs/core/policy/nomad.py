"""How work is run on Nomad."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dibs.core.text.units import MINUTE


class Driver(StrEnum):
    RAW_EXEC = "raw_exec"
    EXEC = "exec"
    DOCKER = "docker"


class HostVolume(NamedTuple):
    name: str  # As the clients' configuration has it.
    path: str  # Where a task finds it.
    read_only: bool = False


@dataclass(frozen=True, slots=True)
class Nomad:
    driver: Driver = Driver.RAW_EXEC
    image: str | None = None  # For work that names none.
    volumes: tuple[HostVolume, ...] = ()
    mhz_per_cpu: int | None = None  # None: each node's own speed.
    priority: int = 50
    start_within: float = 5 * MINUTE
