"""What the server and the launcher say to each other, one JSON object to a line."""

import json
import re
from typing import Literal, TypedDict


class Launch(TypedDict):
    user: str | None  # None for the owner of a personal server.
    command: list[str]
    directory: str
    environment: dict[str, str]
    cpu: int  # This and `memory` are reserved.
    memory: int
    cpu_limit: int
    memory_limit: int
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


def decode_order(line: bytes) -> ToLauncher:
    """A root launcher puts these values into paths, records and the shim's sums, so it takes nothing on trust."""
    message: ToLauncher = json.loads(line)
    if message["kind"] != "sync":
        numbers = [message["attempt"]]
        if launch := message["launch"]:
            numbers += [launch["cpu"], launch["memory"], launch["cpu_limit"], launch["memory_limit"], launch["log_cap"]]
        if not re.fullmatch(r"[0-9]+(_[0-9]+)?", message["job"]) or any(type(each) is not int for each in numbers):
            raise ValueError("The server sent an order that is not well formed.")
    return message
