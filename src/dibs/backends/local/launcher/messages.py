"""What the server and the launcher say to each other, one JSON object to a line."""

import json
import re
from typing import Literal, NamedTuple, NotRequired, TypedDict

LOOPBACK = "127.0.0.1"

Key = tuple[str, int]  # Job and attempt.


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
    spares_the_rest: bool  # Going over the memory limit costs it only its largest process.
    stamp: str  # For its record.


class HealthPlan(TypedDict):
    command: list[str]
    interval: float
    timeout: float


class ReplicaPlan(TypedDict):
    sidecars: dict[str, Launch]
    health: HealthPlan | None
    listen: str | None  # "socket" or "port".
    shares_gpu: bool  # If so, the driver's samples have to be matched to its processes.


class Command(TypedDict):
    kind: Literal["run", "freeze", "stop"]
    job: str
    attempt: int
    grace: float  # In an order to run or freeze: for the rest of a replica, should one of its processes end.
    launch: Launch | None
    replica: NotRequired[ReplicaPlan]


class Sync(TypedDict):
    """Echoed once everything sent before it has been dealt with."""

    kind: Literal["sync"]


class Observe(TypedDict):
    kind: Literal["observe"]


class Measure(TypedDict):
    kind: Literal["measure"]
    with_pids: list[str]  # The jobs whose processes are wanted too.


class Deliver(TypedDict):
    kind: Literal["signal"]
    job: str
    attempt: int
    signal: tuple[int, bool, str | None]  # The arguments of `Family.deliver`.


class Remove(TypedDict):
    """All that is kept of a finished job."""

    kind: Literal["remove"]
    job: str


class Seen(TypedDict):
    job: str
    attempt: int
    cpu_time: float
    pids: list[int]
    checks: list[str | None]
    ended_sidecars: dict[str, "Outcome"]


class Observed(TypedDict):
    kind: Literal["observed"]
    replicas: list[Seen]


class Use(NamedTuple):
    cpu_time: float
    memory: int
    peak_memory: int
    pids: list[int]


class Measured(TypedDict):
    kind: Literal["measured"]
    attempts: list[tuple[str, int, tuple[float, int, int, list[int]]]]  # Each job and attempt, with a Use.


class Address(NamedTuple):
    user: str | None
    uid: int
    where: str | int  # The path of a socket, or a loopback port.

    @property
    def variables(self) -> dict[str, str]:
        if isinstance(self.where, str):
            return {"DIBS_LISTEN_SOCKET": self.where}
        return {"DIBS_LISTEN_HOST": LOOPBACK, "DIBS_LISTEN_PORT": str(self.where)}


class Listening(TypedDict):
    """Where a replica has been told to listen. Each launcher says so again."""

    kind: Literal["listening"]
    job: str
    attempt: int
    address: tuple[str | None, int, str | int]  # An Address.


class Ready(TypedDict):
    kind: Literal["ready"]
    cgroup_version: int | None
    controllers: list[str]


class Outcome(TypedDict, total=False):
    exit_code: int | None
    interrupted: bool
    out_of_memory: bool
    below_limit: bool
    problem: str | None
    cpu_time: float | None
    peak_memory: int | None


class Exited(TypedDict):
    kind: Literal["exited"]
    job: str
    attempt: int
    ago: float
    outcome: Outcome


ToLauncher = Command | Deliver | Sync | Observe | Measure | Remove
FromLauncher = Ready | Exited | Sync | Observed | Measured | Listening


def encode(message: ToLauncher | FromLauncher) -> bytes:
    return json.dumps(message).encode() + b"\n"


def decode_order(line: bytes) -> ToLauncher:
    """A root launcher puts these values into paths, records and the shim's sums, so it takes nothing on trust."""
    message: ToLauncher = json.loads(line)
    if message["kind"] == "sync" or message["kind"] == "observe" or message["kind"] == "measure":
        return message
    numbers = []
    if message["kind"] == "signal":
        numbers += [message["attempt"], message["signal"][0]]
    elif message["kind"] != "remove":
        numbers.append(message["attempt"])
        sidecars = message["replica"]["sidecars"].values() if "replica" in message else ()
        for launch in filter(None, (message["launch"], *sidecars)):
            numbers += [launch["cpu"], launch["memory"], launch["cpu_limit"], launch["memory_limit"], launch["log_cap"]]
    if not re.fullmatch(r"[0-9]+(_[0-9]+)?", message["job"]) or any(type(each) is not int for each in numbers):
        raise ValueError("The server sent an order that is not well formed.")
    return message
