"""Nodes, the server, and what the policy offers."""

from typing import Literal

from dibs.client.records.jobs import Backend, Reason, Resources
from dibs.client.records.record import Record
from dibs.client.records.services import Listen

Role = Literal["control", "execution", "hybrid"]
Figures = dict[str, float | None]


class Awaited(Record):
    id: str
    name: str
    user: str
    reason: Reason


class Drain(Record):
    by: str
    since: float
    deadline: float | None
    note: str | None
    waiting_for: list[Awaited]


class Gpu(Record):
    index: int
    model: str | None
    used: float


class Node(Record):
    _brief = "name state free"
    _columns = "name role pools state capacity free jobs"
    name: str
    state: str
    role: Role
    backend: Backend
    pools: list[str]
    node_type: str
    labels: dict[str, str]
    capacity: Resources
    used: Resources
    free: Resources
    others: Resources
    gpus: list[Gpu]
    slots: int
    slots_used: int
    percent_remaining: float
    jobs: int
    controlled: int
    held_for: list[str]
    drain: Drain | None
    note: str | None
    derivation: list[str]
    enforcement: dict[str, str]
    not_enforced: list[str]


class Server(Record):
    _brief = "name version url"
    name: str
    role: Role
    pid: int
    url: str
    proxy_url: str
    version: str
    home: str
    started: float
    leader: str | None
    servers: list[str]
    troubles: list[str]


class Limits(Record):
    """`max` is the most that may be asked for, and `largest` the most that a node can give. None is no limit."""

    _brief = "user max"
    user: str
    groups: list[str]
    home: str
    app: str | None
    profile: str | None
    default: Figures
    max: Figures
    largest: Figures
    may_override: bool
    priorities: list[str]
    preempt: list[str]
    pools: list[str]
    pool: str | None
    labels: dict[str, str]
    sources: dict[str, str]


class App(Record):
    _brief = "name version"
    _columns = "name version resources description"
    name: str
    version: str | None
    description: str
    command: list[str]
    image: str | None
    resources: Figures
    gpu_model: str | None
    listen: Listen | None


class ProfileLimits(Record):
    cpu: float | None
    memory: float | None


class ProfileResources(ProfileLimits):
    gpu: float


class Image(Record):
    name: str
    display_name: str
    image: str
    pull_policy: str


class FreeImage(Record):
    pattern: str
    message: str


class Profile(Record):
    _brief = "name resources"
    _columns = "name display_name resources time_limit description"
    name: str
    display_name: str
    description: str
    default: bool
    share: int | None
    node_type: str | None
    dedicated: bool
    resources: ProfileResources
    limits: ProfileLimits
    gpu_model: str | None
    time_limit: float | None
    pool: str | None
    labels: dict[str, str]
    images: list[Image]
    free_image: FreeImage | None
    notices: list[str]
