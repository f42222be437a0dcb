"""What the server and the launcher say to each other, one JSON object to a line."""

import json
from typing import Literal, TypedDict


class Launch(TypedDict):
    command: list[str]
    directory: str
    environment: dict[str, str]
    cpu: int
    memory: int
    log_cap: int


class Command(TypedDict):
    kind: Literal["run", "freeze", "stop"]
    job: str
    attempt: int
    grace: float
    launch: Launch | None


class Sync(TypedDict):
    """Echoed once everything sent before it has been dealt with."""

    kind: Literal["sync"]


class Ready(TypedDict):
    kind: Literal["ready"]
    cgroup_version: int | None
    controllers: list[str]


class Outcome(TypedDict, total=False):
    exit_code: int | None
    interrupted: bool
    out_of_memory: bool
    problem: str | None
    cpu_time: float | None
    peak_memory: int | None


class Exited(TypedDict):
    kind: Literal["exited"]
    job: str
    attempt: int
    ago: float
    outcome: Outcome


ToLauncher = Command | Sync
FromLauncher = Ready | Exited | Sync


def encode(message: ToLauncher | FromLauncher) -> bytes:
    return json.dumps(message).encode() + b"\n"
